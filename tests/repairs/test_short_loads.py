"""Models that were built from a load that collapsed or did not finish."""

from datetime import timedelta

import pytest

from tests.support.databases import ago
from tests.support.history import weekday

AWAITS = [("awaiting_rebuild", "confirmed")]
MINUTE = timedelta(minutes=1)


def add_model(project):
    model = {"name": "revenue", "after": "orders", "loaded_at": "built_at", "timezone": "UTC"}
    project.pipeline["tables"].append(model | {"max_lag": "4d", "max_age": "none"})


def night(project, number, rows=100, *, builds=True):
    if builds:
        project.database.table("revenue", weekday(number) - MINUTE, column="built_at")
    return project.investigate_at(weekday(number), rows=rows)


@pytest.fixture
def collapsed(project):
    project.table["allow_shrink"] = True
    add_model(project)
    for number in range(8):
        night(project, number)
    found = night(project, 8, rows=3)
    assert found.causes[0][0] == "partial_load"
    return found


def test_a_collapse_is_over_with_the_next_load_and_its_build(project, collapsed):
    assert night(project, 9).verdict == "Healthy"


def test_a_model_keeps_the_collapsed_load_until_it_is_built(project, collapsed):
    assert night(project, 9, builds=False).causes == AWAITS


def test_the_load_after_an_accepted_collapse_is_no_repair(project, collapsed):
    project.frozen += MINUTE
    project.client.post(f"/investigations/{collapsed['id']}/accept/metrics")
    assert project.investigate().verdict == "Healthy"
    assert night(project, 9, builds=False).verdict == "Healthy"


def test_deleting_the_rows_of_an_unfinished_dlt_load_needs_a_rebuild(project):
    def look_after_build(at):
        project.database.table("revenue", at, column="built_at")
        project.frozen += MINUTE
        return project.investigate()

    project.frozen = ago()
    unfinished, finished = (str(ago(hours=hours).timestamp()) for hours in (3, 2))
    project.settings["connectors"] = {"dlt": {"kind": "dlt", "warehouse": "analytics"}}
    project.pipeline |= {"connector": "dlt", "connection": "main.shop"}
    add_model(project)
    project.database.run(
        "CREATE TABLE _dlt_loads (load_id text, schema_name text, status int, inserted_at text)",
        f"INSERT INTO _dlt_loads VALUES ('{finished}', 'shop', 0, '{ago(hours=1):%Y-%m-%d %H:%M:%S}')",
    )
    project.database.table("orders", unfinished, finished, column="_dlt_load_id", type="text")
    built = ago(minutes=30)
    assert look_after_build(built).check("load_finished")["status"] == "FAIL"
    project.database.run(f"DELETE FROM orders WHERE _dlt_load_id = '{unfinished}'")
    assert look_after_build(built).causes == AWAITS
    assert look_after_build(project.frozen + MINUTE / 2).verdict == "Healthy"
