"""A repair is not finished until the models that were built from the bad rows are rebuilt. These use `after`."""

import json
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from rescue_app.core.checks.model import Status
from rescue_app.core.judgement import judge
from rescue_app.core.repairs.history import history_key
from rescue_app.services.recovery.repeats import situation_of
from rescue_app.services.replay.export import replay
from tests.contents.test_accepting import SIGNED, accept, undo
from tests.support.databases import SQLite
from tests.support.marts import MINUTES, STAMPS, Marts
from tests.support.orders import SPOILERS, Orders
from tests.support.project import Result
from tests.support.recovery import step
from tests.support.shop import Synced
from tests.support.watching import incidents

AWAITS = [("awaiting_rebuild", "table:revenue")]


@pytest.fixture(params=STAMPS)
def marts(project, request):
    return Marts(project, request.param).start()


@pytest.mark.parametrize("cause", SPOILERS)
def test_each_model_is_wrong_until_it_is_rebuilt_after_its_input(marts, cause):
    marts.spoil(cause)
    marts.repair()
    assert marts.trouble() == AWAITS
    marts.build("summary")
    marts.project.restart()
    assert marts.trouble() == AWAITS
    marts.build("revenue")
    assert marts.trouble() == [("awaiting_rebuild", "table:summary")]
    marts.build("summary")
    assert marts.trouble() == []
    assert marts.gaps() == []


def test_a_model_that_never_took_the_bad_rows_stays_healthy(marts):
    marts.load(SPOILERS["duplicates"])
    assert marts.trouble() == [("duplicates", "table:orders")]
    marts.repair()
    assert marts.trouble() == []


def test_a_model_that_was_spared_is_not_doubted_when_it_is_built_later(marts):
    marts.load(SPOILERS["duplicates"])
    assert marts.trouble() == [("duplicates", "table:orders")]
    marts.repair_by_key()
    assert [marts.trouble(), marts.trouble()] == [[], []]
    marts.run(f"DELETE FROM orders WHERE {marts.orders.in_last_load} AND id % 50 = 0")
    marts.build()
    assert marts.trouble() == []


def test_a_model_built_before_old_rows_were_loaded_again_stays_healthy(marts):
    marts.run(f"INSERT INTO orders SELECT * FROM orders WHERE {marts.orders.in_last_load}")
    assert marts.trouble() == [("duplicates", "table:orders")]
    marts.repair_by_key()
    assert marts.trouble() == []


@pytest.mark.parametrize("cause", SPOILERS)
def test_totals_that_changed_with_no_new_load_show_that_the_rebuild_followed_the_repair(marts, cause):
    marts.spoil(cause)
    marts.repair()
    marts.build()
    assert marts.trouble() == []
    assert "table:revenue" in marts.gaps()
    marts.load(list)
    marts.build()
    assert marts.gaps() == []


@pytest.mark.parametrize("cause", ["duplicates", "null_spike"])
@pytest.mark.parametrize("was_built", [True, False], ids=["held bad rows", "was good"])
def test_a_build_that_a_load_explains_may_have_come_before_the_repair(marts, cause, was_built):
    marts.load(SPOILERS[cause])
    spoilt, good = marts.orders.in_last_load, marts.good
    if was_built:
        marts.build()
    assert marts.trouble() == [(cause, "table:orders")]
    if was_built:
        marts.load(list)
    marts.build()
    marts.run(f"DELETE FROM orders WHERE {spoilt}")
    marts.orders.insert(good)
    assert marts.trouble() == marts.trouble() == AWAITS
    assert marts.look()["causes"][0]["certainty"] == "likely"
    marts.build()
    assert marts.trouble() == []


@pytest.mark.parametrize("cause", ["segment_missing", "partial_load"])
@pytest.mark.parametrize("looks_between", [0, 2])
def test_missing_rows_that_come_overnight_page_nobody_anew(project, inbox, cause, looks_between):
    marts = Marts(project).start()
    marts.spoil(cause)
    marts.look()
    project.app.notices.flush()
    late = [row for row in marts.good if row not in SPOILERS[cause](marts.good)]
    marts.load(lambda rows: rows + [row | {"_fivetran_synced": rows[0]["_fivetran_synced"]} for row in late])
    for _ in range(looks_between):
        assert marts.trouble() == AWAITS
    marts.build()
    assert marts.trouble() == marts.trouble() == []
    project.app.notices.flush()
    assert [each for each in inbox.kinds if each != "Reminder"] == ["Opened", "Resolved"]


def test_the_nightly_builds_finish_a_repair_that_was_seen(marts):
    marts.spoil()
    marts.repair()
    assert marts.trouble() == AWAITS
    marts.load(list)
    marts.build()
    assert marts.trouble() == []


