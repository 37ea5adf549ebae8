"""Hostile text and planted secrets in what dbt, orchestrators, columns and agents bring."""

import asyncio
import json
import shlex
import zlib

import pytest
from mcp import Client

from rescue_app.cli.agents.of_settings import OfSettings
from rescue_app.cli.agents.tools import tool_server
from rescue_app.config import ConfigError
from rescue_app.services.replay.export import replay
from tests.support import airflow, dagster, dbt_cloud
from tests.support.databases import ago
from tests.support.dbt_artifacts import EVERYTHING, Artifacts, manifest, run_results, unique_id
from tests.support.fivetran import API_SECRET
from tests.support.hostile import MARK, MIXES, TEXTS, assert_plain, follow, reached
from tests.support.orders import COLUMNS, SPOILERS, Orders, blank
from tests.support.servers import answer

pytestmark = pytest.mark.slow  # each case crawls every page

# No database holds a lone surrogate, and a vendor's reply with one is refused as not JSON.
UNICODE = {name: text for name, text in MIXES.items() if name != "surrogate"}
UNTOLD = "planted-in-dbt"  # a secret that the settings do not hold


def assert_kept_out(shown, *secrets):
    assert [(where, each) for where, text in shown.items() for each in secrets if each in text] == []


def hostile_manifest(schema, text):
    made = manifest(schema)
    orders, test = made["nodes"][unique_id("orders")], made["nodes"].pop(unique_id("unique_orders_id"))
    link = f"dblink('host=db password={UNTOLD}'), '{API_SECRET}', 'postgres://u:{UNTOLD}@db'"
    orders |= {
        "name": text,
        "original_file_path": text,
        "tags": [text],
        "meta": {"owner": text, "loaded_at": text},
        "checksum": {"checksum": text},
        "config": {"materialized": text},
        "raw_code": f'select loaded_at as "{text}", {link} from {{{{ ref("stg") }}}}',
        "compiled_code": f"select 1 -- {text}\n, {link}",
    }
    about = {"name": "unique", "kwargs": {"column_name": f'"{text}"'}}
    made["nodes"][f"test.shop.{text}"] = test | {"name": text, "test_metadata": about, "compiled_code": link}
    freshness = {"warn_after": {"count": 9, "period": "day"}, "filter": f"1 = 1 /* {text} */"}
    made["sources"][unique_id("raw_orders")] |= {"source_name": text, "loader": text, "freshness": freshness}
    reads = {"nodes": [unique_id("revenue")]}
    url = f"https://bi.invalid/{text.replace(' ', '')}?secret_key={UNTOLD}"
    made["exposures"] = {
        f"exposure.shop.{text}": {"name": text, "owner": {"name": text}, "url": url, "depends_on": reads},
        "exposure.shop.b": {"name": "b", "label": f"b {text}", "owner": {"email": text}, "depends_on": reads},
    }
    return made


@pytest.mark.parametrize(
    ("store", "text"),
    [
        pytest.param("postgres" if name in ("controls", "surrogate") else "sqlite", text, id=name)
        for name, text in MIXES.items()
    ],
    indirect=["store"],
)
def test_in_a_manifest_and_its_run_results(project, store, inbox, caplog, text):
    shop = Artifacts(project).watch()
    results = run_results(
        EVERYTHING | {"orders": "error", "revenue": "skipped", "stores": text, "unique_orders_id": "error"},
        schema=shop.schema,
        message=f"{API_SECRET} password={UNTOLD} {text}",
        select=[text],
        target=text,
        vars={"key": UNTOLD},
    )
    for each in results["results"]:
        each["unique_id"] = each["unique_id"].replace("unique_orders_id", text)
        each["compiled_code"] += f' join a."{text}" password={UNTOLD}'
    receipt = shop.send(run_results=results, manifest=hostile_manifest(shop.schema, text))
    assert (receipt["counted"], receipt["notes"]) == (len(EVERYTHING), [])
    crash = {"id": "invocation-1", "command": "seed", "select": [text, "--full-refresh"], "exit_code": 2}
    times = {"started_at": ago().isoformat(), "ended_at": ago().isoformat()}
    shop.send(invocation=crash | times | {"error": f"{API_SECRET} password={UNTOLD} {text}"})

    shown = follow(project, inbox, caplog, pipeline="shop")
    assert reached(shown) >= {"pages", "notices", "terminal", "metrics", "agent"}
    result = project.investigate("shop")
    commands = [shlex.split(each["command"]) for each in result["causes"] if each["command"]]
    assert {command[1] for command in commands} == {"build", "seed"}
    for command in commands:
        assert {word for word in command if word.startswith("-")} <= {"--select", "--target"}
        assert command[1] == "seed" or len(command) == len(
            ["dbt", "build", "--select", "a+", "--target", "b"]
        )
    export = project.folder / "export.json"
    export.write_text(project.client.get(f"/api/investigations/{result['id']}/export").text)
    assert replay(export).answer.causes
    packed = project.app.store.dbt_manifests.newer_than("shop", ago(days=1))
    stored = zlib.decompress(packed).decode() + repr(project.app.store.dbt_runs.since("shop", 0))
    assert_kept_out(shown | {"store": stored}, API_SECRET, UNTOLD)


