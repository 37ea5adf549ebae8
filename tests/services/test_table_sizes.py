"""A table's size is remembered between investigations, on real databases."""

from datetime import timedelta

import pytest

from rescue_app.core.baselines.model import Kind
from rescue_app.services.replay.export import export_text, replay
from rescue_app.store import StoreError
from rescue_app.store.cache import EvidenceCache
from tests.support.databases import ago
from tests.support.history import live_through, weekday
from tests.support.stores import replica, unwritable
from tests.support.watching import incidents

SHRUNK, EMPTIED = [("partial_load", "likely")], [("table_emptied", "confirmed")]


def fill(project, rows, **loaded):
    project.database.table("orders")
    project.database.run(
        "WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 1999) "
        f"INSERT INTO orders SELECT '{ago(**loaded or {'minutes': 10})}' FROM n a, n b LIMIT {rows}"
    )


def accept(project, result):
    assert project.client.post(f"/investigations/{result['id']}/accept/metrics").status_code < 400


def shrink(project):
    fill(project, 15_000)
    assert project.investigate().verdict == "Healthy"
    fill(project, 1)
    return project.investigate()


@pytest.mark.parametrize("rules", [{}, {"mode": "ADVISORY"}, {"max_age": "none"}])
def test_a_shrunk_table_fails_until_it_is_mended(project, rules):
    project.table |= rules
    assert shrink(project).causes == SHRUNK
    project.restart()
    assert project.investigate(compare=False).causes == project.investigate().causes == SHRUNK
    fill(project, 14_000)
    assert project.investigate().verdict == "Healthy"


@pytest.mark.parametrize(
    ("sizes", "causes"),
    [((30, 32, 29, 3), SHRUNK), ((30, 14, 35, 3), []), ((28, 29, 30, 31, 1), [])],
    ids=["lookup", "queue", "month to date"],
)
def test_a_small_table_may_lose_most_of_its_rows_only_if_they_come_and_go(project, sizes, causes):
    found = []
    for rows in sizes:
        fill(project, rows)
        project.restart()
        found.append(project.investigate().causes)
    assert found == [[]] * len(sizes[1:]) + [causes]


def test_a_large_table_is_counted_far_enough(project, postgres):
    project.use(postgres).table["volume"] = False
    postgres.run("INSERT INTO orders SELECT now() - interval '1 hour' FROM generate_series(2, 600000)")
    assert project.investigate().check("table_intact")["observed"] == "600,000 rows"
    postgres.run("TRUNCATE orders", "INSERT INTO orders SELECT now() FROM generate_series(1, 120000)")
    assert project.investigate().causes == SHRUNK


def test_a_count_that_is_too_slow_costs_no_answer(project, postgres):
    project.use(postgres).table["name"] = "slow"
    postgres.run(
        "CREATE FUNCTION dawdle() RETURNS bool STABLE LANGUAGE sql AS 'SELECT pg_sleep(30) IS NULL'",
        "CREATE VIEW slow AS SELECT *, dawdle() AS _fivetran_deleted FROM orders",
    )
    result = project.investigate()
    assert (result.verdict, result.check("table_intact")["observed"]) == ("Healthy", "not counted")


def test_the_size_belongs_to_the_table_and_so_does_accepting_it(project):
    project.settings["pipelines"]["twin"] = dict(project.pipeline)
    result = shrink(project)
    assert project.investigate("twin").causes == SHRUNK
    accept(project, result)
    assert project.investigate(compare=False).verdict == project.investigate("twin").verdict == "Healthy"


def test_an_accepted_size_survives_release_and_is_taken_back_by_restore(project):
    live_through(project, rows=1000)
    earlier = project.app.baselines.find("orders", Kind.METRICS, None).version
    accept(project, project.investigate_at(weekday(8), rows=60))
    project.app.baselines.release("orders", Kind.METRICS, "me")
    assert project.investigate_at(weekday(9), rows=60).verdict == "Healthy"
    project.app.baselines.restore("orders", Kind.METRICS, earlier, "me")
    for day in (10, 11):
        assert project.investigate_at(weekday(day), rows=60).check("table_intact")["status"] == "FAIL"


