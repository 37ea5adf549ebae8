"""Against a real Airflow. The tests share one server, and the last ones stop parts of it."""

import json
import shutil
from datetime import timedelta

import pytest

from tests.support import recovery
from tests.support.databases import ago
from tests.support.orchestrators import ROOT, Airflow
from tests.support.programs import free_port, rescue, serving
from tests.support.watching import incidents, sweep

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("airflow")]

GATE_TOKEN = "planted-viewer-token-0123456789abcdef"
OWN_FILE = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
import datetime
with DAG("{name}", schedule=datetime.timedelta(days=1), start_date=datetime.datetime(2020, 1, 1)):
    EmptyOperator(task_id="load")
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Airflow(tmp_path_factory.mktemp("airflow")) as made:
        made.gate_port = free_port()
        made.env |= {"RESCUE_URL": f"http://127.0.0.1:{made.gate_port}", "RESCUE_TOKEN": GATE_TOKEN}
        shutil.copy(ROOT / "examples/airflow/publish_when_healthy.py", made.dags)
        for name in ("broken_later", "deleted_later"):
            (made.dags / f"{name}.py").write_text(OWN_FILE.format(name=name))
        made.begin()
        yield made


@pytest.fixture
def airflow(server, project):
    project.settings["connectors"] = {"airflow": server.settings()}
    return server


def told(result):
    assert result.verdict == "Needs review"
    return [cause for cause, _ in result.causes], result["causes"][0]["summary"]


@pytest.mark.parametrize("dag", ["fine", "at_three", "nothing_new", "nothing_came", "branches"])
def test_a_working_dag_is_healthy_and_links_to_its_run(airflow, ask, project, dag):
    run = airflow.newest_run(dag, "success")
    result = ask(dag)
    assert result.verdict == "Healthy", result.decision
    assert result["recoveryPlan"]["links"][0]["url"] == airflow.url + run.replace("/dagRuns/", "/runs/")
    project.shift = timedelta(days=1, hours=2)
    assert told(ask(dag))[0] == ["never_triggered"]


def test_a_token_does_as_well_as_a_password_and_a_wrong_one_says_so(airflow, ask, project):
    airflow.newest_run("fine", "success")
    logins = [
        {"token": airflow.token("viewer")},
        {"token": "not-a-token"},
        {"username": "viewer", "password": "wrong"},
    ]
    answers = []
    for login in logins:
        project.settings["connectors"]["airflow"] = {"kind": "airflow", "base_url": airflow.url} | login
        answers.append(ask("fine"))
    assert answers[0].verdict == "Healthy"
    assert "Check the token" in told(answers[1])[1]
    assert "Check username and password" in told(answers[2])[1]


def test_an_unknown_dag_or_a_wrong_address_is_not_observed(airflow, ask, project):
    assert "Check the DAG's id" in told(ask("absent"))[1]
    project.settings["connectors"]["airflow"]["base_url"] += "/home"  # which serves the pages, with a 200
    assert "Check base_url" in told(ask("fine"))[1]


@pytest.mark.parametrize(
    ("dag", "state", "said"),
    [
        ("fails", "failed", "in task load."),
        ("fails_quietly", "success", "load did not succeed"),
        ("skips", "success", "none of its tasks ran"),
    ],
)
def test_a_run_that_did_not_do_its_work_has_failed(airflow, ask, dag, state, said):
    airflow.newest_run(dag, state)
    causes, summary = told(ask(dag))
    assert causes == ["sync_failed"]
    assert said in summary


def test_a_failed_task_marked_by_hand_shows_only_in_the_audit_log(airflow, ask):
    run = airflow.newest_run("marked_task", "failed")
    airflow.call("PATCH", f"{run}/taskInstances/load", {"new_state": "success"})
    airflow.newest_run("marked_task", "success")
    assert airflow.tasks(run) == {"load": "success", "done": "success"}
    causes, summary = told(ask("marked_task"))
    assert causes == ["sync_failed"]
    assert "marked task load" in summary


def test_a_mark_that_airflow_does_not_log_shows_by_the_failure_before_it(airflow, ask):
    run = airflow.newest_run("marked_in_bulk", "failed")
    change = {"action": "update", "entities": [{"task_id": "load", "new_state": "success"}]}
    airflow.call("PATCH", f"{run}/taskInstances", {"actions": [change]})
    airflow.newest_run("marked_in_bulk", "success")
    assert "marked task load" in told(ask("marked_in_bulk"))[1]


@pytest.mark.parametrize(("dag", "state"), [("fails", "failed"), ("marked_unfinished", "running")])
def test_a_run_marked_by_hand_has_failed(airflow, ask, dag, state):
    airflow.call("PATCH", airflow.newest_run(dag, state), {"state": "success"})
    causes, summary = told(ask(dag))
    assert causes == ["sync_failed"]
    assert "marked the whole run" in summary


