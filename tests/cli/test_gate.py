"""`rescue investigate --server`."""

import json
import re
import socket
import threading

import pytest
from click.testing import CliRunner

from rescue_app.cli import rescue as commands
from tests.support.databases import ago
from tests.support.programs import free_port, imported_by, rescue, serving
from tests.support.servers import LoopbackServer, answer, drip_body, drip_headers, hang, hang_up

TOKEN = "t0k" * 12
DASHBOARD = "dashboard:Executive revenue"


def gate(url, *arguments, token=TOKEN):
    done = CliRunner().invoke(
        commands, ["investigate", "--server", url, *arguments], env={"RESCUE_TOKEN": token}
    )
    assert TOKEN not in done.output
    return done


@pytest.fixture
def healthy(project):
    return dict(project.investigate())


@pytest.mark.parametrize(("dag", "is_told"), [("calm_otter", True), ("publish", False)])
def test_a_gate_inside_a_failed_job_upstream_of_its_target_says_so(project, monkeypatch, dag, is_told):
    project.fivetran.set(paused=True)
    monkeypatch.setenv("AIRFLOW_CTX_DAG_ID", dag)
    with LoopbackServer(answer(200, dict(project.investigate()))) as server:
        done = gate(server.url, "orders")
    assert (done.exit_code, "a DAG of their own" in done.stderr) == (1, is_told)


def test_a_viewers_token_is_all_that_it_needs_and_it_reports_like_the_local_command(
    project, tmp_path_factory
):
    project.settings["auth"] = {"tokens": {"gate": {"token": TOKEN, "role": "viewer"}}}
    project.settings["pipelines"]["lost"] = {"connector": "fivetran", "connection": "missing"}
    config, elsewhere = project.write(), tmp_path_factory.mktemp("elsewhere")
    with serving("serve", "--config", config) as server:
        passed = rescue(
            "investigate", "--server", server.url, DASHBOARD, env={"RESCUE_TOKEN": TOKEN}, cwd=elsewhere
        )
        assert (passed.returncode, passed.stderr) == (0, "")
        assert passed.stdout.startswith(f"{DASHBOARD}: Healthy")

        for asked, answered in [([], ["lost", "orders"]), (["orders", "lost", "orders"], ["orders", "lost"])]:
            done = gate(server.url, "--json", *asked)
            assert (done.exit_code, [each["target"] for each in json.loads(done.stdout)]) == (1, answered)

        for token, asked, cause in [
            ("", ["orders"], "Put a token in RESCUE_TOKEN"),
            ("x" * 32, ["orders"], "It refused the token in RESCUE_TOKEN"),
            (TOKEN, ["orders", "order"], "Did you mean orders?"),
        ]:
            done = gate(server.url, *asked, token=token)
            assert (done.exit_code, done.stdout, cause in done.stderr) == (2, "", True), done.stderr

        project.fivetran.set(paused=True)
        project.database.table("orders", ago(days=3, minutes=30))
        remote, local = gate(server.url, "orders"), rescue("investigate", "orders", "--config", config)
        assert (remote.exit_code, local.returncode) == (1, 1)
        assert "Differs" in remote.stdout
        assert re.sub(r"[\d\s]|seconds?|and", "", remote.stdout) == re.sub(
            r"[\d\s]|seconds?|and", "", local.stdout
        )
        assert "Differs" not in gate(server.url, "orders", "--no-compare").stdout


