"""Airflow's variants, against the fake. The right answers are model-labelled."""

import json
from datetime import timedelta

import pytest

from rescue_app.config import ConfigError, load_settings
from tests.support import recovery
from tests.support.airflow import PASSWORD, FakeAirflow
from tests.support.databases import ago
from tests.support.programs import rescue
from tests.support.servers import answer, hang_up
from tests.support.watching import incidents, sweep

SUCCESS = {"new_state": "success"}
EMPTY = {"state": "success", "duration": 0.0}  # as Airflow records an EmptyOperator
SENSOR = {"state": "skipped", "operator": "FileSensor"}
DAY = 24 * 60


@pytest.fixture
def airflow(project):
    with FakeAirflow() as fake:
        yield fake.attach(project)


def history(airflow, *minutes_ago, **changes):
    airflow.runs.clear()
    airflow.tasks.clear()
    return [airflow.run(minutes, **changes) for minutes in minutes_ago]


def stuck_with_one_queued_behind(airflow):
    history(airflow, 250, 310)
    airflow.run(190, "running", {"load": "scheduled"})
    airflow.run(130, "queued")


def deferred(airflow):
    airflow.run(2, "running", {"wait": "deferred"})


def ended(airflow):
    history(airflow, 200)
    airflow.dag(due_in=None)


def failing_for_long(airflow):
    history(airflow, 2000)
    for hour in range(30):
        airflow.run(10 + 60 * hour, "failed")


def backfill_after_a_failure(airflow):
    airflow.run(5, "failed")
    airflow.run(2, run_type="backfill")


def import_error_we_may_not_read(airflow):
    airflow.dag(has_import_errors=True, is_stale=True)
    airflow.faults["/importErrors"] = answer(403, {"detail": "Forbidden"})


def by_hand(airflow, minutes_ago, *, dated, state="success"):
    date = None if dated is None else ago(minutes=dated).isoformat()
    return airflow.run(
        minutes_ago, state, run_type="manual", dag_run_id=f"manual{minutes_ago}", logical_date=date
    )


def ran_at(run, began, ended):
    run |= {"start_date": ago(minutes=began).isoformat(), "end_date": ago(minutes=ended).isoformat()}


def many_old_dates(airflow, after):
    history(airflow, 50, state=after)
    for number in range(40):
        by_hand(airflow, 45 - number, dated=(100 - number) * DAY)


def a_cleared_run_fails_again(airflow):
    history(airflow, *range(10, 4000, 60))
    ran_at(airflow.run(5000, "failed"), 5, 3)


def same_day_by_hand(airflow):
    airflow.dag(timetable_summary="0 3 * * *")
    midnight = ago(minutes=6).replace(hour=0, minute=0, second=0, microsecond=0)
    airflow.run(6, "failed")
    by_hand(airflow, 3, dated=0)["logical_date"] = midnight.isoformat()


def skipped_since_failing(airflow, *between):
    history(airflow)
    airflow.run(130, "failed")
    for state in between:
        airflow.run(70, tasks={"gate": "success", "load": state})
    airflow.run(10, tasks={"gate": "success", "load": "skipped"})


def a_watcher_failed_with_the_run(airflow):
    airflow.trigger_rules["watcher"] = "one_failed"
    airflow.run(8, "failed", {"load": "failed", "watcher": "failed"})
    airflow.run(5, tasks={"load": "success", "watcher": "skipped"})


def weekly_and_mended_at_the_second_try(airflow):
    airflow.dag(timetable_summary="7 days, 0:00:00", due_in=4 * DAY)
    history(airflow, 10 * DAY)
    airflow.run(3 * DAY, "failed")
    by_hand(airflow, DAY, dated=None, state="failed")
    by_hand(airflow, 3, dated=3 * DAY)


def asset_triggered(airflow):
    airflow.dag(due_in=None, timetable_summary="Asset", timetable_periodic=False)
    history(airflow, 10, 12, 200, run_type="asset_triggered", logical_date=None, took=5)
    airflow.run(100, "failed", run_type="asset_triggered", logical_date=None)


def monthly(airflow):
    airflow.dag(timetable_summary="0 3 1 * *", due_in=10 * DAY)
    ran_at(history(airflow, 20 * DAY, 50 * DAY)[0], 20, 10)


