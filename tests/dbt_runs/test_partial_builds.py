"""Successes that did not build the whole model: batches, skips, empty selections and Fusion's trials."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from rescue_app.dbt.command_line import CommandLine
from rescue_app.dbt.observer import Observer
from rescue_app.dbt.run_results import parse_run_results
from tests.support.databases import ago
from tests.support.dbt_artifacts import EVERYTHING, Artifacts, run_results
from tests.support.stores import unwritable

FAILED = [("transform_failed", "order_log")]
TODAY = ago().replace(hour=0, minute=0, second=0, microsecond=0)


@pytest.fixture
def shop(project):
    return Artifacts(project).watch(ago(days=10))


def day(days_ago):
    return [(TODAY - timedelta(days=days_ago - step)).isoformat() for step in (0, 1)]


def send(shop, status="success", **result):
    results = run_results({"order_log": status})
    results["results"][0] |= result
    shop.send(run_results=results)


def batches(shop, successful, failed=()):
    spans = {"successful": list(map(day, successful)), "failed": list(map(day, failed))}
    send(shop, "partial success" if failed else "success", batch_results=spans, adapter_response={})


def test_a_failed_batch_stands_until_that_batch_is_built(project, shop):
    batches(shop, [5, 2, 1, 0], failed=[4, 3])
    batches(shop, [700])
    batches(shop, [4])
    for _ in range(12):
        batches(shop, [1, 0])
    project.restart()
    assert shop.trouble() == FAILED
    start, end = (each.removesuffix("+00:00") for each in day(3))
    command = f"dbt build --select order_log+ --event-time-start {start} --event-time-end {end}"
    assert project.investigate("shop")["causes"][0]["command"] == command
    batches(shop, [3])
    assert shop.trouble() == []


def test_a_backfill_neither_brings_a_model_up_to_date_nor_sets_it_back(shop):
    shop.fill("raw_orders", ago(days=3), column="loaded_at")
    batches(shop, [700])
    assert shop.trouble("table:main.order_log") == [("transform_late", "order_log")]
    batches(shop, [1])  # as a scheduler asks for it
    for _ in range(12):
        batches(shop, [700])
    assert shop.trouble("table:main.order_log") == []


def test_a_run_that_dbt_skips_is_no_build_but_ends_a_failure(shop):
    send(shop, "error")
    send(shop, adapter_response={"code": "skip", "rows_affected": -1})
    assert shop.trouble() == []
    shop.fill("raw_orders", ago(days=3), column="loaded_at")
    assert shop.trouble("table:main.order_log") == [("transform_late", "order_log")]


@pytest.mark.parametrize(("select", "fails"), [("tag:nightly", True), ("state:modified+", False)])
def test_a_command_that_now_selects_nothing_fails_what_it_used_to_build(shop, select, fails):
    shop.upload({"order_log": "success"}, ago(hours=25), select=[select])
    shop.upload({}, ago(hours=2), select=[select], target="dev")
    shop.upload({}, ago(hours=2), select=["typo"])
    assert shop.trouble() == []
    assert "dbt selection" in shop.gaps()
    shop.upload({}, ago(hours=1), select=[select])
    assert shop.trouble() == FAILED * fails
    shop.upload(EVERYTHING)
    assert shop.trouble() == []
    assert "dbt selection" not in shop.gaps()


@pytest.mark.parametrize(
    ("select", "built", "is_gap"),
    [
        (["odrers+"], {}, True),
        (["orders", "revnue"], {"orders": "success"}, True),
        (["orders", "@revenue"], {"orders": "success"}, False),
        (["state:modified+"], {}, False),
    ],
)
def test_a_mistyped_selector_is_a_gap_until_the_models_are_built(shop, select, built, is_gap):
    shop.upload(built, ago(hours=2), select=select)
    shop.upload({"stores": "success"}, ago(hours=1), select=["stores"])
    assert shop.trouble() == []
    assert ("dbt selection" in shop.gaps()) is is_gap
    shop.upload(EVERYTHING)
    assert "dbt selection" not in shop.gaps()


def test_a_retry_with_nothing_to_retry_is_no_fault(shop):
    shop.upload({"orders": "success"}, ago(hours=2), select=["orders"])
    shop.upload({}, ago(hours=1), select=["orders"], invocation_command="dbt retry")
    assert shop.trouble() == []
    assert "dbt selection" not in shop.gaps()


def fusion(outcomes, code, rows=3):
    results = run_results(outcomes, rows=rows, each_takes=timedelta(milliseconds=1))
    results["metadata"]["dbt_version"] = "2.0.0-preview.90"
    for each in results["results"]:
        each["compiled_code"] = code
    return results


@pytest.mark.parametrize(
    ("code", "rows", "counts"),
    [
        ("select * from (select * from db.main.stg where false limit 0)", 0, False),
        (
            "select * from (select * from db.main.stg where at >= '2026-07-01T00:00:00+00:00' "
            "and at < '2026-07-04T00:00:00+00:00')",
            3,
            False,
        ),
        (None, 0, False),
        (None, 3, True),
        ("select * from db.main.stg where at >= '2026-07-01'", 0, True),
    ],
)
def test_fusions_trial_runs_are_told_by_their_sql(shop, code, rows, counts):
    shop.upload({"order_log": "error"}, ago(minutes=1))
    shop.send(run_results=fusion({"order_log": "success"}, code, rows))
    assert shop.trouble() == ([] if counts else FAILED)


def test_a_fusion_run_that_cannot_be_told_from_a_sample_is_a_gap_until_the_next_build(shop):
    shop.send(run_results=fusion({"orders": "success"}, None))
    assert "dbt samples" in shop.gaps()
    shop.send(run_results=fusion({"orders": "success"}, "select 1"))
    assert "dbt samples" not in shop.gaps()


def test_the_wrapper_adds_the_flags_that_fusion_leaves_out(tmp_path):
    line = CommandLine(["build", "--sample", "3 days", "-t", "eu", "--target-path", str(tmp_path)], {})
    observer = Observer(line, datetime.now(UTC))
    (tmp_path / "run_results.json").write_text(json.dumps(fusion({"orders": "success"}, None)))
    reported = parse_run_results(observer.ended(0).run_results)
    assert (reported.is_trial, reported.args.target) == (True, "eu")


def test_fusions_run_began_with_its_first_node():
    results = fusion(EVERYTHING, None) | {"elapsed_time": 7200}
    first = results["results"][0]["timing"][0]["started_at"]
    assert parse_run_results(json.dumps(results).encode()).started_at.isoformat() == first


def test_an_incremental_filter_that_is_not_recognised_is_a_gap(shop):
    assert "incremental filter" not in shop.gaps()
    send(shop, compiled_code="select * from stg where is_new(ordered_at)")
    assert "incremental filter" in shop.gaps()


@pytest.mark.parametrize("uploads", [True, False])
def test_with_a_folder_and_uploads_a_store_that_fails_may_hide_a_failure(project, store, shop, uploads):
    project.restart()
    if uploads:
        shop.upload({"orders": "success"})
    shop.write(EVERYTHING)
    assert shop.trouble() == []
    with unwritable(store, "dbt_runs"):
        assert {cause for cause, _ in shop.trouble()} == ({"cannot_observe"} if uploads else set())
        assert ("dbt uploads" in shop.gaps()) is not uploads


def test_a_seed_that_loads_on_another_target_mends_nothing(shop):
    shop.upload({"countries": "error"})
    shop.upload({"countries": "success"}, target="dev")
    assert shop.trouble() == [("transform_failed", "countries")]
    shop.upload({"countries": "success"})
    assert shop.trouble() == []
