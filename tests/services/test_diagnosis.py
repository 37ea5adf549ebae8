"""Each cause, through the HTTP API, on PostgreSQL. The right answers are model-labelled."""

from datetime import timedelta

import pytest

from rescue_app.core.causes.catalogue import CAUSES
from tests.support.airbyte import FakeAirbyte, job
from tests.support.airflow import FakeAirflow
from tests.support.databases import SQLite, ago
from tests.support.dbt_artifacts import Artifacts
from tests.support.history import live_through, weekday
from tests.support.orders import SPOILERS, Orders
from tests.support.servers import answer
from tests.support.shop import Synced
from tests.support.watching import incidents

NOW = weekday(8)
HOUR = timedelta(hours=1)
STALE = {"loaded": 9 * HOUR}
CONNECTOR, UPSTREAM, LANDING = "Connector health", "Upstream source freshness", "Data not landing"


def source(project, hours_old):
    project.table["source"] = {"warehouse": "analytics", "name": "origin", "column": "updated_at"}
    project.database.table("origin", NOW - hours_old * HOUR, column="updated_at")


def edited(project, *statements):
    project.investigate_at(NOW)
    project.database.run(*statements)
    return project.investigate()


def connection(**state):
    return lambda project: project.investigate_at(NOW, **state)


def cannot_observe(project):
    project.fivetran.fault = answer(401)
    return project.investigate_at(NOW)


def shared_outage(project):
    for peer in ("a", "b"):
        project.fivetran.set(id=peer, succeeded_at=NOW - HOUR, failed_at=NOW)
    return project.investigate_at(NOW, failed_at=NOW)


def table_deselected(project):
    project.fivetran.tables = {"orders": False}
    return project.investigate_at(NOW, **STALE)


def not_landing(project):
    source(project, 1)
    return project.investigate_at(NOW, **STALE)


def partial_load(project):
    live_through(project)
    return project.investigate_at(NOW, rows=2, loaded=24 * HOUR - HOUR / 2)


def upstream_stopped(project):
    source(project, 10)
    live_through(project)
    return project.investigate_at(NOW, **STALE)


def quiet_source(project):
    source(project, 10)
    live_through(project, **STALE)
    return project.investigate_at(NOW, **STALE)


def old_data_reloaded(project):
    project.table["event"] = {"column": "ordered_at", "max_age": "12h"}
    return edited(project, f"ALTER TABLE orders ADD ordered_at timestamptz DEFAULT '{NOW - 72 * HOUR}'")


def transform_late(project):
    project.pipeline["tables"].append({"name": "revenue", "max_age": "8h", "after": "orders"})
    project.database.table("revenue", NOW - 9 * HOUR)
    return project.investigate_at(NOW)


def data_quality(project):
    project.table["checks"] = [{"id": "few", "sql": "select count(*) from orders", "op": "<", "threshold": 5}]
    return project.investigate_at(NOW)


def sync_queued(project):
    with FakeAirbyte() as airbyte:
        airbyte.attach(project).jobs = [job(400), job(280, "queued")]
        return project.investigate()


def catching_up(project):
    project.investigate_at(NOW, succeeded_at=NOW - 9 * HOUR)
    return project.investigate_at(NOW, succeeded_at=NOW - 9 * HOUR, sync_state="syncing")


def duplicates(project):
    died, retried = (str((NOW - hours * HOUR).timestamp()) for hours in (2, 1))
    project.database.table("orders", died, retried, column="_dlt_load_id", type="text")
    project.database.run(
        f"CREATE TABLE _dlt_loads AS SELECT '{retried}' AS load_id, 'shop' AS schema_name, 0 AS status, "
        f"timestamptz '{NOW}' AS inserted_at"
    )
    project.settings["connectors"] = {"dlt": {"kind": "dlt", "warehouse": "analytics"}}
    project.pipeline |= {"connector": "dlt", "connection": "public"}
    project.frozen = NOW
    return project.investigate()


def model_with_no_time(project):
    project.database.table("totals", 1, column="amount", type="integer")
    project.pipeline["tables"].append({"name": "totals", "after": "orders"})
    return project.investigate()


def dbt_reports(outcomes):
    def scenario(project):
        Artifacts(project).watch().write(outcomes)
        return project.investigate("shop")

    return scenario


def stuck_model(project):
    shop = Artifacts(project).watch()
    shop.fill("order_log", ago(days=-300), column="ordered_at")
    shop.write({"order_log": "success"}, rows=0)
    return project.investigate("shop")


def scheduler_down(project):
    with FakeAirflow() as airflow:
        airflow.attach(project).health["scheduler"]["status"] = "unhealthy"
        return project.investigate()


def source_mismatch(project):
    return Synced(project, SQLite(project.folder / "origin.db")).lose_half_a_load()


def source_low(project):
    synced = Synced(project, SQLite(project.folder / "origin.db"))
    project.investigate()
    synced.shop.delete(lambda row: row["id"] % 10)
    return synced.day()