def reprocessed(airflow, state):
    """A backfill takes over the run that it repeats."""
    history(airflow, 70)
    airflow.run(10, state, run_type="backfill", logical_date=ago(minutes=10).isoformat())


TROUBLE = {
    "an old date after a failure": (lambda a: (a.run(6, "failed"), by_hand(a, 3, dated=30 * DAY)), "sync_failed", "in task load"),
    "many old dates after a failure": (lambda a: many_old_dates(a, "failed"), "sync_failed", "in task load"),
    "an old date while late": (lambda a: (history(a, 130), a.dag(due_in=-70), by_hand(a, 3, dated=DAY)), "never_triggered", "an earlier one does not count"),
    "only an old date": (lambda a: (history(a), by_hand(a, 3, dated=30 * DAY)), "never_triggered", "brought the data only up to"),
    "an old run cleared": (lambda a: ran_at(*history(a, 3 * DAY), 5, 3), "never_triggered", "brought the data only up to"),
    "fails after a later success": (lambda a: ran_at(a.run(70, "failed"), 12, 3), "sync_failed", "no later run has made up for it"),
    "a cleared run fails again": (a_cleared_run_fails_again, "sync_failed", "scheduled__5000+00:00 failed in task load"),
    "the newest date reprocessed": (lambda a: reprocessed(a, "failed"), "sync_failed", "in task load"),
    "skipped since it failed": (lambda a: skipped_since_failing(a, "skipped"), "sync_failed", "each run since has skipped it"),
    "cleared, and not yet mended": (lambda a: a.log("failed", a.run(8, "running", queued_at=ago(minutes=2).isoformat()), {}, "load", minutes_ago=6), "sync_failed", "its retry has not finished"),
    "no tasks, slowly": (lambda a: a.run(5, tasks={}), "sync_failed", "none of its tasks"),
    "only a placeholder": (lambda a: a.run(5, tasks={"begin": EMPTY, "load": "skipped"}), "sync_failed", "none of its tasks"),
    "a sensor that was skipped too": (lambda a: a.run(5, tasks={"check": "skipped", "wait": SENSOR | {"duration": 0.0}}), "sync_failed", "none of its tasks"),
    "marks on several tasks": (lambda a: a.run(5, tasks={"a": "success", "b": EMPTY | {"try_number": 0}, "c": EMPTY | {"try_number": 0}}), "sync_failed", "marked task b and task c"),
    "marked after its worker died": (lambda a: a.log("heartbeat timeout", a.runs[0], {}, "load"), "sync_failed", "marked task load"),
    "database": (lambda a: a.health["metadatabase"].update(status="unhealthy"), "scheduler_down", "its own database"),
    "database, so no DAG": (lambda a: (a.health["metadatabase"].update(status="unhealthy"), a.faults.update({"/dags/nightly": answer(500)})), "cannot_observe", "its own database"),
    "no processor": (lambda a: a.health["dag_processor"].update(status=None), "scheduler_down", "sent no heartbeat"),
    "odd health": (lambda a: a.health["scheduler"].update(status="degraded"), "cannot_observe", "'degraded'"),
    "triggerer": (deferred, "scheduler_down", "triggerer"),
    "import error": (import_error_we_may_not_read, "scheduler_down", "nightly.py"),
    "missed": (lambda a: (history(a, 130), a.dag(due_in=-70)), "never_triggered", "One was due at"),
    "past its end": (ended, "never_triggered", "No run has succeeded since"),
    "no runs": (lambda a: (history(a), a.dag(due_in=-70)), "never_triggered", "No run has succeeded yet"),
    "queued": (lambda a: (history(a, 130), a.run(70, "queued")), "sync_queued", "A run was queued"),
    "stuck": (stuck_with_one_queued_behind, "hung_sync", "not got past task load"),
    "stuck and overtaken": (lambda a: (a.run(70), a.run(130, "running")), "hung_sync", "running for 2 hours"),
    "long failing": (failing_for_long, "sync_failed", "At least 10 runs have failed"),
    "backfill": (backfill_after_a_failure, "sync_failed", "in task load"),
    "no tasks": (lambda a: a.run(5, tasks={}, took=0), "sync_failed", "none of its tasks"),
    "odd state": (lambda a: a.run(5, "melting"), "cannot_observe", "known to be good"),
    "asset events": (lambda a: (history(a, 400), a.dag(due_in=None, timetable_summary="Asset", timetable_periodic=False)), "never_triggered", "on asset events"),
    "unlogged mark": (lambda a: a.log("failed", a.runs[0], {}, "load"), "sync_failed", "marked task load"),
    "audit log": (lambda a: a.faults.update({"/eventLogs": answer(403)}), "cannot_observe", "audit_log: false"),
    "group mark": (lambda a: a.log("patch_task_group_instances", a.run(5, tasks={"g.load": "success"}), SUCCESS | {"group_id": "g"}), "sync_failed", "marked task g"),
}  # fmt: skip


