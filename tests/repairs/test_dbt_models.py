"""dbt's models after a repair, with its results written as it would write them."""

import json
from datetime import datetime, timedelta

import pytest

from tests.support.databases import ago
from tests.support.dbt_artifacts import EVERYTHING, OF_SOURCE, Artifacts
from tests.support.project import Result

TABLES = {"orders": "success", "revenue": "success"}
MODELS = TABLES | {"order_log": "success"}


class Shop(Artifacts):
    """Each step takes a minute. The source has a dbt test."""

    def start(self, **shape):
        self.project.frozen = ago()
        self.watch(tests_source=True, **shape)
        for name in "raw_orders", "order_log":  # so that no build writes as many rows as the model has
            self.project.database.run(*[f"INSERT INTO {name} SELECT * FROM {name}"] * 3)
        self.fill("orders", 1.5, 2.5, 4.5, column="total", type="real")
        self.run(EVERYTHING | {OF_SOURCE: "pass"})
        assert self.look().verdict == "Healthy"
        return self

    def tick(self):
        self.project.frozen += timedelta(minutes=1)
        return self.project.frozen

    def run(self, outcomes, **arguments):
        self.upload(outcomes, self.tick(), **arguments)
        return self.project.frozen

    def look(self):
        self.tick()
        return self.project.investigate("shop")

    def awaiting(self):
        found = self.look()
        causes = [each for each in found["causes"] if not each["advisory"]]
        assert {each["id"] for each in causes} <= {"awaiting_rebuild"}
        assert (found.verdict == "Healthy") == (not causes)
        return {node.rpartition(".")[2] for each in causes for node in each["nodes"]}

    def build_from_bad_rows(self):
        """`dbt run` does not wait for tests, so `dbt test` finds the rows only afterwards."""
        self.run(MODELS, which="run")
        self.run({OF_SOURCE: "fail"}, which="test")
        return self.look()


@pytest.fixture
def shop(project):
    return Shop(project).start()


def last_step(result: Result):
    return result["recoveryPlan"]["steps"][-1]


def test_an_incremental_model_needs_a_full_refresh(shop):
    step = last_step(shop.build_from_bad_rows())
    assert "`dbt build --select source:raw.raw_orders+ --full-refresh`" in step["text"]
    assert step["risk"] == "high"
    shop.run({OF_SOURCE: "pass"}, which="test")
    assert shop.awaiting() == {"mart_orders", "order_log"}
    shop.run(MODELS)
    assert shop.awaiting() == {"order_log"}
    assert "`dbt build --select order_log+ --full-refresh`" in last_step(shop.look())["text"]
    shop.run({"order_log": "success"}, full_refresh=True)
    for _ in range(10):
        shop.run(MODELS)
    assert shop.awaiting() == set()


def test_dbt_ignores_the_flag_for_a_model_that_forbids_it(project):
    shop = Shop(project).start(full_refresh=False)
    assert "correct those rows by hand" in last_step(shop.build_from_bad_rows())["text"]
    shop.run({OF_SOURCE: "pass"} | MODELS, full_refresh=True)
    assert shop.awaiting() == {"order_log"}


def test_a_snapshot_needs_only_its_next_run_and_says_what_it_keeps(project):
    shop = Shop(project).start(materialized="snapshot")
    step = last_step(shop.build_from_bad_rows())["text"]
    assert ("--full-refresh" in step, "past versions" in step) == (False, True)
    shop.run({OF_SOURCE: "pass"} | TABLES)
    assert shop.awaiting() == {"order_log"}
    assert "--full-refresh" not in json.dumps(shop.look()["recoveryPlan"])
    shop.run({"order_log": "success"}, which="snapshot", rows=0)
    assert shop.awaiting() == set()
    gaps = [each["node"] for each in shop.look()["coverage"]["gaps"] if each["what"] == "rebuild"]
    assert gaps == ["table:main.order_log"]


def test_an_incremental_run_that_wrote_nothing_took_no_bad_rows(shop):
    shop.run(TABLES, which="run")
    shop.run({"order_log": "success"}, which="run", rows=0)
    shop.run({OF_SOURCE: "fail"}, which="test")
    assert last_step(shop.look())["text"].endswith("`dbt build --select source:raw.raw_orders+`.")
    shop.run({OF_SOURCE: "pass"}, which="test")
    assert shop.awaiting() == {"mart_orders"}
    shop.run({"orders": "success"})
    assert shop.awaiting() == {"revenue"}


def test_one_build_that_passes_the_test_and_rebuilds_leaves_no_doubt(shop):
    shop.build_from_bad_rows()
    shop.run({OF_SOURCE: "pass"} | MODELS, full_refresh=True)
    assert shop.awaiting() == set()
    assert "rebuild" not in [each["what"] for each in shop.look()["coverage"]["gaps"]]