def spoilt(cause):
    return lambda project: Orders(project).load(SPOILERS[cause])


def schema_changed(project):
    project.database.run("ALTER TABLE orders ADD total int")
    project.investigate()
    project.database.run("ALTER TABLE orders DROP total")
    return project.investigate()


def awaiting_rebuild(project):
    project.pipeline["tables"].append({"name": "mart", "after": "orders"})
    orders = Orders(project)
    orders.insert(SPOILERS["null_spike"](orders.next_rows()))
    orders.database.run("CREATE TABLE mart AS SELECT * FROM orders")
    project.investigate()
    orders.database.run("UPDATE orders SET customer_id = id % 900 WHERE customer_id IS NULL")
    orders.wait(HOUR)
    return project.investigate()


SCENARIOS = {
    "awaiting_rebuild": (awaiting_rebuild, "confirmed", "Transformation"),
    "schema_changed": (schema_changed, "confirmed", "Data quality"),
    "null_spike": (spoilt("null_spike"), "confirmed", "Data quality"),
    "segment_missing": (spoilt("segment_missing"), "confirmed", "Data quality"),
    "value_shift": (spoilt("value_shift"), "confirmed", "Data quality"),
    "scheduler_down": (scheduler_down, "confirmed", CONNECTOR),
    "transform_failed": (dbt_reports({"orders": "error"}), "confirmed", "Transformation"),
    "transform_stuck": (stuck_model, "confirmed", "Transformation"),
    "test_failed": (dbt_reports({"unique_orders_id": "fail"}), "confirmed", "Data quality"),
    "not_checked": (model_with_no_time, "confirmed", "No required check"),
    "cannot_observe": (cannot_observe, "confirmed", CONNECTOR),
    "shared_outage": (shared_outage, "likely", CONNECTOR),
    "connection_broken": (connection(setup_state="broken"), "confirmed", CONNECTOR),
    "paused": (connection(paused=True), "confirmed", CONNECTOR),
    "schema_blocked": (connection(schema_status="blocked_on_customer"), "confirmed", CONNECTOR),
    "rate_limited": (connection(sync_state="rescheduled", rescheduled_for=NOW + HOUR), "confirmed", CONNECTOR),
    "sync_failed": (connection(failed_at=NOW), "confirmed", CONNECTOR),
    "initial_sync": (connection(is_historical_sync=True, sync_state="syncing"), "confirmed", CONNECTOR),
    "sync_queued": (sync_queued, "confirmed", CONNECTOR),
    "catching_up": (catching_up, "likely", CONNECTOR),
    "hung_sync": (connection(sync_state="syncing", succeeded_at=NOW - 9 * HOUR), "likely", CONNECTOR),
    "never_triggered": (connection(succeeded_at=NOW - 9 * HOUR), "confirmed", CONNECTOR),
    "table_emptied": (connection(rows=0), "confirmed", LANDING),
    "schedule_too_slow": (connection(sync_frequency=1440, succeeded_at=NOW - 9 * HOUR, **STALE), "likely", UPSTREAM),
    "upstream_stopped": (upstream_stopped, "confirmed", UPSTREAM),
    "quiet_source": (quiet_source, "likely", UPSTREAM),
    "table_deselected": (table_deselected, "confirmed", LANDING),
    "not_landing": (not_landing, "confirmed", LANDING),
    "partial_load": (partial_load, "likely", LANDING),
    "source_mismatch": (source_mismatch, "confirmed", LANDING),
    "source_low": (source_low, "likely", UPSTREAM),
    "old_data_reloaded": (old_data_reloaded, "confirmed", UPSTREAM),
    "transform_late": (transform_late, "confirmed", "Transformation"),
    "duplicates": (duplicates, "confirmed", "Data quality"),
    "data_quality": (data_quality, "confirmed", "Data quality"),
    "bad_time_column": (lambda p: edited(p, "UPDATE orders SET _fivetran_synced = NULL"), "confirmed", "Data quality"),
}  # fmt: skip


# A stalled subscription needs two servers of its own, which connectors/test_subscription.py has.
@pytest.mark.parametrize("cause", [each for each in CAUSES if each != "replication_stalled"])
def test_each_cause_is_named_first(project, postgres, cause):
    scenario, certainty, issue = SCENARIOS[cause]
    project.settings["incidents"] = {"open_after": 1}
    result = scenario(project.use(postgres))
    assert (result.verdict, result.causes[0]) == ("Needs review", (cause, certainty))
    assert result.decision["likelyIssue"] == issue
    assert set(result["causes"][0]["checks"]) <= {f"{c['id']}:{c['subject']}" for c in result["checks"]}
    assert f'data-cause="{cause}"' in project.client.get(f"/investigations/{result['id']}").text
    # catching_up only renames the incident that its scenario's first look opened.
    needs_no_repair = cause in ("quiet_source", "initial_sync", "rate_limited")
    needs_no_repair |= cause == "awaiting_rebuild"  # it joins the incident of the bad rows
    opened = [each for each in incidents(project) if each["openedAt"] == result["evaluatedAt"]]
    assert [each["cause"] for each in opened] == ([] if needs_no_repair else [cause])