@pytest.mark.parametrize("case", TROUBLE)
def test_trouble_has_one_cause(project, airflow, case):
    arrange, cause, said = TROUBLE[case]
    arrange(airflow)
    result = project.investigate()
    assert (result.verdict, [each for each, _ in result.causes]) == ("Needs review", [cause])
    assert said in result["causes"][0]["summary"]
    assert "planted" not in json.dumps(result)


def usually_long(airflow):
    history(airflow, 400, 600, took=150)
    airflow.run(170, "running")
    airflow.run(110, "queued")


def behind_years_of_backfills(airflow):
    for day in range(1, 3000):
        airflow.run(day * 1440, tasks={}, run_type="backfill")


CALM = {
    "an old date beside an on-time run": lambda a: by_hand(a, 3, dated=30 * DAY),
    "an old date that fails": lambda a: by_hand(a, 3, dated=30 * DAY, state="failed"),
    "many old dates": lambda a: many_old_dates(a, "success"),
    "mended by hand": lambda a: (a.run(6, "failed"), by_hand(a, 3, dated=3)),
    "mended by hand, with no date": lambda a: (a.run(6, "failed"), by_hand(a, 3, dated=None)),
    "mended by hand, for that day": same_day_by_hand,
    "replaced by hand, then ended": lambda a: (a.run(8, "failed", took=2.5), by_hand(a, 6, dated=6)),
    "mended by a backfill": lambda a: reprocessed(a, "success"),
    "an old backfill fails": lambda a: (
        ran_at(a.run(40, "failed", run_type="backfill", logical_date=ago(minutes=40).isoformat()), 5, 3)
        or a.run(70)
    ),
    "skipped since it was mended": lambda a: skipped_since_failing(a, "success"),
    "an old failure being repeated": lambda a: a.log(
        "failed", a.run(70, "running", queued_at=ago(minutes=2).isoformat()), {}, "load", minutes_ago=65
    ),
    "a watcher task that good runs skip": a_watcher_failed_with_the_run,
    "a sensor that found nothing": lambda a: a.run(
        5, tasks={"begin": EMPTY, "wait": SENSOR, "load": "skipped"}
    ),
    "weekly, and mended at the second try": weekly_and_mended_at_the_second_try,
    "overlapping runs on asset events": asset_triggered,
    "monthly, and cleared weeks later": monthly,
    "only placeholders": lambda a: a.run(5, tasks={"begin": EMPTY, "end": EMPTY}),
    "a branch not taken": lambda a: a.run(5, tasks={"load": "success", "other": "skipped"}),
    "just due": lambda a: a.dag(due_in=-30),
    "in progress": lambda a: a.run(2, "running"),
    "usually long": usually_long,
    "queued for next year": lambda a: a.run(-500_000, "queued"),
    "mended since": lambda a: a.run(70, "failed"),
    "a failed backfill": lambda a: a.run(5, "failed", run_type="backfill"),
    "years of backfills": behind_years_of_backfills,
    "a holiday": lambda a: (history(a, 4000), a.dag(timetable_summary="0 3 * * *", due_in=600)),
    "a timetable of its own": lambda a: a.dag(timetable_summary="Working days"),
    "marked, then run again": lambda a: a.log(
        "patch_task_instance", a.runs[0], SUCCESS, "load", minutes_ago=20
    ),
    "failed, then retried": lambda a: a.log("failed", a.runs[0], {}, "load", minutes_ago=20),
    "an older run marked": lambda a: a.log("patch_dag_run", a.run(70), {"state": "success"}),
}