def test_models_that_dbt_skipped_never_took_the_bad_rows(shop):
    shop.run({OF_SOURCE: "pass"} | MODELS)
    shop.run({OF_SOURCE: "fail"} | dict.fromkeys(MODELS, "skipped"))
    assert shop.look().causes == [("test_failed", "confirmed")]
    shop.run({OF_SOURCE: "pass"}, which="test")
    assert shop.awaiting() == set()


def test_no_full_refresh_is_asked_of_a_model_that_was_last_built_before_the_fault(shop):
    rule = {"id": "few", "sql": "SELECT count(*) FROM raw_orders", "op": "<", "threshold": 10}
    shop.project.settings["pipelines"]["shop"]["tables"] = [{"name": "main.raw_orders", "checks": [rule]}]
    shop.project.restart()
    assert shop.look().verdict == "Healthy"
    shop.project.database.run("INSERT INTO raw_orders SELECT * FROM raw_orders")
    for _ in range(2):
        assert last_step(shop.look())["text"].endswith("`dbt build --select source:raw.raw_orders+`.")


def test_a_test_that_could_not_run_found_no_bad_rows(shop):
    shop.run(MODELS, which="run")
    shop.run({OF_SOURCE: "error"}, which="test")
    assert shop.look().verdict == "Needs review"
    shop.run({OF_SOURCE: "pass"}, which="test")
    assert shop.awaiting() == set()


def test_a_model_that_is_fixed_alone_leaves_those_below_it_wrong(shop):
    shop.run(TABLES, which="run")
    shop.run({"unique_orders_id": "fail"}, which="test")
    assert shop.look().verdict == "Needs review"
    shop.run({"orders": "success", "unique_orders_id": "pass"})
    assert shop.awaiting() == {"revenue"}


@pytest.mark.parametrize(("changed", "awaiting"), [(True, {"mart_orders"}), (False, set())])
def test_a_build_just_before_the_repair_is_in_doubt_unless_it_changed_nothing(shop, changed, awaiting):
    shop.run({OF_SOURCE: "fail"}, which="test")
    shop.look()
    shop.run({"orders": "success"}, which="run")
    shop.project.database.run(f"UPDATE mart_orders SET total = total * {2 if changed else 1}")
    shop.run({OF_SOURCE: "pass"}, which="test")
    assert shop.awaiting() == shop.awaiting() == awaiting
    shop.run(TABLES)
    assert shop.awaiting() == set()


@pytest.mark.parametrize(("together", "awaiting"), [(True, set()), (False, {"order_log"})])
def test_one_model_s_new_totals_vouch_only_for_the_run_that_built_it(shop, together, awaiting):
    shop.build_from_bad_rows()
    if not together:
        shop.run({"order_log": "success"}, which="run", full_refresh=True)
    shop.run({"order_log": "success"} | TABLES if together else TABLES, which="run", full_refresh=True)
    shop.project.database.run("UPDATE mart_orders SET total = total / 2")
    shop.run({OF_SOURCE: "pass"}, which="test")
    assert shop.awaiting() == awaiting


def test_new_totals_still_count_if_the_test_runs_again_only_after_a_look(shop):
    shop.build_from_bad_rows()
    shop.run(MODELS, which="run", full_refresh=True)
    shop.project.database.run("UPDATE mart_orders SET total = total / 2")
    assert shop.look().causes == [("test_failed", "confirmed")]
    shop.run({OF_SOURCE: "pass"}, which="test")
    assert shop.awaiting() == set()


def test_a_model_that_was_judged_alone_is_cleared_by_one_that_was_built_with_it(shop):
    shop.build_from_bad_rows()
    shop.run(MODELS, which="run", full_refresh=True)
    shop.project.database.run("UPDATE mart_orders SET total = total / 2")
    shop.run({OF_SOURCE: "pass"}, which="test")
    verdicts = []
    for name in "order_log", "mart_orders":
        shop.tick()
        reply = shop.project.client.post("/api/investigate", json={"target": f"table:main.{name}"})
        verdicts.append(Result(reply.json).verdict)
    assert verdicts == ["Needs review", "Healthy"]
    assert shop.awaiting() == set()


def onset_of_source(result):
    return next(each["onset"] for each in result["path"] if each["firstBroken"])


def test_the_last_good_data_is_when_the_test_passed_and_not_the_last_healthy_look(shop):
    passed = shop.run({OF_SOURCE: "pass"}, which="test")
    assert shop.look().verdict == "Healthy"  # the bad rows may already be there
    shop.run({OF_SOURCE: "fail"}, which="test")
    for _ in range(2):
        onset = onset_of_source(shop.look())
        assert (onset["basis"], onset["exact"]) == ("last_tested", False)
        assert passed - timedelta(seconds=1) < datetime.fromisoformat(onset["lastGoodAt"]) <= passed


def test_the_last_good_data_is_not_known_if_the_test_has_never_passed(project):
    shop = Artifacts(project).watch(tests_source=True)
    assert shop.trouble() == []
    shop.upload({OF_SOURCE: "fail"}, which="test")
    assert onset_of_source(project.investigate("shop"))["lastGoodAt"] is None
