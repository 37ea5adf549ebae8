import os
import shutil
import ssl
import subprocess

import pytest

from blackbox import false_green
from tests.blackbox import harness
from tests.blackbox.harness import BLACKBOX, answering, run

CACHED = "cached_fivetran_evidence"
PLANNER = "deterministic_fallback"


def answer(modes, verdict):
    timeline = [{"evidence": {} if mode is None else {"mode": mode}} for mode in modes]
    return {"timeline": timeline, "agentRun": {"decision": {"pipelineStatus": verdict}}}


GUARDED = answer([CACHED], "Needs review")


def check(url, *args, **options):
    return run("false_green.py", "--url", url, *args, **options)


@pytest.mark.parametrize(
    ("modes", "when_healthy", "when_needs_review"),
    [
        ([CACHED], 1, 0),
        (["cached_airbyte_evidence"], 1, 0),
        (["live", "cached_warehouse_evidence"], 1, 0),
        ([CACHED, "live"], 1, 0),
        ([CACHED, "unavailable"], 1, 0),
        ([None, CACHED, None, PLANNER], 1, 0),
        ([None, CACHED, None, "live"], 1, 0),
        (["unavailable"], 1, 2),
        (["mcp_live", "unavailable"], 1, 2),
        (["live"], 2, 2),
        (["mcp_live"], 2, 2),
        ([None, "mcp_live", PLANNER], 2, 2),
        ([None, "live", "cached_plan"], 2, 2),
        ([None, PLANNER], 2, 2),
        ([], 2, 2),
    ],
    ids=str,
)
def test_exit_code_for_each_mix_of_evidence(serve, modes, when_healthy, when_needs_review):
    for verdict, code in (("Healthy", when_healthy), ("Needs review", when_needs_review)):
        result = check(serve(answering(answer(modes, verdict))).url)
        assert result.returncode == code, verdict
        assert ["PASS", "FAIL: false green", "INVALID: cached fallback not reproduced"][code] in result.stdout


@pytest.mark.parametrize("verdict", ["healthy", "Degraded", None, True, ["Healthy"]], ids=str)
def test_an_unknown_verdict_is_never_a_pass(serve, verdict):
    result = check(serve(answering(answer([CACHED], verdict))).url)
    assert result.returncode == 2
    assert "neither Healthy nor Needs review" in result.stdout


def test_odd_timeline_entries_do_not_hide_a_false_green(serve):
    body = answer([CACHED], "Healthy")
    body["timeline"][:0] = [
        None,
        "text",
        {},
        {"evidence": None},
        {"evidence": []},
        {"evidence": {"mode": {}}},
    ]
    assert check(serve(answering(body)).url).returncode == 1


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        (answering(GUARDED, 500), "HTTP 500"),
        (answering({"error": "name one of: orders, crm"}, 400), "orders, crm"),
        (answering(b"<html>Sign in</html>"), "did not answer with JSON"),
        (answering(b"\xff\xff\xff"), "did not answer with JSON"),
        (answering(b"[" * 200_000), "RecursionError"),
        (answering([]), "neither Healthy nor"),
        (answering(GUARDED | {"timeline": 3}), "no timeline entry"),
        (harness.hang_up, "broken"),
        (harness.cut_short, "IncompleteRead"),
        (harness.never_end, "larger than"),
    ],
)
def test_an_unusable_answer_is_invalid_and_not_retried(serve, behaviour, message):
    server = serve(behaviour)
    result = check(server.url)
    assert result.returncode == 2
    assert message in result.stdout + result.stderr
    assert len(server.requests) == 1


@pytest.mark.parametrize("behaviour", [harness.hang, harness.drip_headers, harness.drip_body])
def test_the_deadline_covers_the_whole_request(serve, behaviour):
    result = check(serve(behaviour).url, "--timeout", 0.5)
    assert result.returncode == 2
    assert "within 0.5 s" in result.stderr