@pytest.mark.parametrize("case", CALM)
def test_what_only_looks_odd_is_healthy(project, airflow, case):
    CALM[case](airflow)
    result = project.investigate()
    assert result.verdict == "Healthy", result.decision


def test_a_new_dag_needs_review_and_pages_nobody_until_its_first_run_is_late(project, airflow):
    history(airflow)
    airflow.dag(due_in=3 * 24 * 60)
    project.settings |= {
        "watch": True,
        "pipelines": {"orders": {"connector": "airflow", "connection": "nightly"}},
    }
    for days in 0, 1, 1:
        sweep(project, days=days)
    result = project.investigate()
    assert (result.verdict, result.check("sync_age")["status"]) == ("Needs review", "UNKNOWN")
    assert result["causes"][0]["title"] == "The DAG has yet to finish its first run"

    project.shift = timedelta(days=3, minutes=5)
    airflow.run(-3 * 24 * 60, "running")
    assert [project.investigate().causes for _ in range(2)] == [[("initial_sync", "confirmed")]] * 2
    assert incidents(project) == []
    for _ in range(2):
        sweep(project, hours=1)
    assert [each["cause"] for each in incidents(project)] == ["hung_sync"]


def test_it_speaks_of_dags_and_runs(project, airflow):
    airflow.run(5, "failed")
    result = project.investigate()
    assert result["causes"][0]["title"] == "The last run failed"
    assert "The DAG is paused" in [each["title"] for each in result["ruledOut"]]
    assert result["timeline"][0]["step"] == "Check Airflow DAG"
    [step] = [each for each in result["recoveryPlan"]["steps"] if each["action"]]
    assert (step["text"], step["risk"]) == ("Retry the failed part, or start the missed run.", "medium")
    link = f"{airflow.url}/dags/nightly/runs/scheduled__5%2B00%3A00"
    assert f'href="{link}"' in project.client.get(f"/investigations/{result['id']}").text


def test_a_dead_scheduler_does_not_hide_a_file_that_is_broken_too(project, airflow):
    airflow.dag(has_import_errors=True, is_stale=True)
    airflow.health["scheduler"]["status"] = "unhealthy"
    titles = [cause["title"] for cause in project.investigate()["causes"]]
    assert titles == ["The scheduler cannot start runs", "The DAG's code does not load"]


def test_a_run_that_alone_outlasts_the_limit_is_not_catching_up(project, airflow):
    project.pipeline["max_sync_age"] = "15m"
    history(airflow, 40)
    airflow.run(20, "running")
    assert project.investigate().causes == [("hung_sync", "likely")]


def test_a_stale_table_behind_a_hollow_success_blames_nothing_else(project, airflow):
    airflow.run(5, tasks={"load": "failed", "done": "success"})
    project.database.table("orders", ago(days=1))
    assert project.investigate().causes == [("sync_failed", "confirmed")]


def test_a_task_that_may_fail_can_be_accepted(project, airflow):
    airflow.run(5, tasks={"load": "success", "notify": "failed"})
    project.pipeline["accept_warnings"] = ["notify"]
    result = project.investigate()
    assert (result.verdict, result.check("accepted_tasks")["status"]) == ("Healthy", "FAIL")


def test_without_the_audit_log_the_gap_is_listed(project, airflow):
    project.settings["connectors"]["airflow"]["audit_log"] = False
    result = project.investigate()
    assert (result.verdict, airflow.seen("/eventLogs")) == ("Healthy", [])
    assert "marks by hand" in [gap["what"] for gap in result["coverage"]["gaps"]]


def test_runs_in_another_order_are_refused(project, airflow):
    oldest_first = [airflow.run(70), airflow.run(5, "failed")]
    airflow.faults["/dagRuns/list"] = answer(200, {"dag_runs": oldest_first, "total_entries": 2})
    assert "newest first" in project.investigate().connector["fallbackReason"]


def test_one_login_serves_until_airflow_forgets_its_token(project, airflow):
    assert [project.investigate().verdict for _ in range(2)] == ["Healthy"] * 2
    airflow.tokens.clear()
    assert (project.investigate().verdict, airflow.issued) == ("Healthy", 2)


