import hashlib
import shutil
import signal
import subprocess
import threading

import pytest

from tests.blackbox import harness
from tests.blackbox.doubling import (
    accept,
    behave,
    case,
    criteria,
    except_on,
    read_evidence,
    read_report,
    right_answer,
    row,
    values,
)
from tests.blackbox.harness import BLACKBOX, answering, run


def test_a_good_build_passes_after_exactly_the_stated_requests(serve, tmp_path):
    server = serve(behave)
    document = criteria(requests=5)
    assert accept(tmp_path, server.url + "/", document).returncode == 0
    assert [(seen.path, seen.body["n"]) for seen in server.requests] == [
        ("/double", n) for n in (1, 2, 1, 2, 1)
    ]
    assert [record["round"] for record in read_evidence(tmp_path)] == [1, 1, 2, 2, 3]
    report = read_report(tmp_path)
    assert report["verdict"] == "PASS"
    assert report["criteria_sha256"] == hashlib.sha256((tmp_path / "agreed.json").read_bytes()).hexdigest()
    for written, reported in zip(document["criteria"], report["criteria"], strict=True):
        assert written.items() <= reported.items()


def test_a_slow_tail_fails_p95_and_time_runs_to_the_last_byte(serve, tmp_path):
    def late_last_byte(http):
        http.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{")
        http.pause(0.4)
        http.wfile.write(b"}")

    server = serve(except_on({7, 20, 33}, late_last_byte))
    result = accept(tmp_path, server.url, criteria(row("p95_ms", 300), requests=40))
    assert result.returncode == 1
    assert values(tmp_path)["p95_ms"] > 350
    assert '"Mind p95_ms."' in result.stdout


@pytest.mark.parametrize(("op", "code"), [("<", 1), ("<=", 0), ("==", 0), (">=", 0), (">", 1)])
def test_sporadic_500s_are_counted_and_not_retried(serve, tmp_path, op, code):
    server = serve(except_on({5, 11, 17}, answering({}, 500)))
    assert accept(tmp_path, server.url, criteria(row("error_rate", 0.15, op), requests=20)).returncode == code
    assert values(tmp_path) == {"error_rate": 0.15}
    assert len(server.requests) == 20


@pytest.mark.parametrize(
    "misbehave",
    [
        answering({}, 201),
        answering({}, 307, Location="/double"),
        harness.hang_up,
        harness.cut_short,
        harness.never_end,
    ],
)
def test_anything_but_a_complete_200_is_an_error(serve, tmp_path, misbehave):
    server = serve(except_on({5}, misbehave))
    assert accept(tmp_path, server.url, criteria(requests=5)).returncode == 1
    assert values(tmp_path)["error_rate"] == 0.2
    assert len(server.requests) == 5


def test_hangs_and_drips_are_cut_off_and_the_run_goes_on(serve, tmp_path):
    script = [harness.hang, harness.drip_headers, harness.drip_body, behave]
    server = serve(lambda http: script[http.call.number - 1](http))
    document = criteria(row("error_rate", 0), row("p95_ms", 60_000), time_limit_ms=1500)
    assert accept(tmp_path, server.url, document).returncode == 1
    assert [record["failure"] for record in read_evidence(tmp_path)] == ["timeout"] * 3 + [None]
    errors, p95 = read_report(tmp_path)["criteria"]
    assert errors["value"] == 0.75
    # Cutting a request off early must not make it count as fast enough.
    assert (p95["is_lower_bound"], p95["result"]) == (True, "FAIL")


def test_a_request_that_is_cut_off_frees_the_server(serve, tmp_path):
    one_worker = threading.Lock()

    def one_at_a_time(http):
        with one_worker:
            except_on({1}, harness.drip_headers)(http)

    accept(tmp_path, serve(one_at_a_time).url, criteria(time_limit_ms=1500))
    assert values(tmp_path)["error_rate"] == 0.25


@pytest.mark.parametrize(
    ("body", "finding"),
    [
        ({"result": {"double": 2.0000001, "ok": True}}, "result.double: expected 2, got 2.0000001"),
        ({"result": {"double": "2", "ok": True}}, 'result.double: expected 2, got "2"'),
        ({"result": {"double": 2, "ok": 1}}, "result.ok: expected true, got 1"),
        ({"result": "\ud800"}, "result.ok: expected true, got nothing"),
        (b'{"result": {"double": NaN, "ok": true}}', "NaN is not a finite number"),
        (b'{"result": {"double": 3, "double": 2, "ok": true}}', "'double' is repeated"),
        (b"<html>\xff\r\n</html>", "not valid JSON"),
        pytest.param(b"[" * 200_000, "nested too deeply", id="deep"),
    ],
)
def test_a_slightly_wrong_answer_is_one_mismatch(serve, tmp_path, body, finding):
    result = accept(tmp_path, serve(except_on({1}, answering(body))).url, criteria())
    assert result.returncode == 1
    assert values(tmp_path)["mismatches"] == 1
    assert finding in result.stdout


@pytest.mark.parametrize(
    ("expect", "mismatches"),
    [
        ({"list[1]": {"b": 2.0, "a": [True]}, "empty": None, 'tags["a.b"]': "é"}, 0),
        ({"list[1]": {"a": [1], "b": 2}}, 1),
        ({"list[1]": {"b": 2}}, 1),
        ({"list[0]": False}, 1),
        ({"list[2]": None}, 1),
        ({"absent": None}, 1),
    ],
)
def test_expectations_follow_json_equality(serve, tmp_path, expect, mismatches):
    server = serve(answering({"list": [0, {"a": [True], "b": 2}], "empty": None, "tags": {"a.b": "é"}}))
    table = [{"id": "read", "method": "GET", "path": "/thing?id=1", "expect": expect}]
    accept(tmp_path, server.url, criteria(cases=table, ignore=["list"]))
    assert values(tmp_path)["mismatches"] == mismatches
    assert (server.requests[0].method, server.requests[0].body) == ("GET", None)


@pytest.mark.parametrize(("wrong_request", "mismatches", "rerun_diffs"), [(2, 1, 1), (3, 0, 1), (5, 0, 0)])
def test_each_comparison_reads_its_own_rounds(serve, tmp_path, wrong_request, mismatches, rerun_diffs):
    accept(tmp_path, serve(except_on({wrong_request}, answering({}))).url, criteria(requests=6))
    measured = values(tmp_path)
    assert (measured["mismatches"], measured["rerun_diffs"]) == (mismatches, rerun_diffs)


def test_two_identical_failures_are_neither_right_nor_repeatable(serve, tmp_path):
    server = serve(lambda http: http.reply(right_answer(http), 500))
    assert accept(tmp_path, server.url, criteria()).returncode == 1
    assert values(tmp_path).items() >= {"error_rate": 1, "mismatches": 2, "rerun_diffs": 2}.items()


@pytest.mark.parametrize(
    ("ignore", "unstable"),
    [
        ([], ["madeAt", "steps[0].id", "steps[0].log.sentAt", "steps[0].log.lines[1]"]),
        (["madeAt", "steps"], []),
        (["id", "*At", "steps[*].log"], ["steps[0].id"]),
        (["**.*At", "steps[].id"], ["steps[0].log.lines[1]"]),
        (["**.id", "steps[1]", "steps.*.log.*"], ["madeAt"]),
    ],
    ids=str,
)
def test_unstable_answers_fail_unless_the_fields_are_ignored(serve, tmp_path, ignore, unstable):
    def changing(http):
        number = http.call.number
        step = {"id": number, "log": {"sentAt": number, "lines": ["line"] * number}}
        http.reply(right_answer(http) | {"madeAt": number, "steps": [step]})

    result = accept(
        tmp_path, serve(changing).url, criteria(row("rerun_diffs", 0), cases=[case(1)], ignore=ignore)
    )
    assert result.returncode == (1 if unstable else 0)
    findings = read_report(tmp_path)["criteria"][0]["findings"]
    assert [finding.split(": ")[1] for finding in findings] == unstable


def test_ignoring_the_whole_answer_is_not_a_pass(serve, tmp_path):
    result = accept(tmp_path, serve(behave).url, criteria(ignore=["result.*"]))
    assert result.returncode == 1
    assert "leaves nothing to compare" in result.stdout


def test_a_build_that_was_never_reached_is_invalid(refusing_url, tmp_path):
    result = accept(tmp_path, refusing_url, criteria(row("p95_ms", 20_000)))
    assert result.returncode == 2
    assert "no request reached" in result.stdout
    assert len(read_evidence(tmp_path)) == 4


@pytest.mark.parametrize("existing", ["out", "out/notes.txt"])
def test_earlier_output_is_never_overwritten(serve, tmp_path, existing):
    (tmp_path / existing).parent.mkdir(exist_ok=True)
    (tmp_path / existing).write_text("keep")
    server = serve(behave)
    result = accept(tmp_path, server.url, criteria())
    assert result.returncode == 2
    assert "not an empty folder" in result.stderr
    assert ((tmp_path / existing).read_text(), server.requests) == ("keep", [])


def test_an_interrupted_run_keeps_its_evidence_and_has_no_report(serve, tmp_path):
    accept(tmp_path, serve(behave).url, criteria())
    shutil.rmtree(tmp_path / "out")
    third_arrived = threading.Event()

    def stall(http):
        third_arrived.set()
        harness.hang(http)

    url = serve(except_on({3}, stall)).url
    command = harness.tool_command("accept.py", "agreed.json", "--url", url, "--out", "out")
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=harness.tool_environment(),
        # A test run in the background passes on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert third_arrived.wait(30)
        assert len(read_evidence(tmp_path)) == 2
        process.send_signal(signal.SIGINT)
    assert process.returncode == 2
    assert not (tmp_path / "out/report.json").exists()


def test_works_from_a_copy_of_the_folder_and_records_no_token(serve, tmp_path):
    copy = shutil.copytree(BLACKBOX, tmp_path / "checks")
    (tmp_path / "out").mkdir()
    server = serve(behave)
    assert accept(tmp_path, server.url, criteria(), folder=copy, PIPELINE_RESCUE_TOKEN="t0k").returncode == 0
    assert server.requests[0].headers["Authorization"] == "Bearer t0k"
    assert not any("t0k" in file.read_text() for file in (tmp_path / "out").iterdir())


def test_copied_alone_it_says_what_is_missing(tmp_path):
    shutil.copy(BLACKBOX / "accept.py", tmp_path)
    result = run("accept.py", folder=tmp_path)
    assert result.returncode == 2
    assert "the rest of its folder" in result.stderr


@pytest.mark.parametrize("args", [[], ["criteria/demo.json"], ["--verify", "a", "--out", "b"]])
def test_incomplete_or_mixed_arguments_are_invalid(args):
    result = run("accept.py", *args)
    assert result.returncode == 2
    assert "usage:" in result.stderr
