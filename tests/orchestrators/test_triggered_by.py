"""A job that starts others is upstream of them. The right answers are model-labelled."""

import pytest

from rescue_app.config import ConfigError, load_settings
from tests.support.airflow import FakeAirflow
from tests.support.databases import ago
from tests.support.dbt_artifacts import Artifacts
from tests.support.servers import hang_up
from tests.support.watching import incidents, sweep

DAG, DASHBOARD = "job:airflow/nightly", "dashboard:Executive revenue"
SYNCS = [f"sync{number}" for number in range(5)]


@pytest.fixture
def airflow(project):
    """The DAG starts `orders`."""
    with FakeAirflow() as fake:
        project.settings["connectors"]["airflow"] = fake.settings
        project.settings["pipelines"]["nightly"] = {"connector": "airflow", "connection": "nightly"}
        project.pipeline["triggered_by"] = "nightly"
        yield fake


def dies(airflow, hours_ago):
    airflow.runs.clear()
    airflow.run(hours_ago * 60)
    airflow.dag(due_in=60 - hours_ago * 60)
    airflow.health["scheduler"]["status"] = "unhealthy"


def five_late_syncs(project):
    for name in SYNCS:
        project.fivetran.set(id=name, schedule_type="manual", succeeded_at=ago(hours=9))
        project.database.table(name, ago(hours=9))
        tables = [{"name": name, "max_age": "6h"}]
        project.settings["pipelines"][name] = project.pipeline | {"connection": name, "tables": tables}


def of_the_dashboard(project):
    return project.client.post("/api/investigate", json={"target": DASHBOARD}).json


def blamed(result):
    return [(cause["id"], cause["node"]) for cause in result["causes"]]


def test_a_working_trigger_is_checked_first_and_is_no_gap(project, airflow):
    result = project.investigate()
    assert result.verdict == "Healthy"
    assert [entry["node"] for entry in result["timeline"][:2]] == [DAG, "job:fivetran/calm_otter"]
    assert (DAG, "tables") not in [(gap["node"], gap["what"]) for gap in result["coverage"]["gaps"]]
    assert project.investigate("nightly").verdict == "Healthy"


def test_a_dead_scheduler_is_one_cause_and_not_five_late_syncs(project, airflow):
    dies(airflow, 9)
    five_late_syncs(project)
    project.database.table("totals", ago(hours=9))
    totals = {"name": "totals", "after": SYNCS, "loaded_at": "_fivetran_synced", "max_age": "6h"}
    project.settings["pipelines"]["marts"] = {
        "warehouse": "analytics",
        "tables": [totals],
        "dashboards": ["Executive revenue"],
    }
    result = of_the_dashboard(project)
    assert blamed(result) == [("scheduler_down", DAG)]
    steps = {step["node"]: step for step in result["path"] if step["kind"] != "source"}
    assert steps[DAG]["firstBroken"]
    assert {steps[node]["symptomOf"] for node in ("job:fivetran/sync0", "table:sync4", "table:totals")} == {
        DAG
    }
    assert not any(step["action"] for step in result["recoveryPlan"]["steps"])


def test_a_dead_scheduler_is_one_incident(project, airflow):
    dies(airflow, 9)
    five_late_syncs(project)
    airflow.dag("hourly")
    airflow.run(10, dag="hourly")
    project.settings["pipelines"]["hourly"] = {"connector": "airflow", "connection": "hourly"}
    project.pipeline["triggered_by"] = "hourly"
    project.settings |= {"watch": True, "incidents": {"open_after": 1}}
    sweep(project)
    assert [(each["cause"], each["resource"]) for each in incidents(project)] == [
        ("scheduler_down", "account airflow")
    ]
    assert project.status("sync3")["status"] == "Needs review"
    [cause] = of_the_dashboard(project)["causes"]
    assert set(cause["nodes"]) == {DAG, "job:airflow/hourly"}


def test_a_sync_that_was_late_before_its_trigger_stopped_has_its_own_cause(project, airflow):
    dies(airflow, 1)
    project.fivetran.set(succeeded_at=ago(hours=9))
    assert [cause for cause, _ in blamed(project.investigate())] == ["scheduler_down", "never_triggered"]


def test_a_sync_that_fails_by_itself_keeps_its_cause(project, airflow):
    project.fivetran.set(succeeded_at=ago(hours=9), failed_at=ago(hours=8))
    dies(airflow, 8)
    assert [cause for cause, _ in blamed(project.investigate())] == ["scheduler_down", "sync_failed"]
    airflow.fault = hang_up  # not seeing the trigger matters less than that
    assert [cause for cause, _ in blamed(project.investigate())] == ["sync_failed", "cannot_observe"]


def test_a_run_is_offered_on_the_trigger_that_failed(project, airflow):
    airflow.runs.clear()
    airflow.run(540)
    airflow.run(5, "failed")
    project.fivetran.set(succeeded_at=ago(hours=9))
    result = project.investigate()
    assert blamed(result) == [("sync_failed", DAG)]
    assert [step["job"] for step in result["recoveryPlan"]["steps"] if step["action"]] == [f"nightly/{DAG}"]


@pytest.mark.parametrize(
    ("synced", "ran", "causes"),
    [
        (600, [601], []),
        (600, [601, 30], []),
        (600, [601, 90, 30], ["never_triggered"]),
        (600, range(2, 30, 2), ["never_triggered"]),
    ],
    ids=["keeps up", "still has time", "missed one", "missed more than are listed"],
)
def test_a_sync_with_no_limit_of_its_own_must_keep_up_with_its_trigger(project, airflow, synced, ran, causes):
    project.table["max_age"] = "none"
    project.fivetran.set(schedule_type="manual", succeeded_at=ago(minutes=synced))
    airflow.runs.clear()
    for minutes in ran:
        airflow.run(minutes)
    assert [cause for cause, _ in project.investigate().causes] == causes
    airflow.fault = hang_up
    result = project.investigate()
    assert (result.check("sync_age", "calm_otter")["status"], blamed(result)) == (
        "UNKNOWN",
        [("cannot_observe", DAG)],
    )


def test_tables_with_no_job_wait_for_their_trigger(project, airflow):
    project.without_connector().database.table("orders", ago(hours=9))
    dies(airflow, 9)
    assert blamed(project.investigate()) == [("scheduler_down", DAG)]


def test_a_dbt_project_s_models_are_downstream_of_its_trigger_and_its_sources_are_not(project, airflow):
    Artifacts(project).watch()
    project.settings["pipelines"]["shop"]["triggered_by"] = "nightly"
    tables = [node for node in load_settings(project.write()).graph.members("shop") if node.dbt]
    assert {(node.dbt.is_source, bool(node.trigger)) for node in tables} == {(True, False), (False, True)}


@pytest.mark.parametrize(
    ("pipelines", "said"),
    [
        ({"orders": "nightlie"}, "nightly"),
        ({"orders": "orders"}, "circle: orders -> orders"),
        ({"nightly": "orders"}, "circle: orders -> nightly -> orders"),
        ({"orders": "tables_only"}, "has no job"),
    ],
    ids=["unknown", "itself", "circle", "no job"],
)
def test_a_bad_trigger_is_refused_with_its_line(project, airflow, pipelines, said):
    table = {"name": "other", "loaded_at": "at", "max_age": "1h"}
    project.settings["pipelines"]["tables_only"] = {"warehouse": "analytics", "tables": [table]}
    for name, trigger in pipelines.items():
        project.settings["pipelines"][name]["triggered_by"] = trigger
    with pytest.raises(ConfigError, match=rf"rescue.yml:\d+.*{said}"):
        load_settings(project.write())