@pytest.mark.parametrize(
    ("path", "said"), [("/api/v1/version", "Airflow 2.11.0"), ("/health", "looks like Airflow 2")]
)
def test_airflow_2_is_refused_by_name(project, airflow, path, said):
    body = {"version": "2.11.0"} | airflow.health
    airflow.fault = lambda http: (
        http.reply(200, body) if http.path == path else http.reply(404, b"<h1>404</h1>")
    )
    result = project.investigate()
    assert result.causes == [("cannot_observe", "confirmed")]
    assert said in result.connector["fallbackReason"]
    assert airflow.seen("/auth/token") == []


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"base_url": "http://127.0.0.1:9/api/v1"}, "Airflow 2"),
        ({"token": "abc"}, "either token, or username and password"),
        ({"password": None}, "either token, or username and password"),
        ({"token": "Bearer abc", "username": None, "password": None}, "the token alone"),
    ],
    ids=["v1", "both", "half", "prefixed"],
)
def test_bad_settings_say_what_is_wrong(project, airflow, changes, said):
    given = airflow.settings | changes
    project.settings["connectors"]["airflow"] = {key: value for key, value in given.items() if value}
    with pytest.raises(ConfigError, match=said):
        load_settings(project.write())


def test_a_sweep_of_many_dags_takes_few_calls_and_a_busy_one_hides_none(project, airflow):
    names = [f"dag{number}" for number in range(120)]
    for name in names:
        airflow.dag(name)
        airflow.run(30, "failed" if name == "dag7" else "success", dag=name)
    for tenth in range(1, 290):
        airflow.run(tenth / 10, took=0.09)
    airflow.dag("dag9", has_import_errors=True, is_stale=True)
    project.settings["pipelines"] = {
        name: {"connector": "airflow", "connection": name} for name in (*names, "nightly")
    }
    project.settings["watch"] = True
    sweep(project)
    statuses = project.client.get("/api/pipelines").json["pipelines"]
    assert {each["id"] for each in statuses if each["status"] != "Healthy"} == {"dag7", "dag9"}
    assert len(airflow.requests) <= 16


def test_a_run_whose_answer_is_lost_is_not_sent_again(project, airflow):
    project.settings["connectors"]["airflow"]["actions"] = ["sync"]
    airflow.run(5, "failed")
    airflow.faults["/clearTaskInstances"] = hang_up
    approval = recovery.decide(project, project.investigate())
    assert "Outcome unknown" in recovery.step(project, approval)["note"]
    project.shift = timedelta(minutes=11)
    assert recovery.step(project, approval)["state"] == "failed"
    assert len(airflow.seen("/clearTaskInstances")) == 1


@pytest.mark.parametrize("audit_log", [True, False])
def test_an_approved_run_retries_only_what_failed(project, airflow, audit_log):
    project.settings["connectors"]["airflow"] |= {"actions": ["sync"], "audit_log": audit_log}
    run = airflow.run(5, "failed", {"publish": "success", "load": "failed", "tidy": "upstream_failed"})
    airflow.log("failed", run, {}, "load", minutes_ago=4)
    approval = recovery.decide(project, project.investigate())
    assert "retry 2 tasks" in recovery.step(project, approval)["note"]
    assert recovery.step(project, approval, seconds=20)["state"] == "verifying"
    [asked] = (json.loads(each.body) for each in airflow.seen("/clearTaskInstances"))
    assert (asked["dag_run_id"], asked["task_ids"]) == (run["dag_run_id"], ["load", "tidy"])
    assert airflow.seen("/dagRuns") == []


def raised(kind, text, event="Task failed with exception"):
    return {"event": event, "error_detail": [{"exc_type": kind, "exc_value": text, "frames": []}]}


@pytest.mark.parametrize("state", ["failed", "success"])
def test_a_failed_task_shows_its_error_without_values_and_its_log_is_read_once(project, airflow, state):
    airflow.run(5, state, {"load": "failed", "done": "success"})
    error = raised(
        "ValueError", f'invalid input syntax for type integer: "planted cell", password={PASSWORD}'
    )
    airflow.logs["load"] = [
        {"event": "planted row"},
        error,
        raised("OSError", "", "Failed to run task callback"),
    ]
    for _ in range(2):
        result = project.investigate()
        assert "ValueError: invalid input syntax for type integer: [hidden]" in result["causes"][0]["summary"]
        assert "planted" not in json.dumps(result)
    assert len(airflow.seen("/logs/1")) == 1