@pytest.mark.parametrize(("repaired_at", "passes"), [(-2, True), (1, False)], ids=["before", "after"])
def test_the_catalogue_dates_a_repair(project, repaired_at, passes):
    marts = Marts(project).start()
    marts.spoil()
    marts.load(list)
    marts.repair_by_key()
    marts.build()
    written = project.frozen + repaired_at * MINUTES - timedelta(minutes=1)
    situation = situation_of(project.app.store, marts.look()["id"])
    key = next(each.probe.key for each in situation.scope.tables if each.name == "orders")
    read = situation.evidence[key]
    read = replace(read, facts=replace(read.facts, unchanged_since=written))
    checks = judge(replace(situation, evidence={**situation.evidence, key: read})).checks
    assert {each.status for each in checks if each.id == "rebuilt"} == (set() if passes else {Status.UNKNOWN})


def test_a_fault_that_two_investigations_found_at_once_is_one_fault(marts):
    marts.spoil()
    marts.repair()
    marts.build()
    situation = situation_of(marts.project.app.store, marts.look()["id"])
    key = next(history_key(each) for each in situation.scope.tables if each.name == "orders")
    kept = situation.evidence[key]
    [spell] = kept.facts.spells
    other = replace(
        spell, origin=replace(spell.origin, found_at=spell.origin.found_at + timedelta(seconds=1))
    )
    evidence = {**situation.evidence, key: replace(kept, facts=replace(kept.facts, spells=(other,)))}
    assert judge(replace(situation, evidence=evidence)).verdict == "Healthy"


def test_a_load_that_replaces_the_bad_rows_dates_the_repair(marts):
    marts.spoil("null_spike")
    marts.repair()
    marts.run(f"UPDATE orders SET _fivetran_synced = {marts.now} WHERE {marts.orders.in_last_load}")
    marts.build()
    assert marts.trouble() == []


def test_a_repair_that_a_fast_clock_dated_can_be_finished(marts):
    marts.spoil()
    marts.repair()
    marts.orders.wait(timedelta(hours=20))
    assert marts.trouble() == AWAITS
    marts.orders.wait(timedelta(hours=2))
    seen = marts.look()
    assert Result(accept(marts.project, seen, "table:revenue").json).verdict == "Healthy"


def test_a_rebuild_that_changed_nothing_may_have_come_before_the_repair(marts):
    marts.spoil()
    marts.build()
    marts.repair()
    assert marts.trouble() == marts.trouble() == AWAITS
    marts.build()
    assert marts.trouble() == []


def test_the_order_of_two_rebuilds_between_looks_counts(project):
    marts = Marts(project).start()
    marts.spoil()
    marts.repair()
    assert marts.trouble() == AWAITS
    marts.build("summary", "revenue")
    assert marts.trouble() == [("awaiting_rebuild", "table:summary")]


def test_a_backfill_after_the_build_is_not_in_the_model(project):
    marts = Marts(project).start()
    marts.load(SPOILERS["segment_missing"])
    assert marts.trouble() == [("segment_missing", "table:orders")]
    marts.build()
    marts.tick()
    late = {"_fivetran_synced": project.frozen.replace(tzinfo=None) + timedelta(hours=2)}
    marts.orders.insert([row | late for row in marts.good if row["store"] == "Old Mill"])
    marts.orders.wait(timedelta(hours=3))
    assert marts.trouble() == AWAITS


def test_models_that_were_not_investigated_during_the_fault_are_found(marts):
    marts.load(SPOILERS["duplicates"])
    marts.build()
    assert marts.trouble("table:orders") == [("duplicates", "table:orders")]
    marts.repair()
    assert marts.trouble("table:orders") == []
    assert marts.trouble() == AWAITS


def test_investigating_only_the_repaired_table_does_not_clear_the_dashboard(marts):
    marts.spoil()
    marts.repair()
    assert marts.trouble("table:orders") == []
    [sales] = [
        d for d in marts.project.client.get("/api/dashboards").json["dashboards"] if d["name"] == "Sales"
    ]
    assert (sales["status"], sales["lapse"]) == ("Needs review", "input_repaired")
    assert "has been corrected" in marts.project.client.get("/nodes?id=dashboard:Sales").text


def test_an_emptied_table_that_is_restored(marts):
    marts.run("CREATE TABLE saved AS SELECT * FROM orders", "DELETE FROM orders")
    marts.build()
    assert marts.trouble()[0] == ("table_emptied", "table:orders")
    marts.run("INSERT INTO orders SELECT * FROM saved")
    assert marts.trouble()[0] == AWAITS[0]
    marts.build()
    assert marts.trouble() == []


@pytest.mark.parametrize(("loosened", "after"), [(False, AWAITS), (True, [])], ids=["repaired", "loosened"])
def test_a_custom_check_that_passes_again(project, loosened, after):
    rule = {"id": "refunds", "sql": "SELECT count(*) FROM orders WHERE total < 0", "op": "==", "threshold": 0}
    project.table["checks"] = [rule]
    marts = Marts(project).start()
    marts.load(lambda rows: [rows[0] | {"total": -9}, *rows[1:]])
    marts.build()
    assert marts.trouble() == [("data_quality", "table:orders")]
    if loosened:
        rule["threshold"] = 1
        project.restart()
    else:
        marts.repair()
    assert marts.trouble() == after


