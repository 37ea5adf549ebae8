"""Real dlt pipelines, loading into real databases."""

import json
import os
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from rescue_app.config import ConfigError
from tests.support.databases import ago
from tests.support.programs import rescue


@pytest.fixture(params=["duckdb", "postgres"])
def loader(request, project, monkeypatch):
    """Makes dlt pipelines that load into the project's warehouse."""
    monkeypatch.setenv("RUNTIME__DLTHUB_TELEMETRY", "false")
    monkeypatch.setenv("DLT_DATA_DIR", str(project.folder / "dlt"))
    monkeypatch.setenv("LOAD__RAISE_ON_MAX_RETRIES", "1")
    import dlt

    database = project.use(request.getfixturevalue(request.param)).database
    project.settings["connectors"] = {"dlt": {"kind": "dlt", "warehouse": "analytics"}}
    project.pipeline |= {"connector": "dlt", "connection": "raw"}
    project.table["name"] = "raw.orders"
    target = str(database.path) if request.param == "duckdb" else database.url
    destination = getattr(dlt.destinations, request.param)(target)
    return lambda name: dlt.pipeline(name, destination=destination, dataset_name="raw")


def test_a_load_is_healthy_until_the_next_is_overdue(project, loader):
    assert "raw._dlt_loads does not exist" in project.investigate().connector["fallbackReason"]
    loader("shop").run([{"id": 1}], table_name="orders")
    result = project.investigate()
    assert (result.verdict, result["timeline"][0]["tool"]) == ("Healthy", "dlt load table")
    assert (
        result.check("last_sync") is None
    )  # dlt records no failure, so nothing can vouch that there was none

    project.shift = timedelta(hours=7)
    result = project.investigate()
    assert (result.check("sync_age")["status"], result.decision["dataStatus"]) == ("FAIL", "Stale")
    assert result.causes == [
        ("sync_failed", "possible"),
        ("never_triggered", "possible"),
        ("quiet_source", "possible"),
    ]

    loader("billing").run([{"id": 1}], table_name="invoices")
    assert "one of: raw.billing and raw.shop" in project.investigate().connector["fallbackReason"]
    project.pipeline["connection"] = "raw.shop"
    project.restart()
    assert project.investigate().connector["succeededAt"] == result.connector["succeededAt"]


@pytest.mark.parametrize("settings", [{}, {"loaded_at": "at"}], ids=["its own column", "another column"])
def test_the_fresh_rows_of_a_failed_load_are_not_healthy(project, loader, settings):
    import dlt
    from dlt.pipeline.exceptions import PipelineStepFailed

    def shop(customer):
        orders = dlt.resource([{"id": customer, "at": ago()}], name="orders")
        return [orders, dlt.resource([{"id": customer}], name="customers")]

    pipeline = loader("shop")
    pipeline.run(shop(1))
    project.table.update(settings)
    assert project.investigate().verdict == "Healthy"
    project.database.run("CREATE UNIQUE INDEX one_each ON raw.customers (id)")
    with pytest.raises(PipelineStepFailed, match="step=load"):
        pipeline.run(shop(1))
    assert project.database.run("SELECT count(*) FROM raw.orders") == [(2,)]

    result = project.investigate()
    assert (result.decision["dataStatus"], result.decision["reviewKind"]) == ("Fresh", "cannot_tell")
    project.shift = timedelta(hours=2)
    result = project.investigate()
    assert (result.check("load_finished", "raw.orders")["status"], result.causes[0]) == (
        "FAIL",
        ("duplicates", "likely"),
    )
    (entry,) = (
        each["evidence"] for each in result["timeline"] if each["evidence"]["key"].startswith("stamp:")
    )
    assert (entry["mode"], result.decision["connectorStatus"]) == ("live", "Healthy")

    project.database.run("DELETE FROM raw.customers")
    pipeline.load()  # resumes that same load
    assert project.investigate().verdict == "Healthy"


def die_after_writing(pipeline, rows, monkeypatch):
    """And lose the working folder, as a container does."""
    from dlt.load.load import Load
    from dlt.pipeline.exceptions import PipelineStepFailed

    with monkeypatch.context() as patch:
        patch.setattr(Load, "complete_package", lambda *_, **__: 1 / 0)
        with pytest.raises(PipelineStepFailed):
            pipeline.run(rows, table_name="orders")
    return pipeline.drop()


