"""Against a real Dagster. The tests share one server, and the last ones stop parts of it."""

from datetime import timedelta

import pytest
import requests

from tests.support import recovery
from tests.support.databases import ago
from tests.support.orchestrators import Dagster
from tests.support.programs import rescue
from tests.support.watching import sweep

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dagster")]

DAY = {"max_sync_age": "1d"}
ORDERS, TOTALS = {"path": ["orders"]}, {"path": ["totals"]}


@pytest.fixture(scope="module")
def webserver(tmp_path_factory):
    with Dagster(tmp_path_factory.mktemp("dagster")) as made:
        made.begin()
        yield made


@pytest.fixture(scope="module")
def with_daemon(webserver):
    webserver.start_daemon()
    return webserver


@pytest.fixture
def dagster(with_daemon, project):
    project.settings["connectors"] = {"dagster": with_daemon.settings}
    return with_daemon


def told(result):
    assert result.verdict == "Needs review"
    return [cause for cause, _ in result.causes], result["causes"][0]["summary"]


def test_with_no_daemon_a_running_schedule_starts_nothing(webserver, ask, project):
    project.settings["connectors"] = {"dagster": webserver.settings}
    causes, summary = told(ask("nightly"))
    assert causes == ["scheduler_down"]
    assert "has sent no heartbeat" in summary


def test_a_failed_step_is_named_and_an_approved_run_is_sent_once_and_verified(dagster, ask, project):
    assert dagster.run("nightly", "load_fails") == "FAILURE"
    project.settings["connectors"]["dagster"]["actions"] = ["sync"]
    plan = ask("nightly")
    causes, summary = told(plan)
    assert causes == ["sync_failed"]
    assert "in step load." in summary
    assert "ValueError" in summary
    assert "planted" not in str(plan)
    assert (
        plan["recoveryPlan"]["links"][0]["url"] == f"{dagster.url}/runs/{dagster.runs('nightly')[0]['runId']}"
    )

    approval = recovery.decide(project, plan)
    assert recovery.step(project, approval)["state"] == "verifying"
    dagster.outcome("nightly")
    assert recovery.step(project, approval, seconds=20)["state"] == "recovered"
    assert [run["status"] for run in dagster.runs("nightly")] == ["SUCCESS", "FAILURE"]
    assert dagster.runs("nightly")[0]["stepKeysToExecute"] == ["load"]
    assert ask("shop.nightly").verdict == "Healthy"


def test_a_missed_run_gets_the_configuration_that_its_schedule_gives(dagster, ask, project):
    project.settings["connectors"]["dagster"]["actions"] = ["sync"]
    approval = recovery.decide(project, ask("configured", **DAY))
    assert recovery.step(project, approval)["state"] == "verifying"
    assert dagster.outcome("configured") == "SUCCESS"
    assert dagster.runs("configured")[0]["runConfig"] == {"ops": {"report": {"config": {"day": "02-29"}}}}


def test_a_run_of_some_steps_mends_a_failure_only_if_it_does_what_was_left(dagster, ask):
    assert dagster.run("two_steps", "copy_fails") == "FAILURE"
    assert dagster.run("two_steps", steps=["extract"]) == "SUCCESS"
    assert "in step nested.copy" in told(ask("two_steps", **DAY))[1]
    assert dagster.run("two_steps", steps=["nested.copy"]) == "SUCCESS"
    assert ask("two_steps", **DAY).verdict == "Healthy"


def test_a_run_counts_only_for_its_own_partition(dagster, ask):
    assert dagster.run("days", partition="2020-06-01") == "SUCCESS"
    assert "only up to 2020-06-02" in told(ask("days", **DAY))[1]
    yesterday = f"{ago(days=1):%Y-%m-%d}"
    assert dagster.run("days", "day_fails", partition=yesterday) == "FAILURE"
    assert dagster.run("days", partition="2020-06-02") == "SUCCESS"
    assert told(ask("days", **DAY))[0] == ["sync_failed"]
    assert dagster.run("days", partition=yesterday) == "SUCCESS"
    assert dagster.run("days", "day_fails", partition="2020-06-03") == "FAILURE"
    result = ask("days", **DAY)
    assert result.verdict == "Healthy", result.decision
    assert {"earlier periods", "code changes"} <= {gap["what"] for gap in result["coverage"]["gaps"]}


def test_an_asset_that_fails_its_freshness_policy_needs_review(dagster, ask):
    assert dagster.run("perishes") == "SUCCESS"
    asked = '{ assetNodes(assetKeys: [{path: ["perishable"]}]) { freshnessStatusInfo { freshnessStatus } } }'
    dagster.until(lambda: dagster.ask(asked)[0]["freshnessStatusInfo"]["freshnessStatus"] == "DEGRADED")
    causes, summary = told(ask("perishes", **DAY))
    assert causes == ["transform_late"]
    assert "perishable is older than its freshness policy allows" in summary


def test_a_run_of_some_assets_is_not_a_run_of_the_job(dagster, ask):
    assert dagster.run("marts", assetSelection=[TOTALS]) == "SUCCESS"
    check = {"assetKey": ORDERS, "name": "has_rows"}
    assert dagster.run("marts", assetSelection=[], assetCheckSelection=[check]) == "SUCCESS"
    causes, summary = told(ask("marts", **DAY))
    assert causes == ["never_triggered"]
    assert "only part of it" in summary


