"""What dbt's log tells that its results do not."""

import json
import shutil
from datetime import timedelta

import pytest

from rescue_app.dbt.log import read_log
from tests.support.databases import ago
from tests.support.dbt_artifacts import EVERYTHING, Artifacts
from tests.support.watching import incidents, sweep

BAD_REF = (
    "Compilation Error\n  Model 'model.shop.revenue' depends on a node named 'odrers' which was not found"
)
CRASHED = [("transform_failed", "revenue")]
BUILT = dict.fromkeys(("stg", "orders", "revenue", "order_log", "stores"), "OK")


@pytest.fixture
def shop(project):
    """Loaded ten days ago, and built then and last night."""
    made = Artifacts(project).watch(ago(days=10))
    results = made.write(EVERYTHING, at := ago(hours=20))
    made.log("build", at, BUILT, invocation=results["metadata"]["invocation_id"])
    return made


def test_a_crash_fails_what_it_selected_until_that_is_built(project, shop):
    assert "dbt crashes" not in shop.gaps()
    shop.log("build -s orders+ --vars {key: hunter2}", at := ago(hours=4), error=BAD_REF)
    shop.log("compile", ago(hours=3))

    assert shop.trouble() == CRASHED
    assert shop.trouble("table:main.stores") == []
    answer = project.investigate("shop")
    assert f"{at:%H:%M}" in answer["causes"][0]["summary"]
    assert "odrers" in answer["causes"][0]["summary"]
    assert answer["causes"][0]["command"] == "dbt build --select orders+"
    assert "hunter2" not in repr(project.app.store.dbt_runs.since("shop", 0))

    shutil.rmtree(project.folder / "logs")
    project.restart()
    assert shop.trouble() == CRASHED
    shop.write(EVERYTHING)
    assert shop.trouble() == []


def test_the_watcher_hears_of_a_crash(project, inbox):
    project.settings |= {"watch": {}, "incidents": {"open_after": 1}}
    shop = Artifacts(project).watch()
    sweep(project)
    shop.log("build", ago(), error=BAD_REF)
    nudged = []
    project.app.dbt_runs.poll(nudged.extend)
    assert (nudged, project.status("shop")["lapse"]) == (["shop"], "dbt_failed")
    project.investigate("shop")
    assert [each["cause"] for each in incidents(project)] == ["transform_failed"]


@pytest.mark.parametrize(
    "line", ["compile", "ls", "docs generate", "build --target dev", "run --empty", "run -s not_yet_parsed"]
)
def test_a_crash_of_a_run_that_was_not_to_build_production_is_no_fault(shop, line):
    shop.log(line, ago(hours=1), error=BAD_REF)
    assert shop.trouble() == []


def test_the_default_target_may_be_named(shop):
    shop.log("build -t prod", ago(hours=1), error=BAD_REF)
    assert shop.trouble() == CRASHED


def test_where_production_is_not_the_default_target_a_plain_run_is_a_developers(project):
    shop = Artifacts(project).watch(ago(days=10))
    shop.write(EVERYTHING, ago(hours=5), target="prod")
    shop.log("build", ago(hours=4), {"orders": "ERROR"}, target="dev")
    shop.log("build", ago(hours=3), error=BAD_REF)
    assert shop.trouble() == []
    shop.log("build --target prod", ago(hours=2), error=BAD_REF)
    assert shop.trouble() == CRASHED


def test_a_developers_log_beside_productions_artifacts_is_ignored_and_is_a_gap(project):
    shop = Artifacts(project).watch(ago(days=10))
    shop.log("build", ago(hours=4), BUILT, target="dev")
    shop.log("build", ago(hours=3), error=BAD_REF)
    assert shop.trouble() == []
    assert "dbt crashes" in shop.gaps()


def test_a_log_that_has_moved_is_read_where_the_results_say(project, shop):
    moved = shutil.copytree(project.folder / "logs", project.folder / "old")
    shop.log("build", ago(hours=1), error=BAD_REF)
    (project.folder / "logs").rename(project.folder / "new")
    moved.rename(project.folder / "logs")
    shop.write(EVERYTHING, ago(hours=2), log_path=str(project.folder / "new"))
    assert shop.trouble() == CRASHED


def test_an_old_crash_is_not_dated_by_a_later_command(project):
    shop = Artifacts(project).watch(ago(days=10))
    shop.log("build", ago(days=5, hours=1), error=BAD_REF)
    results = shop.write(EVERYTHING, at := ago(days=5))
    shop.log("build", at, invocation=results["metadata"]["invocation_id"])
    shop.log("ls", ago(minutes=5))
    assert shop.trouble() == []


@pytest.mark.parametrize(("hours", "trouble"), [(20, [("transform_failed", "stores")]), (40, [])])
def test_a_first_look_passes_over_an_old_crash_once_dbt_has_worked_since(project, hours, trouble):
    shop = Artifacts(project).watch(ago(days=10))
    shop.log("build", ago(hours=hours), error=BAD_REF)
    for at in ago(hours=hours - 19), ago(minutes=30):
        shop.log("build --exclude stores", at, {name: "OK" for name in BUILT if name != "stores"})
    assert shop.trouble() == trouble