def test_only_a_whole_and_current_answer_to_this_question_opens_the_gate(healthy):
    decision, [first, *others] = healthy["agentRun"]["decision"], healthy["checks"]
    replies = {
        "a sign-in page": answer(200, b"<html>Healthy</html>"),
        "no body": answer(200),
        "an empty object": answer(200, {}),
        "a list": answer(200, [healthy]),
        "nested without end": answer(200, b"[" * 100_000),
        "another program's health": answer(200, {"ok": True, "status": "Healthy"}),
        "a verdict alone": answer(200, {"ok": True, "target": "orders", "agentRun": healthy["agentRun"]}),
        "cut short": answer(200, json.dumps(healthy).encode()[:-1]),
        "no path": answer(200, healthy | {"path": None}),
        "not ok": answer(200, healthy | {"ok": False}),
        "another target": answer(200, healthy | {"target": "billing"}),
        "a new word": answer(200, healthy | {"agentRun": {"decision": decision | {"pipelineStatus": "Fine"}}}),
        "no check": answer(200, healthy | {"checks": []}),
        "a failed check": answer(200, healthy | {"checks": [first | {"status": "FAIL"}, *others]}),
        "from a cache": answer(200, healthy | {"validUntil": ago(hours=1).isoformat()}),
        "an error status": answer(500, healthy),
        "a redirect": answer(307, healthy, Location="/api/investigate"),
        "an error that quotes the token": answer(403, {"ok": False, "error": f"No {TOKEN}\x1b[2J"}),
        "a hang-up": hang_up,
    }  # fmt: skip
    with LoopbackServer(answer(200, healthy)) as server:
        assert gate(server.url, "orders").exit_code == 0
        for name, server.respond in replies.items():
            for options in ([], ["--json"]):
                server.requests.clear()
                done = gate(server.url, "orders", *options)
                assert (done.exit_code, done.stdout, len(server.requests)) == (2, "", 1), name
                assert done.stderr.startswith(f"Error: {server.url} "), name
                assert "\x1b" not in done.stderr

        server.respond = answer(200, {"pipelines": []})
        assert gate(server.url).exit_code == 2


def test_an_answer_cannot_print_the_token_or_steer_the_terminal(healthy):
    healthy["agentRun"]["decision"]["decisionSummary"] = healthy["checks"][0]["observed"] = (
        f"{TOKEN}\x1b]0;x\x07"
    )
    with LoopbackServer(answer(200, healthy)) as server:
        for options in ([], ["--json"]):
            shown = gate(server.url, "orders", *options).stdout
            assert ("[redacted]" in shown, "\x1b" in shown) == (True, False)


@pytest.mark.parametrize("fault", [hang, drip_headers, drip_body], ids=["silence", "headers", "body"])
def test_it_gives_up_at_the_deadline(fault):
    with LoopbackServer(fault) as server:
        done = gate(server.url, "orders", "--timeout", "1")
    assert (done.exit_code, done.stderr) == (2, f"Error: {server.url} did not answer within 1 s.\n")


def test_the_deadline_covers_a_name_look_up(monkeypatch):
    over = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: over.wait() and [])
    done = gate("http://localhost:1", "orders", "--timeout", "1")
    over.set()
    assert (done.exit_code, "did not answer within 1 s" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("url", "token", "cause"),
    [
        ("", TOKEN, "--server: Write a plain address"),
        (f"http://me:{TOKEN}@127.0.0.1:PORT", TOKEN, "no credentials"),
        ("http://127.0.0.1:PORT", f"{TOKEN}\nmore", "RESCUE_TOKEN must be ASCII, on one line"),
        ("http://127.0.0.1:PORT", TOKEN, "cannot be reached: Connection refused"),
    ],
    ids=["unset variable", "credentials", "two lines", "down"],
)
def test_what_cannot_be_asked_exits_2_with_its_cause(url, token, cause):
    done = gate(url.replace("PORT", str(free_port())), "orders", token=token)
    assert (done.exit_code, cause in done.stderr) == (2, True), done.stderr


def test_the_help_and_the_gate_wait_for_no_heavy_library(healthy):
    assert {name for name in imported_by("--help") if "rescue_app" in name} == {
        "rescue_app",
        "rescue_app.cli",
    }
    with LoopbackServer(answer(200, healthy)) as server:
        loaded = imported_by("investigate", "--server", server.url, "orders")
    assert not loaded & {
        "pydantic",
        "sqlalchemy",
        "flask",
        "sentry_sdk",
        "opentelemetry",
        "rescue_app.core.spec",
    }


def test_every_command_in_the_help_loads():
    for name in commands.list_commands(None):
        assert CliRunner().invoke(commands, [name, "--help"]).exit_code == 0