def test_rows_of_a_load_that_died_are_duplicates_until_they_are_removed(project, loader, monkeypatch):
    rows = [{"id": number} for number in range(100)]
    project.table["mode"] = "ADVISORY"
    pipeline = die_after_writing(loader("shop"), rows, monkeypatch)
    pipeline.run(rows, table_name="orders")
    pipeline.run([{"id": 100}], table_name="orders")
    result = project.investigate()
    assert (result.decision["reviewKind"], result.causes[0]) == ("broken", ("duplicates", "confirmed"))
    assert "raw.orders has 100 rows of 1 unfinished load" in result["causes"][0]["summary"]

    project.database.run(
        "DELETE FROM raw.orders WHERE _dlt_load_id NOT IN (SELECT load_id FROM raw._dlt_loads)"
    )
    assert project.investigate().verdict == "Healthy"


def test_a_failed_job_in_a_finished_load_is_told_from_a_table_with_nothing_new(project, loader, monkeypatch):
    import dlt

    monkeypatch.setenv("LOAD__RAISE_ON_FAILED_JOBS", "false")
    scd2 = {"disposition": "merge", "strategy": "scd2"}

    def shop(number, *, amount):
        def resource(name, rows, *, cursor=True, **hints):
            made = dlt.resource(rows, name=name, **hints)
            return made.apply_hints(incremental=dlt.sources.incremental("id")) if cursor else made

        new, old = [{"id": number, "amount": amount}], [{"id": 1, "amount": 1}]
        merge = {"write_disposition": "merge", "primary_key": "id"}
        deleting = {"columns": {"gone": {"hard_delete": True}}, **merge}
        return [
            resource("orders", new),
            resource("merged", new, cursor=False, **merge),
            resource("appended", new, cursor=False),
            resource("quiet", old),
            resource("quiet_merge", old, **merge),
            resource("unchanged", old, cursor=False, write_disposition=scd2),
            resource("deletes", [{"id": number, "gone": number > 1}], **deleting),
        ]

    pipeline = loader("shop")
    pipeline.run(shop(1, amount=1))
    project.pipeline["tables"] = [{"name": f"raw.{each.name}", "max_age": "6h"} for each in shop(0, amount=0)]
    for name in ("orders", "merged", "appended"):
        project.database.run(f"ALTER TABLE raw.{name} ALTER amount TYPE smallint")
    pipeline.run(shop(2, amount=2))
    assert project.investigate().verdict == "Healthy"

    assert pipeline.run(shop(3, amount=10**6)).has_failed_jobs
    result = project.investigate()
    failed = {
        each["subject"]: each["otherEvidence"] for each in result["checks"] if each["id"] == "load_written"
    }
    # A plain append with no cursor leaves no trace, so that is a gap.
    unseen = {gap["node"] for gap in result["coverage"]["gaps"] if gap["what"] == "newest load"}
    assert "table:raw.appended" in unseen
    assert not unseen & {"table:raw.orders", "table:raw.merged"}
    assert failed == {
        name: [f"state:dlt/{project.pipeline['connection']}"] for name in ("raw.orders", "raw.merged")
    }
    assert (result.verdict, result.causes[0]) == ("Needs review", ("not_landing", "likely"))
    assert (result["timeline"][0]["status"], result.decision["connectorStatus"]) == ("success", "Healthy")

    pipeline.run(shop(3, amount=10**6))  # the cursor is past this row, so nothing new is taken
    assert project.investigate().check("load_written", "raw.orders")["status"] == "FAIL"
    pipeline.run(shop(4, amount=4))
    assert project.investigate().verdict == "Healthy"


