"""`max_lag` through the API, on every kind of warehouse."""

import time
from datetime import timedelta

import pytest

from rescue_app.services.replay.diff import changed_by_replay
from rescue_app.services.replay.export import replay
from tests.support.databases import ago

CURRENT, WAITING = ("PASS", "up to date"), ("PASS", "a load is waiting")
UNSURE, UNTIMED = ("UNKNOWN", "may be behind"), ("UNKNOWN", "build time not known")
BEHIND = ("FAIL", "5 hours behind")


def with_mart(project, database, **rules):
    project.use(database).table["max_age"] = "30d"
    mart = {"name": "revenue", "after": ["orders"], "max_lag": "3h"} | rules
    project.settings["pipelines"]["marts"] = {"warehouse": "analytics", "tables": [mart]}
    database.table("revenue", 7, column="amount", type="integer")


def lag(project):
    result = project.investigate("marts")
    check = result.check("model_lag")
    assert (result.verdict == "Healthy") == (check is None or check["status"] == "PASS"), result["checks"]
    path = project.folder / "export.json"
    path.write_bytes(project.client.get(f"/api/investigations/{result['id']}/export").data)
    again = replay(path)
    assert changed_by_replay(again.export.result, again.answer) == []
    return check and (check["status"], check["observed"])


def gaps(project):
    return {each["what"] for each in project.investigate("marts")["coverage"]["gaps"]}


def hours(*each):
    return [ago(hours=one) for one in each]


@pytest.mark.parametrize("column", ["built_at", "_fivetran_synced"])
def test_a_model_needs_no_setting_but_its_inputs(project, any_warehouse, column):
    with_mart(project, any_warehouse)
    for built, loads, expected in [
        (90, [], CURRENT),
        (23, [1], WAITING),
        (9, [5], BEHIND),
        (9, [5, 1], BEHIND),
        (0.5, [], CURRENT),
    ]:
        last, *later = hours(built, *loads)
        any_warehouse.table("orders", last, *later)
        any_warehouse.table("revenue", last, column=column)
        project.settings["store"] = (
            f"sqlite:///{project.folder}/{built}-{len(loads)}.db"  # nothing remembered
        )
        project.restart()
        assert lag(project) == expected


@pytest.mark.parametrize(
    ("kind", "spell"),
    [
        ("bigint", lambda at: int(at.timestamp())),
        ("bigint", lambda at: int(at.timestamp() * 1000)),
        ("varchar(40)", lambda at: at.isoformat()),
        ("timestamp", lambda at: (at + timedelta(hours=9)).replace(tzinfo=None)),
    ],
    ids=["seconds", "milliseconds", "text", "tokyo"],
)
def test_a_missed_load_is_found_in_any_spelling_of_time(project, any_database, kind, spell):
    with_mart(project, any_database)
    project.table |= {"loaded_at": "loaded", "timezone": "Asia/Tokyo"}
    loads = [spell(at) for at in hours(9, 5, 1)]
    any_database.table("orders", *loads, column="loaded", type=kind)
    for held, expected in zip(loads, [BEHIND, WAITING, CURRENT], strict=True):
        any_database.table("revenue", held, column="loaded", type=kind)
        assert lag(project) == expected


def test_an_input_that_each_load_rewrites_is_followed_between_investigations(project, any_database):
    with_mart(project, any_database)
    any_database.table("revenue", ago(hours=20), column="built_at")
    found = []
    for now, load in [(5.2, 21), (4.9, 5), (3, 3.5), (0, 0.5)]:
        project.shift = -timedelta(hours=now)
        project.fivetran.set(succeeded_at=project.clock())
        any_database.table("orders", ago(hours=load))
        found.append(lag(project))
    assert found == [CURRENT, WAITING, WAITING, BEHIND]


def test_a_view_must_exist_and_is_never_behind(project, any_warehouse):
    with_mart(project, any_warehouse, name="totals")
    assert project.investigate("marts").check("table_intact", "totals")["status"] == "FAIL"
    any_warehouse.run("CREATE VIEW totals AS SELECT count(*) AS n FROM orders")
    assert lag(project) is None