def test_causes_that_evidence_cannot_separate_are_all_listed_as_possible(project):
    result = project.investigate_at(NOW, **STALE)
    fitting = ("upstream_stopped", "quiet_source", "table_deselected", "not_landing", "partial_load")
    assert result.causes == [(cause, "possible") for cause in fitting]
    assert result.decision["likelyIssue"] == UPSTREAM
    assert {"connection_broken", "paused", "sync_failed"} <= result.ruled_out


def test_a_silent_source_is_not_confirmed_stopped_without_history(project):
    source(project, 10)
    result = project.investigate_at(NOW, **STALE)
    assert result.causes[:2] == [("upstream_stopped", "likely"), ("quiet_source", "possible")]
    assert "not_landing" in result.ruled_out


def test_a_new_target_schema_points_at_data_not_landing(project):
    project.investigate_at(weekday(7))
    result = project.investigate_at(NOW, schema="shop_v2", **STALE)
    assert result.causes[0] == ("not_landing", "likely")
    assert (
        "connection.schema changed from shop_db to shop_v2 (snapshot v1)"
        in result["causes"][0]["differences"]
    )


def test_the_first_broken_step_is_marked_with_its_start(project):
    project.pipeline["tables"].append({"name": "revenue", "max_age": "8h", "after": "orders"})
    project.database.table("revenue", NOW - 9 * HOUR)
    result = not_landing(project)
    assert "transform_late" not in dict(result.causes)
    assert [(step["kind"], step["state"], step["firstBroken"]) for step in result["path"]] == [
        ("source", "ok", False),
        ("connector", "ok", False),
        ("table", "broken", True),
        ("model", "broken", False),
        ("dashboard", "at_risk", False),
    ]
    assert result["path"][2]["since"] == f"{NOW - 9 * HOUR:%Y-%m-%dT%H:%M:%SZ}"


def test_a_required_event_behind_an_advisory_load_time_has_a_cause(project):
    project.table.update(mode="ADVISORY", event={"column": "_fivetran_synced", "max_age": "6h"})
    assert not project.investigate_at(NOW, **STALE)["causes"][0]["advisory"]


def test_a_stale_model_is_explained_by_its_empty_advisory_input(project):
    project.table["mode"] = "ADVISORY"
    project.pipeline["tables"].append({"name": "revenue", "max_age": "8h", "after": "orders"})
    project.database.table("revenue", NOW - 9 * HOUR)
    assert (
        project.investigate_at(NOW, rows=0).decision["decisionSummary"]
        == "Something is broken. orders is empty."
    )


def test_a_model_that_was_late_before_its_input_is_named_too(project):
    project.pipeline["tables"].append({"name": "revenue", "max_age": "8h", "after": "orders"})
    project.database.table("revenue", NOW - 480 * HOUR)
    assert ("transform_late", "likely") in project.investigate_at(NOW, **STALE).causes


def test_peers_that_died_long_ago_are_no_shared_outage(project):
    for peer in ("a", "b"):
        project.fivetran.set(id=peer, setup_state="broken", succeeded_at=NOW - 8000 * HOUR)
    assert project.investigate_at(NOW, failed_at=NOW).causes == [("sync_failed", "confirmed")]


def test_a_source_row_newer_than_the_last_sync_rules_nothing_out(project):
    source(project, 0.01)
    assert project.investigate_at(NOW, **STALE).causes[:2] == [
        ("not_landing", "likely"),
        ("quiet_source", "possible"),
    ]


def test_a_slow_source_table_gets_the_whole_deadline(project, postgres):
    project.use(postgres).settings["deadline"] = "30s"
    source(project, 1)
    postgres.run("CREATE VIEW slow AS SELECT updated_at FROM origin, pg_sleep(1.2)")
    project.table["source"]["name"] = "slow"
    assert project.investigate_at(NOW, **STALE).causes[0] == ("not_landing", "confirmed")


def test_a_password_that_is_also_a_name_does_not_spoil_the_diagnosis(project):
    project.settings["warehouses"]["unused"] = {"url": "postgresql://user:orders@127.0.0.1:9/db"}
    assert table_deselected(project).causes[0] == ("table_deselected", "confirmed")


def test_access_is_not_blamed_when_it_works(project):
    project.table["checks"] = [{"id": "c", "sql": "select null", "op": "<", "threshold": 5}]
    decision = project.investigate().decision
    assert (decision["likelyIssue"], decision["recommendedHumanAction"][:22]) == (
        "Data quality",
        "Make the check's query",
    )