def test_a_run_under_way_is_no_fault_until_it_has_been_silent_for_hours(project, shop):
    shop.log("build", ago(minutes=90), {"stg": "OK"}, ends=False)
    shop.log("ls", ago(minutes=80), error=BAD_REF)
    assert shop.trouble() == []
    project.shift = timedelta(hours=1)
    assert project.investigate("shop").decision["reviewKind"] == "cannot_tell"
    assert shop.trouble("table:main.stg") == []
    shop.write(EVERYTHING)
    assert shop.trouble() == []


def test_results_that_were_overwritten_unread_are_taken_from_the_log(shop):
    shop.log("build", ago(hours=3), {"orders": "ERROR", "stores": "OK"})
    shop.log("docs generate", ago(hours=2))
    assert shop.trouble() == [("transform_failed", "mart_orders")]
    shop.log("build", ago(minutes=60), BUILT, target="dev")
    assert shop.trouble() == [("transform_failed", "mart_orders")]
    shop.log("build", ago(minutes=30), BUILT)
    assert shop.trouble() == []


@pytest.mark.parametrize("keeps_sql", [True, False])
def test_a_logged_build_is_never_dated_later_than_it_ran(project, keeps_sql):
    shop = Artifacts(project).watch(ago(days=10))
    shop.log("build", ago(days=4), BUILT)
    shop.fill("raw_orders", ago(days=3), column="loaded_at")
    shop.log("ls", ago(minutes=5))
    if not keeps_sql:
        shutil.rmtree(shop.folder / "run")
    assert shop.trouble("table:main.mart_orders") == [("transform_late", "mart_orders")]


def test_a_missing_or_foreign_log_is_a_gap(project):
    shop = Artifacts(project).watch(ago(days=1) + timedelta(hours=1))
    assert "dbt crashes" in shop.gaps()
    (project.folder / "logs").mkdir()
    (project.folder / "logs" / "dbt.log").write_bytes(b'\xff\x00{"data": [\n{"data": 1, "info": {"ts": 3}}\n')
    assert shop.trouble() == []
    assert "dbt crashes" in shop.gaps()


def as_text(second, invocation, message):
    clock = f"03:00:{second:09.6f}"
    if message is None:
        return f"{'=' * 30} {clock} | {invocation} {'=' * 30}"
    return f"{clock} [debug] [MainThread]: {message}"


def as_json(second, invocation, message):
    name = "MainReportVersion" if message is None else "Other"
    info = {"ts": f"2026-07-01T03:00:{second:09.6f}Z", "invocation_id": invocation, "thread": "MainThread"}
    return json.dumps({"data": {}, "info": info | {"name": name, "msg": message or ""}})


def read(folder, lines, written=as_text):
    """The lines are spread over three files, as dbt rotates them."""
    texts = [written(*line) + "\n" for line in lines]
    for name, part in ("dbt.log.2", texts[:1]), ("dbt.log.1", texts[1:3]), ("dbt.log", texts[3:]):
        (folder / name).write_text("".join(part))
    return {run.id: run for run in read_log(folder / "dbt.log")}


def typed(line):
    return f"running dbt with arguments {{'invocation_command': 'dbt {line}'}}"


@pytest.mark.parametrize("written", [as_text, as_json])
@pytest.mark.parametrize("order", [("prod", "dev"), ("dev", "prod")])
def test_runs_that_overlap_keep_their_own_targets_and_ends(tmp_path, written, order):
    began = dict(zip(order, (1.2, 1.6), strict=True))
    given = {"prod": "", "dev": "dev"}
    lines = [(began[name], f"run-of-{name}", None) for name in order]
    for second, message in (
        (2, lambda name: typed(f"build -t {name}" if given[name] else "build")),
        (3, lambda name: f"checksum: 1, vars: {{}}, profile: , target: {given[name]}, version: 1.11"),
        (4, lambda name: f"Concurrency: 2 threads (target='{name}')"),
    ):
        lines += [(second, f"run-of-{name}", message(name)) for name in order]
    lines += [
        (
            10,
            "run-of-prod",
            f"Command `dbt build` succeeded at 03:00:10 after {10.2 - began['prod']} seconds",
        ),
        (20, "run-of-dev", "Encountered an error:\nKeyboardInterrupt"),
        (20, "run-of-dev", f"Command `dbt build` failed at 03:00:20 after {20.2 - began['dev']} seconds"),
    ]
    prod, dev = map(read(tmp_path, lines, written).get, ("run-of-prod", "run-of-dev"))
    assert (prod.given_target, prod.target, prod.has_ended, prod.error) == ("", "prod", True, None)
    assert (dev.given_target, dev.target, dev.error.strip()) == ("dev", "dev", "KeyboardInterrupt")


def test_a_check_of_source_freshness_does_not_keep_a_killed_run_alive(tmp_path):
    lines = [
        (1, "killed-run", each) for each in (None, typed("build"), "Concurrency: 2 threads (target='a')")
    ]
    said = typed("source freshness"), "Began running node source.shop.raw.orders", "1 of 1 PASS freshness of"
    lines += [(50, "later-run", each) for each in (None, *said)]
    killed = read(tmp_path, lines)["killed-run"]
    assert (killed.heard_at, killed.nodes) == (killed.started_at, {})