def test_a_failed_check_stays_failed_until_it_passes(dagster, ask):
    assert dagster.run("marts", "check_fails") == "SUCCESS"
    causes, summary = told(ask("marts", **DAY))
    assert causes == ["test_failed"]
    assert "orders:has_rows failed" in summary
    assert dagster.run("marts", assetSelection=[ORDERS], assetCheckSelection=[]) == "SUCCESS"
    assert told(ask("marts", **DAY))[0] == ["test_failed"]


def test_a_retry_from_the_failure_finishes_the_run(dagster, ask):
    assert dagster.run("marts", "totals_fail") == "FAILURE"
    assert told(ask("marts", **DAY))[0] == ["sync_failed"]
    retry = "mutation ($id: String!) { launchRunReexecution(reexecutionParams: {parentRunId: $id, strategy: FROM_FAILURE}) { __typename } }"
    dagster.ask(retry, id=dagster.runs("marts")[0]["runId"])
    assert dagster.outcome("marts") == "SUCCESS"
    assert ask("marts", **DAY).verdict == "Healthy"


def test_an_asset_is_only_as_good_as_its_latest_attempt(dagster, ask):
    assert dagster.run("marts", assetSelection=[ORDERS, TOTALS]) == "SUCCESS"
    assert ask("marts", **DAY).verdict == "Healthy"
    assert dagster.run("marts", assetSelection=[ORDERS], assetCheckSelection=[]) == "SUCCESS"
    assert told(ask("marts", **DAY))[0] == ["not_checked"]

    assert dagster.run("marts", "totals_fail", assetSelection=[TOTALS]) == "FAILURE"
    causes, summary = told(ask("marts", **DAY))
    assert causes[0] == "sync_failed"
    assert "totals was not built" in summary
    requests.post(f"{dagster.url}/report_asset_materialization/totals", timeout=60).raise_for_status()
    assert "totals was last reported by hand" in told(ask("marts", **DAY))[1]


def test_an_optional_output_that_never_came_is_missing(dagster, ask):
    assert dagster.run("sometimes") == "SUCCESS"
    causes, summary = told(ask("sometimes", **DAY))
    assert causes == ["sync_failed"]
    assert "optional was not produced" in summary
    assert ask("sometimes", accept_warnings=["optional"], **DAY).verdict == "Healthy"


@pytest.mark.parametrize(
    ("job", "cause", "said"),
    [
        ("stopped", "paused", "has stopped the schedule stopped_schedule"),
        ("tick_raises", "never_triggered", "KeyError: [hidden]"),
        ("tick_skips", "never_triggered", "No new file"),
    ],
)
def test_a_schedule_or_sensor_that_starts_nothing_says_why(dagster, ask, job, cause, said):
    result = dagster.until(lambda: said in (found := ask(job, **DAY)).decision["decisionSummary"] and found)
    assert told(result)[0] == [cause]


def test_a_misspelt_job_is_not_observed_and_a_partitioned_one_is_offered_no_run(dagster, ask):
    assert "Did you mean nightly?" in told(ask("nightlie"))[1]
    offered = {
        job: [step["action"] for step in ask(job, **DAY)["recoveryPlan"]["steps"]]
        for job in ("regions", "tick_skips")
    }
    assert ("sync" in offered["regions"], "sync" in offered["tick_skips"]) == (False, True)


def test_init_lists_the_jobs(dagster, tmp_path):
    done = rescue("init", "--from", "dagster", "--base-url", dagster.url, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    written = (tmp_path / "rescue.yml").read_text()
    assert (
        "\n    connection: nightly  # schedule: cron 0 3 29 2 * (UTC) and cron 0 9 29 2 * (UTC)\n\n"
        in written
    )
    assert "stopped: left out" in done.stdout
    assert "\n  leap_day:\n" in written  # a schedule with a target, and no job of its own
    assert "__ASSET_JOB" not in written


def test_a_sweep_agrees_with_asking_about_each_job(dagster, project):
    jobs = ("nightly", "marts", "sometimes", "stopped", "absent")
    project.settings |= {"watch": True, "deadline": "2m"}
    project.settings["pipelines"] = {job: {"connector": "dagster", "connection": job, **DAY} for job in jobs}
    sweep(project)
    swept = {job: project.status(job)["status"] for job in jobs}
    assert swept == {job: project.investigate(job).verdict for job in jobs}
    assert swept["stopped"] == swept["absent"] == "Needs review"


def test_a_killed_daemon_shows_while_dagster_still_calls_it_healthy(dagster, ask, project):
    dagster.kill("daemon")
    project.shift = timedelta(minutes=4)
    causes, summary = told(ask("nightly"))
    assert causes == ["scheduler_down"]
    assert "last heartbeat of its scheduler" in summary


def test_a_location_that_does_not_load_takes_its_jobs_with_it(dagster, ask):
    (dagster.code / "shop.py").write_text("import no_such_module\n")
    dagster.reload()
    result = ask("nightly")
    assert set(told(result)[0]) == {"scheduler_down"}
    [cause] = [each for each in result["causes"] if each["remedy"] == "mend_code"]
    assert "No module named 'no_such_module'" in cause["summary"]