@pytest.mark.parametrize("name", ["newlines", "terminal", "direction", "NUL", "surrogate", "long"])
def test_a_relation_that_cannot_be_shown_is_refused_by_its_nodes_name(project, name):
    shop, made = Artifacts(project).watch(), manifest()
    made["nodes"][unique_id("stores")]["alias"] = TEXTS[name]
    [note] = shop.send(manifest=made)["notes"]
    (shop.folder / "manifest.json").write_text(json.dumps(made))
    with pytest.raises(ConfigError) as refusal:
        project.restart()
    for message in (note, str(refusal.value)):
        assert "The relation of model.shop.stores is not a table's name" in message
        assert_plain(message, name)


def in_airflow(fake, text, error):
    fake.run(5, "failed", {text: "failed"}, dag_run_id=text, run_type=text)
    fake.dag(has_import_errors=True, relative_fileloc=text, timetable_summary=text)
    fake.import_errors += [{"filename": text, "bundle_name": "dags-folder", "stack_trace": error}]
    fake.health["scheduler"]["status"] = text
    return answer(500, {"detail": error})


def in_dagster(fake, text, error):
    fake.run(5, "FAILURE", {text: "FAILURE"})
    tick = {"status": "FAILURE", "timestamp": dagster.seconds(1), "skipReason": error}
    fake.ticks["nightly_schedule"] = [tick | {"error": {"message": error}}]
    fake.repository["schedules"][0] |= {"executionTimezone": text}
    fake.locations[text] = {"__typename": "PythonError", "message": error}
    return answer(200, {"errors": [{"message": error}]})


def in_dbt_cloud(fake, text, error):
    stale = {"results": [{"unique_id": f"source.shop.{text}", "status": "runtime error"}]}
    steps = [dbt_cloud.step("dbt source freshness", 20, sources=stale), dbt_cloud.step(f"dbt run {text}", 20)]
    fake.add_run(5, 20, steps, status_message=error, trigger={"cause": text})
    fake.jobs[dbt_cloud.JOB] |= {"name": text, "job_type": text, "schedule": {"cron": text}}
    return answer(400, dbt_cloud.envelope(None, 400, error))


@pytest.mark.parametrize("text", UNICODE.values(), ids=UNICODE)
@pytest.mark.parametrize(
    ("kind", "spoil", "secret"),
    [
        (airflow.FakeAirflow, in_airflow, airflow.PASSWORD),
        (dagster.FakeDagster, in_dagster, dagster.TOKEN),
        (dbt_cloud.FakeDbtCloud, in_dbt_cloud, dbt_cloud.TOKEN),
    ],
    ids=["airflow", "dagster", "dbt_cloud"],
)
def test_in_an_orchestrators_fields_and_errors(project, inbox, caplog, kind, spoil, secret, text):
    with kind() as fake:
        refusal = spoil(fake.attach(project), text, f"{secret} password={UNTOLD} {text}")
        own_fault = [project.investigate() for _ in range(2)][-1]
        fake.fault = refusal
        shown = follow(project, inbox, caplog)  # the history leads to the first two as well
    assert own_fault.decision["reviewKind"] == "broken"
    assert reached(shown) >= {"pages", "notices"}
    assert_kept_out(shown, secret, UNTOLD)


@pytest.mark.parametrize("name", UNICODE)
def test_in_a_columns_name_and_a_segments_value(project, inbox, caplog, name):
    text = MIXES[name].replace("\0", "")[:400]
    orders = Orders(project, columns=COLUMNS | {"store": "text"})
    project.table["content"] = {"by": "store"}
    orders.insert(blank("customer_id")(SPOILERS["segment_missing"](orders.next_rows())))
    column, value = text.replace('"', '""'), f"{API_SECRET} {text}".replace("'", "''")
    orders.database.table("canary", ago())
    orders.database.run(
        f"UPDATE orders SET store = '{value}' WHERE store = 'Old Mill'",
        f'ALTER TABLE orders RENAME customer_id TO "{column}"',
    )
    shown = follow(project, inbox, caplog)
    assert "pages" in reached(shown)
    assert_kept_out(shown, API_SECRET)
    for cause in project.investigate()["causes"]:
        for detail in cause["details"]:
            assert_plain(detail["sql"] or "", "SQL")
            assert not detail["sql"] or orders.database.run(detail["sql"]) is not None
    assert orders.database.run("SELECT count(*) FROM canary") == [(1,)]


def test_in_an_agents_arguments(project):
    async def results():
        async with Client(tool_server(OfSettings(project.app))) as client:
            return [
                await client.call_tool(tool, {key: value})
                for text in (*TEXTS.values(), "\x1b[2J" * 500)
                for value in (text, [text])
                for tool, key in (
                    ("investigate", "target"),
                    ("show_lineage", "target"),
                    ("list_status", "search"),
                    ("list_incidents", "offset"),
                )
            ]

    project.restart()
    said = [block.text for result in asyncio.run(results()) for block in result.content]
    assert [text for text in said if MARK in text]
    for text in said:
        assert_plain(text, "a result")
        assert '"Healthy"' not in text