def test_a_materialized_view_is_wrong_until_it_is_refreshed(project, postgres):
    project.pipeline["tables"].append({"name": "revenue", "after": "orders"})
    orders = Orders(project, postgres)
    orders.insert(SPOILERS["duplicates"](orders.next_rows()))
    totals = "sum(total) AS total, max(_fivetran_synced) AS _fivetran_synced"
    postgres.run(f"CREATE MATERIALIZED VIEW revenue AS SELECT {totals} FROM orders")
    assert project.investigate().causes == [("duplicates", "confirmed")]
    postgres.run("DELETE FROM orders WHERE ctid NOT IN (SELECT min(ctid) FROM orders GROUP BY id)")
    orders.wait(timedelta(hours=1))
    assert project.investigate().causes == [("awaiting_rebuild", "confirmed")]
    postgres.run("REFRESH MATERIALIZED VIEW revenue")
    orders.wait(timedelta(hours=2))
    assert project.investigate().verdict == "Healthy"


def test_rows_that_a_count_found_missing_date_from_their_span_and_need_a_rebuild(project):
    def build():
        synced.shop.wait(minutes=1)
        project.database.table("revenue", synced.shop.now, column="built_at")
        synced.shop.wait(minutes=1)
        synced.publish()

    project.pipeline["tables"].append({"name": "revenue", "after": "orders", "timezone": "UTC"})
    synced = Synced(project, SQLite(project.folder / "origin.db"))
    before = synced.shop.now
    synced.load(keep=lambda row: row["id"] % 2)
    build()
    assert project.investigate().verdict == "Healthy"
    synced.load()
    build()
    found = project.investigate()
    assert found.causes == [("source_mismatch", "confirmed")]
    onset = next(each["onset"] for each in found["path"] if each["firstBroken"])
    assert datetime.fromisoformat(onset["lastGoodAt"]) < before + timedelta(hours=12)
    synced.shop.wait(minutes=1)
    synced.shop.load(everything=True)
    synced.publish()
    assert project.investigate().causes == [("awaiting_rebuild", "confirmed")]
    build()
    assert project.investigate().verdict == "Healthy"


def test_an_accepted_change_needs_no_rebuild_until_it_is_undone_and_repaired(marts):
    marts.spoil("null_spike")
    assert Result(accept(marts.project, marts.look()).json).verdict == "Healthy"
    assert marts.trouble() == []
    undo(marts.project)
    marts.repair()
    assert marts.trouble() == AWAITS


def test_an_accepted_change_costs_later_investigations_no_writes(marts):
    marts.spoil("null_spike")
    accept(marts.project, marts.look())
    marts.look()
    assert histories_in(marts, marts.look()) == histories_in(marts, marts.look()) != []


def histories_in(marts, result):
    stored = situation_of(marts.project.app.store, result["id"])
    return [each for key, each in stored.evidence.items() if key.startswith("bad_rows:")]


def test_a_person_can_accept_a_model_as_it_is_and_undo_that(marts):
    marts.spoil()
    marts.repair()
    seen = marts.look()
    assert Result(accept(marts.project, seen, "table:revenue").json).verdict == "Healthy"
    assert accept(marts.project, seen, "table:revenue").status_code == 409
    marts.tick()
    undo(marts.project)
    assert marts.trouble() == AWAITS


def test_the_plan_ends_with_the_rebuild_and_verification_waits_for_it(project, tmp_path):
    marts = Marts(project).start()
    marts.spoil()
    for target in "dashboard:Sales", "table:orders":
        last = marts.look(target)["recoveryPlan"]["steps"][-1]["text"]
        assert last.endswith("revenue and summary, in that order.")
    seen = marts.look()
    marts.repair()
    fix = project.client.post(f"/api/investigations/{seen['id']}/fixes", json=SIGNED)
    waiting = step(project, fix)
    assert waiting["state"] == "verifying"
    assert "revenue and summary still hold" in waiting["note"]

    export = project.client.get(f"/api/investigations/{marts.look()['id']}/export")
    (tmp_path / "export.json").write_text(export.text)
    assert (
        json.loads(replay(tmp_path / "export.json").answer.model_dump_json())["causes"]
        == export.json["result"]["causes"]
    )

    marts.build()
    assert step(project, fix)["state"] == "recovered"


def test_the_incident_of_the_bad_rows_lasts_until_the_last_model_is_rebuilt(project, inbox):
    def states_after_looks_at(target):
        for _ in range(2):
            marts.look(target)
        project.app.notices.flush()
        return [(each["cause"], each["state"]) for each in incidents(project)]

    marts = Marts(project).start()
    marts.spoil()
    assert states_after_looks_at("dashboard:Sales") == [("duplicates", "open")]
    marts.repair()
    for target in ("table:orders", "dashboard:Sales"):
        assert states_after_looks_at(target) == [("duplicates", "open")]
    marts.build("revenue")
    assert states_after_looks_at("dashboard:Sales") == [("duplicates", "open")]
    assert incidents(project)[0]["waiting"] == ["table:summary"]
    marts.build("summary")
    assert states_after_looks_at("dashboard:Sales") == [("duplicates", "resolved")]
    assert inbox.kinds == ["Opened", "Resolved"]