def test_tasks_marked_in_bulk_before_they_ran_show_by_never_having_run(airflow, ask):
    run = airflow.newest_run("marked_unrun", "running")
    airflow.until(lambda: airflow.tasks(run)["load"] == "scheduled")
    change = {"action": "update", "entities": [{"task_id": "load", "new_state": "success"}]}
    airflow.call("PATCH", f"{run}/taskInstances", {"actions": [change]})
    assert airflow.outcome(run) == "success"
    assert "marked task load" in told(ask("marked_unrun"))[1]


def test_a_run_for_an_old_date_is_not_fresh_data(airflow, ask):
    assert airflow.trigger("only_old", "2020-06-01T00:00:00Z")[1] == "success"
    assert "only up to 2020-06-02" in told(ask("only_old", max_sync_age="1d"))[1]
    assert airflow.trigger("only_old", None)[1] == "success"
    assert airflow.trigger("only_old", "2020-06-02T00:00:00Z")[1] == "success"
    assert ask("only_old", max_sync_age="1d").verdict == "Healthy"


def test_a_failure_shows_its_error_and_stands_until_its_own_tasks_are_retried(airflow, ask, project):
    failed = airflow.newest_run("dated", "failed")
    (airflow.dags / "ready-2020-06-01").touch()
    old, state = airflow.trigger("dated", "2020-06-01T00:00:00Z")
    assert state == "success"
    project.settings["connectors"]["airflow"] = airflow.settings("user") | {"actions": ["sync"]}
    plan = ask("dated")
    assert "ValueError: could not convert string to float: [hidden]" in told(plan)[1]
    assert "planted" not in json.dumps(plan)

    (airflow.dags / f"ready-{airflow.call('GET', failed)['logical_date'][:10]}").touch()
    approval = recovery.decide(project, plan)
    assert recovery.step(project, approval)["state"] == "verifying"
    assert airflow.outcome(failed) == "success"
    assert recovery.step(project, approval, seconds=20)["state"] == "recovered"
    tasks = airflow.call("GET", f"{failed}/taskInstances")["task_instances"]
    assert {each["task_id"]: each["try_number"] for each in tasks} == {"announce": 1, "load": 2, "publish": 1}
    assert len(airflow.runs("dated")) == 2

    # A backfill that fails is a gap, and no fault of today's data.
    (airflow.dags / "ready-2020-06-01").unlink()
    airflow.call("POST", f"{old}/clear", {"dry_run": False})
    assert airflow.outcome(old) == "failed"
    result = ask("dated")
    assert result.verdict == "Healthy"
    assert "earlier periods" in [gap["what"] for gap in result["coverage"]["gaps"]]


def test_a_failed_run_that_is_cleared_needs_review_until_it_has_succeeded(airflow, ask):
    older, state = airflow.trigger("retried", None)
    assert state == "success"
    (airflow.dags / "fail").touch()
    run, state = airflow.trigger("retried", None)
    assert state == "failed"
    (airflow.dags / "fail").rename(airflow.dags / "wait")
    airflow.call("POST", f"{run}/clear", {"dry_run": False})
    result = ask("retried", max_sync_age="1d")
    (airflow.dags / "wait").unlink()
    assert "its retry has not finished" in told(result)[1]
    assert airflow.outcome(run) == "success"
    assert ask("retried", max_sync_age="1d").verdict == "Healthy"

    # The older run now fails, after the later one has succeeded.
    (airflow.dags / "fail").touch()
    airflow.call("POST", f"{older}/clear", {"dry_run": False})
    assert airflow.outcome(older) == "failed"
    assert "no later run has made up for it" in told(ask("retried", max_sync_age="1d"))[1]


def test_a_note_is_no_mark(airflow, ask):
    run = airflow.newest_run("noted", "success")
    airflow.call("PATCH", run, {"note": "success"})
    airflow.call("PATCH", f"{run}/taskInstances/load", {"note": "Looked at"})
    assert ask("noted").verdict == "Healthy"


def test_a_task_in_a_pool_that_does_not_exist_hangs(airflow, ask, project):
    run = airflow.newest_run("no_such_pool", "running")
    airflow.until(lambda: airflow.tasks(run)["load"] == "scheduled")
    project.shift = timedelta(hours=2)
    causes, summary = told(ask("no_such_pool"))
    assert causes == ["hung_sync"]
    assert "not got past task load" in summary


def test_a_paused_dag_is_offered_no_run(airflow, ask):
    airflow.newest_run("paused_later", "success")
    airflow.call("PATCH", "/dags/paused_later", {"is_paused": True})
    result = ask("paused_later")
    assert told(result)[0] == ["paused"]
    assert not any(step["action"] for step in result["recoveryPlan"]["steps"])