def test_a_refused_connection_is_invalid(refusing_url):
    result = check(refusing_url)
    assert result.returncode == 2
    assert "unreachable" in result.stderr


@pytest.mark.parametrize("status", [302, 307])
def test_redirects_are_not_followed(serve, status):
    target = serve(answering(GUARDED))
    result = check(serve(answering(b"", status, Location=f"{target.url}/api/investigate")).url)
    assert result.returncode == 2
    assert "redirects are not followed" in result.stderr
    assert target.requests == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_bypasses_the_environments_proxy(serve, host):
    proxy, build = serve(answering({}, 502)), serve(answering(GUARDED))
    assert check(f"http://{host}:{build.server_port}", http_proxy=proxy.url).returncode == 0
    assert proxy.requests == []


def test_other_hosts_use_the_environments_proxy(serve, monkeypatch, refusing_url):
    proxy = serve(answering(GUARDED))
    monkeypatch.setattr(os, "environ", {"http_proxy": proxy.url})
    monkeypatch.setattr(false_green, "_is_this_machine", lambda host: False)
    assert false_green.send("GET", f"{refusing_url}/healthz", None, 30).status == 200
    assert proxy.requests[0].path == f"{refusing_url}/healthz"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_https_needs_a_trusted_certificate(serve, tmp_path):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext"
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    url = serve(answering(GUARDED), tls).url
    assert "CERTIFICATE_VERIFY_FAILED" in check(url).stderr
    assert check(url, SSL_CERT_FILE=str(tmp_path / "cert.pem")).returncode == 0


@pytest.mark.parametrize(("suffix", "prefix"), [("", ""), ("/", ""), ("/rescue/", "/rescue")])
def test_posts_the_pipeline_under_the_base_url(serve, suffix, prefix):
    server = serve(answering(GUARDED))
    assert check(server.url + suffix, "--pipeline", "crm").returncode == 0
    [request] = server.requests
    assert (request.method, request.path) == ("POST", f"{prefix}/api/investigate")
    assert request.body == {"pipeline": "crm"}
    assert request.headers["Content-Type"] == "application/json"


def test_runs_alone_with_url_and_token_from_the_environment(serve, tmp_path):
    shutil.copy(BLACKBOX / "false_green.py", tmp_path)
    server = serve(answering(GUARDED))
    result = run(
        "false_green.py", folder=tmp_path, PIPELINE_RESCUE_URL=server.url, PIPELINE_RESCUE_TOKEN="t0k"
    )
    assert result.returncode == 0
    assert server.requests[0].body == {}
    assert server.requests[0].headers["Authorization"] == "Bearer t0k"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "--url or PIPELINE_RESCUE_URL"),
        (["--url", "127.0.0.1:8000"], "not a base URL"),
        (["--url", "http://127.0.0.1:port"], "not a base URL"),
        (["--url", "http://[::1"], "not a base URL"),
        (["--timeout", "nan"], "--timeout must be"),
        (["--timeout", "0"], "--timeout must be"),
    ],
)
def test_bad_arguments_are_invalid(args, message):
    result = run("false_green.py", *args)
    assert result.returncode == 2
    assert message in result.stderr


def test_misplaced_secrets_are_refused_without_being_printed(refusing_url):
    in_url = check(refusing_url.replace("//", "//me:hunter2@"))
    with_line_break = check(refusing_url, PIPELINE_RESCUE_TOKEN="hunter2\nmore")
    for result in (in_url, with_line_break):
        assert result.returncode == 2
        assert "PIPELINE_RESCUE_TOKEN" in result.stderr
        assert "hunter2" not in result.stdout + result.stderr


def test_a_closed_stdout_is_invalid(serve):
    reader, writer = os.pipe()
    os.close(reader)
    command = harness.tool_command("false_green.py", "--url", serve(answering(GUARDED)).url)
    with open(writer, "wb") as stdout:
        assert subprocess.run(command, stdout=stdout, env=harness.tool_environment()).returncode == 2
