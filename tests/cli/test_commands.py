import json
import socket

import pytest

from tests.support.programs import rescue
from tests.support.servers import answer


def test_investigate_prints_a_table_and_exits_by_the_verdict(project):
    healthy = rescue("investigate", cwd=project.write().parent)
    assert (healthy.returncode, healthy.stderr) == (0, "")
    assert healthy.stdout.startswith("orders: Healthy")

    project.fivetran.fault = answer(503)
    blind = rescue("investigate", "orders", cwd=project.folder)
    assert blind.returncode == 1
    assert blind.stdout.startswith("orders: Needs review")
    assert "last known: connected" in blind.stdout


def test_json_is_an_array_and_one_bad_pipeline_sets_the_exit_code(project):
    project.settings["pipelines"]["lost"] = {"connector": "fivetran", "connection": "missing"}
    done = rescue("investigate", "--json", "--config", project.write())
    verdicts = {a["pipeline"]: a["agentRun"]["decision"]["pipelineStatus"] for a in json.loads(done.stdout)}
    assert (done.returncode, verdicts) == (1, {"orders": "Healthy", "lost": "Needs review"})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["investigate", "order"], "Did you mean orders?"),
        (["investigate", "--config", "absent.yml"], "absent.yml: No such file"),
        (["serve", "--host", "0.0.0.0"], "only loopback is allowed"),
    ],
)
def test_what_cannot_run_exits_2_with_its_cause(project, arguments, cause):
    done = rescue(*arguments, cwd=project.write().parent)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_a_port_in_use_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = rescue("serve", "--port", taken.getsockname()[1], "--config", project.write())
    assert done.returncode == 2
    assert "already in use" in done.stderr


def test_check_fails_a_dashboard_that_can_never_be_healthy(project):
    project.settings["dashboards"] = {"Forecast": {"owner": "finance"}}
    done = rescue("check", "--config", project.write())
    assert (done.returncode, "Nothing says which tables Forecast reads" in done.stdout) == (1, True)


def test_check_tries_every_source_and_gives_no_verdict(project):
    project.fivetran.set(paused=True)
    assert rescue("check", "--config", project.write()).returncode == 0

    project.settings["connectors"]["fivetran"]["api_secret"] = "wrong"
    project.table["name"] = "odrers"
    done = rescue("check", "--config", project.write())
    assert done.returncode == 1
    assert "Check api_key and api_secret" in done.stdout
    assert "odrers does not exist" in done.stdout
    assert project.status()["lapse"] == "never_run"