def test_a_file_that_breaks_or_goes_is_code_that_does_not_load(airflow, ask):
    for dag in ("broken_later", "deleted_later"):
        airflow.newest_run(dag, "success")
    (airflow.dags / "broken_later.py").write_text(
        "import no_such_module\n" + OWN_FILE.format(name="broken_later")
    )
    (airflow.dags / "deleted_later.py").unlink()
    airflow.until(
        lambda: airflow.dag("broken_later")["has_import_errors"] and airflow.dag("deleted_later")["is_stale"]
    )
    for dag, said in (
        ("broken_later", "No module named 'no_such_module'"),
        ("deleted_later", "no longer finds"),
    ):
        causes, summary = told(ask(dag))
        assert causes == ["scheduler_down"]
        assert said in summary


def test_an_approved_run_is_sent_once_and_verified(airflow, ask, project):
    airflow.until(lambda: airflow.dag("by_hand"))
    project.settings["connectors"]["airflow"] = airflow.settings("user") | {"actions": ["sync"]}
    approval = recovery.decide(project, ask("by_hand", max_sync_age="1d"))
    assert recovery.step(project, approval)["state"] == "verifying"
    airflow.newest_run("by_hand", "success")
    assert recovery.step(project, approval, seconds=20)["state"] == "recovered"
    assert len(airflow.runs("by_hand")) == 1


def test_init_lists_the_dags(airflow, tmp_path):
    airflow.newest_run("fine", "success")
    login = {"AIRFLOW_BASE_URL": airflow.url, "AIRFLOW_TOKEN": airflow.token("viewer")}
    done = rescue("init", "--from", "airflow", env=login, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    written = (tmp_path / "rescue.yml").read_text()
    assert "\n    connection: at_three  # schedule: cron 0 3 * * *\n" in written
    assert "\n    connection: skips  # schedule: every 1 day\n" in written


def test_the_example_holds_publishing_until_the_data_is_healthy(airflow, project, fivetran):
    login = {"kind": "fivetran", "api_key": "k", "api_secret": "s"}
    project.settings["connectors"] = {"unused": login | {"base_url": fivetran.url}}
    project.without_connector().settings["auth"] = {
        "tokens": {"airflow": {"token": GATE_TOKEN, "role": "viewer"}}
    }
    project.database.table("orders", ago(days=2))
    airflow.until(lambda: airflow.dag("publish_when_healthy"))
    with serving("serve", "--config", project.write(), port=airflow.gate_port):
        airflow.call("POST", "/dags/publish_when_healthy/dagRuns", {"logical_date": None})
        run = airflow.newest_run("publish_when_healthy", "running")
        airflow.until(lambda: airflow.tasks(run)["data_is_healthy"] in ("up_for_retry", "success"))
        assert airflow.tasks(run) == {"data_is_healthy": "up_for_retry", "publish": None}
        log = json.dumps(airflow.call("GET", f"{run}/taskInstances/data_is_healthy/logs/1"))
        assert ("Needs review" in log, GATE_TOKEN in log) == (True, False)

        project.database.table("orders", ago(minutes=1))
        airflow.call("POST", f"{run}/clear", {"dry_run": False})  # in place of the wait for its next try
        airflow.newest_run("publish_when_healthy", "success")
    assert airflow.tasks(run) == {"data_is_healthy": "success", "publish": "success"}


def test_a_sweep_agrees_with_asking_about_each_dag(airflow, project):
    states = {
        "fine": "success",
        "at_three": "success",
        "skips": "success",
        "fails_quietly": "success",
        "no_such_pool": "running",
    }
    for dag, state in states.items():
        airflow.newest_run(dag, state)
    project.settings |= {"watch": True, "deadline": "2m"}
    project.settings["pipelines"] = {dag: {"connector": "airflow", "connection": dag} for dag in states}
    sweep(project)
    swept = {dag: project.status(dag)["status"] for dag in states}
    assert swept == {dag: project.investigate(dag).verdict for dag in states}
    assert [dag for dag in states if swept[dag] == "Healthy"] == ["fine", "at_three"]


def test_a_dead_dag_processor_and_then_a_dead_scheduler_are_one_incident(airflow, ask, project):
    for dag in ("fine", "at_three", "noted"):
        airflow.newest_run(dag, "success")
    airflow.kill("processor")
    airflow.until(lambda: airflow.health("dag_processor") == "unhealthy")
    causes, summary = told(ask("fine"))
    assert causes == ["scheduler_down"]
    assert "DAG processor is not running" in summary

    airflow.kill("scheduler")
    airflow.until(lambda: airflow.health("scheduler") == "unhealthy")
    project.settings |= {"watch": True, "incidents": {"open_after": 1}}
    project.settings["pipelines"] = {
        dag: {"connector": "airflow", "connection": dag} for dag in ("fine", "at_three", "noted")
    }
    project.restart()
    sweep(project)
    [incident] = [each for each in incidents(project) if each["state"] == "open"]
    assert (incident["cause"], len(incident["pipelines"])) == ("scheduler_down", 3)
    assert "scheduler is not running" in incident["summary"]