def test_a_materialized_view_and_a_foreign_table_can_be_behind(project, postgres):
    with_mart(project, postgres, name="totals")
    postgres.table("orders", ago(hours=9))
    postgres.run("CREATE MATERIALIZED VIEW totals AS SELECT * FROM orders")
    postgres.run(f"INSERT INTO orders VALUES ('{ago(hours=5)}')")
    assert lag(project) == BEHIND
    postgres.run(
        "DROP MATERIALIZED VIEW totals",
        "CREATE EXTENSION file_fdw",
        "CREATE SERVER files FOREIGN DATA WRAPPER file_fdw",
        "CREATE FOREIGN TABLE totals (version text) SERVER files OPTIONS (filename 'PG_VERSION')",
    )
    assert lag(project) == UNTIMED


def test_a_model_with_no_time_is_not_checked_unless_it_is_never_behind(project, any_database):
    with_mart(project, any_database)
    assert lag(project) == UNTIMED
    assert project.investigate("marts").causes == [("not_checked", "confirmed")]
    with_mart(project, any_database, max_lag="none")
    project.restart()
    assert lag(project) is None


def test_bigquery_dates_a_model_by_its_creation_and_never_by_a_change_of_metadata(project, bigquery):
    with_mart(project, bigquery)
    bigquery.table("orders", ago(hours=5))
    for created, changed, expected in [(4, 4, CURRENT), (9, 1, UNSURE), (9, 8, BEHIND)]:
        bigquery.created["revenue"], bigquery.changed["revenue"] = hours(created, changed)
        assert lag(project) == expected


def test_snowflake_dates_a_model_by_its_creation(project, snowflake):
    with_mart(project, snowflake)
    snowflake.table("orders", ago(hours=5))
    for created, expected in [(4, CURRENT), (9, UNSURE)]:
        snowflake.created["revenue"] = ago(hours=created)
        assert lag(project) == expected


def test_a_dynamic_table_is_dated_by_its_data_and_is_late_at_once_when_suspended(project, snowflake):
    with_mart(project, snowflake)
    del project.settings["pipelines"]["marts"]["tables"][0]["max_lag"]
    snowflake.table("orders", *hours(20, 5))
    snowflake.created["revenue"] = ago(minutes=1)
    for target_lag, state, as_of, expected in [
        ("1 hour", "ACTIVE", 1, CURRENT),
        ("1 hour", None, 9, BEHIND),
        ("1 day", "ACTIVE", 9, WAITING),
        ("DOWNSTREAM", "SUSPENDED", 9, BEHIND),
    ]:
        snowflake.dynamic["revenue"] = target_lag, state, ago(hours=as_of)
        assert lag(project) == expected
        assert ("refreshes" in gaps(project)) is (state != "ACTIVE")
    assert project.investigate("marts")["causes"][0]["command"] == "ALTER DYNAMIC TABLE revenue RESUME"


def test_a_clone_is_no_build_and_a_creation_that_may_be_one_is_a_gap(project, bigquery):
    with_mart(project, bigquery)
    bigquery.table("orders", ago(hours=5))
    bigquery.created["revenue"] = ago(hours=4)
    assert (lag(project), "build time" in gaps(project)) == (CURRENT, True)
    bigquery.clones.add("revenue")
    assert lag(project) == UNTIMED


def test_mariadb_dates_a_model_by_its_last_write_and_never_by_an_alteration(project, mariadb):
    with_mart(project, mariadb)
    time.sleep(2.1)  # the catalogue counts whole seconds
    mariadb.run("INSERT INTO revenue VALUES (8)")
    assert lag(project) == CURRENT

    project.shift = timedelta(hours=6)
    project.fivetran.set(succeeded_at=project.clock())
    mariadb.table("orders", ago(hours=-1))
    assert lag(project) == BEHIND
    mariadb.run("ALTER TABLE revenue ADD COLUMN note text")
    assert lag(project) == UNTIMED