def test_accepting_a_size_before_there_are_bands_does_not_stop_them_being_learnt(project):
    project.investigate_at(weekday(0), rows=1000)
    accept(project, project.investigate_at(weekday(1), rows=100))
    assert project.investigate_at(live_through(project, start=2)).check("volume")["mode"] == "REQUIRED"


def test_a_store_that_cannot_be_read_does_not_make_the_small_size_normal(project, monkeypatch):
    def locked(*_):
        raise StoreError("locked")

    shrink(project)
    with monkeypatch.context() as patched:
        patched.setattr(EvidenceCache, "get", locked)
        project.investigate()
    assert project.investigate().causes == SHRUNK


def test_a_process_that_starts_while_the_store_is_down_knows_the_size(project, postgres):
    project.settings["store"] = postgres.url
    shrink(project)
    postgres.run("ALTER TABLE evidence_cache RENAME TO away")
    with replica(project) as client:
        answer = client.post("/api/investigate", json={"pipeline": "orders"}).json
    assert answer["agentRun"]["decision"]["reviewKind"] == "broken"


def test_a_size_that_could_not_be_saved_is_remembered(project, store):
    fill(project, 100)
    project.investigate()
    with unwritable(store):
        assert shrink(project).causes == SHRUNK
        fill(project, 100)
        assert project.investigate().causes == SHRUNK


@pytest.mark.parametrize("rows", [0, 5])
def test_a_table_that_a_sync_is_refilling_pages_only_if_its_rows_stay_away(project, rows):
    start = weekday(0)
    project.investigate_at(start, rows=1000)
    for minutes, open_incidents in [(1, 0), (2, 0), (181, 0), (182, 1)]:
        now = start + timedelta(minutes=minutes)
        syncing = {"sync_state": "syncing", "succeeded_at": now - timedelta(minutes=50)}
        assert project.investigate_at(now, rows=rows, **syncing).verdict == "Needs review"
        assert len(incidents(project)) == open_incidents


def test_a_running_sync_is_given_time_to_refill_but_clears_nothing(project):
    project.investigate_at(weekday(0), rows=1000)
    syncing = {"sync_state": "syncing", "succeeded_at": weekday(0).replace(hour=13)}
    refilling = project.investigate_at(weekday(0).replace(minute=1), rows=5, **syncing)
    assert (refilling.decision["reviewKind"], refilling.causes) == (
        "cannot_tell",
        [("partial_load", "possible")],
    )
    assert (
        project.investigate_at(weekday(0).replace(minute=2), rows=5, sync_state="scheduled").causes == SHRUNK
    )
    assert project.investigate_at(weekday(0).replace(minute=3), rows=5, **syncing).causes == SHRUNK


@pytest.mark.parametrize(
    "window", [{"lookback": "1d"}, {"filter": "_fivetran_synced > datetime('now', '-2 days')"}]
)
def test_rows_that_leave_a_moving_window_are_not_lost(project, window):
    project.table |= window
    fill(project, 1000)
    project.investigate()
    fill(project, 1000, days=9)
    project.database.run(f"INSERT INTO orders VALUES ('{ago(minutes=10)}')")
    assert project.investigate().verdict == "Healthy"
    fill(project, 1)
    assert project.investigate().causes == SHRUNK


def test_a_table_with_no_limit_needs_no_time_column_and_no_connector(project):
    del project.without_connector().table["loaded_at"]
    project.table |= {"max_age": "none", "allow_empty": "until_filled"}
    for values, causes in (((), []), (("DE",), []), ((), EMPTIED)):
        project.database.table("orders", *values, column="country", type="text")
        assert project.investigate().causes == causes


def test_a_shrunk_table_replays_from_its_export_alone(project):
    result, path = shrink(project), project.folder / "export.json"
    path.write_text(export_text(project.app.store.read(project.app.store.investigations.get, result["id"])))
    assert [cause.id for cause in replay(path).answer.causes] == ["partial_load"]


def test_a_table_that_is_not_counted_past_its_window_still_fails_when_emptied(project):
    project.table |= {"mode": "ADVISORY", "lookback": "1d", "filter": "1 = 1"}
    assert project.investigate().check("table_intact")["observed"] == "at least 1 row"
    fill(project, 5, days=9)
    assert project.investigate().verdict == "Healthy"
    fill(project, 0)
    assert project.investigate().verdict == "Needs review"