@pytest.mark.parametrize("reply", [answer(403), answer(200, b"<html>"), hang_up], ids=["403", "html", "cut"])
def test_a_log_that_cannot_be_read_hides_no_failure(project, airflow, reply):
    airflow.run(5, "failed")
    airflow.faults["/logs/1"] = reply
    assert project.investigate().causes == [("sync_failed", "confirmed")]


def test_a_run_for_an_old_date_is_as_old_as_its_date_under_a_typed_limit(project, airflow):
    project.pipeline["max_sync_age"] = "1d"
    ran_at(*history(airflow, 3 * DAY), 5, 3)
    assert project.investigate().check("sync_age")["status"] == "FAIL"
    project.pipeline["max_sync_age"] = "4d"
    project.restart()
    assert project.investigate().check("sync_age")["status"] == "PASS"


def test_a_period_whose_run_failed_is_a_gap_until_it_is_repeated(project, airflow):
    def gaps():
        return [gap["what"] for gap in project.investigate()["coverage"]["gaps"]]

    airflow.run(70, "failed")
    assert "earlier periods" in gaps()
    by_hand(airflow, 40, dated=40)
    assert "earlier periods" not in gaps()


NO_HELP = {
    "scheduler": lambda a: (a.run(5, "failed"), a.health["scheduler"].update(status="unhealthy")),
    "partitions": lambda a: (history(a, 130), a.dag(due_in=-70, timetable_partitioned=True)),
    "configuration": lambda a: (
        history(a, 400),
        a.dag(due_in=None, timetable_summary=None, timetable_periodic=False),
    ),
}


@pytest.mark.parametrize("why", NO_HELP)
def test_no_run_is_offered_where_it_cannot_help(project, airflow, why):
    project.settings["connectors"]["airflow"]["actions"] = ["sync"]
    NO_HELP[why](airflow)
    assert project.investigate().verdict == "Needs review"
    assert [each for each in project.investigate()["recoveryPlan"]["steps"] if each["action"]] == []


def test_init_lists_what_can_be_watched_and_asks_for_what_is_missing(airflow, tmp_path):
    airflow.dag("off", is_paused=True)
    airflow.dag("gone", is_stale=True)
    airflow.dag("one_off", due_in=None, timetable_summary="@once", timetable_periodic=False)
    airflow.dag("broken", is_stale=True, has_import_errors=True)
    airflow.dag("own_timetable", timetable_summary="Working days")
    airflow.dag("backfill", due_in=None, timetable_summary=None, timetable_periodic=False)
    login = {"AIRFLOW_USERNAME": "rescue", "AIRFLOW_PASSWORD": PASSWORD}
    assert (
        "export AIRFLOW_BASE_URL, with" in rescue("init", "--from", "airflow", env=login, cwd=tmp_path).stderr
    )
    done = rescue("init", "--from", "airflow", "--base-url", airflow.url, env=login, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    graph = load_settings(tmp_path / "rescue.yml", login).graph
    assert {job.name: job.max_sync_age for job in graph.nodes.values()} == dict.fromkeys(
        ("nightly", "broken", "own_timetable")
    )
    assert "backfill: left out, because nothing says when it should run" in done.stdout
    assert "planted" not in (tmp_path / "rescue.yml").read_text()


def test_the_stock_password_does_not_mangle_names(airflow, tmp_path, monkeypatch):
    monkeypatch.setattr("tests.support.airflow.PASSWORD", "airflow")
    airflow.dag("airflow_cleanup")
    login = {"AIRFLOW_BASE_URL": airflow.url, "AIRFLOW_USERNAME": "airflow", "AIRFLOW_PASSWORD": "airflow"}
    assert rescue("init", "--from", "airflow", env=login, cwd=tmp_path).returncode == 0
    assert "job:airflow/airflow_cleanup" in load_settings(tmp_path / "rescue.yml", login).graph.targets