def test_a_table_with_no_cursor_that_every_load_wrote_to_is_in_doubt_once_one_does_not(
    project, loader, monkeypatch
):
    import dlt

    monkeypatch.setenv("LOAD__RAISE_ON_FAILED_JOBS", "false")

    def load(number, amount=1):
        rows = [{"id": number * 10 + each, "amount": amount} for each in range(10)]
        tables = {"orders": rows, "rare": rows[:1] if amount == 1 else [], "beat": [{"id": number}]}
        return pipeline.run([dlt.resource(held, name=name) for name, held in tables.items()])

    pipeline = loader("shop")
    project.pipeline["tables"] = [{"name": f"raw.{name}", "max_age": "6h"} for name in ("orders", "rare")]
    first, *_ = [load(number).loads_ids[0] for number in range(5)]
    project.database.run("ALTER TABLE raw.orders ALTER amount TYPE smallint")
    assert load(5, amount=10**6).has_failed_jobs
    result = project.investigate()
    assert result.verdict == "Healthy", "until we have seen a whole week, it may just be the weekend"
    assert ("table:raw.orders", "newest load") in [(e["node"], e["what"]) for e in result["coverage"]["gaps"]]

    long_ago = ago(days=8).timestamp()
    for table, column in ("orders", "_dlt_load_id"), ("rare", "_dlt_load_id"), ("_dlt_loads", "load_id"):
        project.database.run(f"UPDATE raw.{table} SET {column} = '{long_ago}' WHERE {column} = '{first}'")
    result = project.investigate()
    assert (result.verdict, result.causes) == ("Needs review", [("not_landing", "possible")])
    doubted = [(each["subject"], each["status"]) for each in result["checks"] if each["id"] == "load_written"]
    assert doubted == [("raw.orders", "UNKNOWN")]
    load(6)
    assert project.investigate().verdict == "Healthy"


def test_a_nested_table_names_no_load_and_that_is_a_gap(project, loader):
    loader("shop").run([{"id": 1, "lines": [{"sold_at": ago(minutes=1)}]}], table_name="orders")
    project.table |= {"name": "raw.orders__lines", "loaded_at": "sold_at"}
    result = project.investigate()
    assert result.verdict == "Healthy"
    assert "loads" in [gap["what"] for gap in result["coverage"]["gaps"]]


def test_a_replaced_table_that_later_loads_leave_out_is_not_blamed_on_its_source(project, loader):
    pipeline = loader("shop")
    pipeline.run([{"id": 1}], table_name="orders", write_disposition="replace")
    pipeline.run([{"id": 1}], table_name="events", write_disposition="append")
    pipeline.run([{"id": 1}], table_name="customers")
    project.pipeline["tables"] = [{"name": f"raw.{name}", "max_age": "6h"} for name in ("orders", "events")]
    for name in ("orders", "events"):
        [(load,)] = project.database.run(f"SELECT _dlt_load_id FROM raw.{name}")
        older = f"{float(load) - 86400:.6f}"
        project.database.run(
            f"UPDATE raw.{name} SET _dlt_load_id = '{older}'",
            f"UPDATE raw._dlt_loads SET load_id = '{older}' WHERE load_id = '{load}'",
        )
    causes = project.investigate()["causes"]
    replaced, appended = (
        [(each["id"], each["certainty"]) for each in causes if f"table:raw.{name}" in each["nodes"]]
        for name in ("orders", "events")
    )
    assert replaced == [("not_landing", "likely")]
    assert appended[0] == ("not_landing", "likely")
    assert ("upstream_stopped", "possible") in appended


def test_its_warehouse_must_be_defined(project):
    project.settings["connectors"]["fivetran"] = {"kind": "dlt", "warehouse": "analytic"}
    with pytest.raises(
        ConfigError, match=r"connectors\.fivetran\.warehouse: No warehouse .* Did you mean analytics"
    ):
        project.restart()


def test_the_example_needs_no_account(tmp_path):
    for name in ("load.py", "rescue.yml"):
        shutil.copy(Path(__file__).parents[2] / "examples/dlt" / name, tmp_path)

    def after_load(*flags):
        env = os.environ | {"DLT_DATA_DIR": str(tmp_path / "dlt")}
        subprocess.run([sys.executable, "load.py", *flags], cwd=tmp_path, env=env, check=True, timeout=120)
        done = rescue("investigate", "--json", cwd=tmp_path)
        return done.returncode, [cause["id"] for cause in json.loads(done.stdout)[0]["causes"]]

    assert after_load() == (0, [])
    assert after_load("--bad") == (1, ["data_quality"])
