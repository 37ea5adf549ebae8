import json

import pytest

from tests.blackbox.doubling import (
    accept,
    behave,
    criteria,
    except_on,
    read_evidence,
    read_report,
    row,
    write_evidence,
)
from tests.blackbox.harness import answering, run


def verify(folder, *args):
    return run("accept.py", *args, "--verify", folder / "out")


@pytest.fixture
def failed_run(serve, tmp_path):
    assert accept(tmp_path, serve(except_on({4}, answering({}, 500))).url, criteria()).returncode == 1
    return tmp_path


@pytest.mark.parametrize(("failing", "code"), [((), 0), ((4,), 1)])
def test_an_untouched_run_gives_its_verdict_again_offline(serve, tmp_path, failing, code):
    server = serve(except_on(failing, answering({}, 500)))
    measured = accept(tmp_path, server.url, criteria())
    verified = verify(tmp_path, tmp_path / "agreed.json")
    assert (measured.returncode, verified.returncode) == (code, code)
    assert verified.stdout == f"The report agrees with its evidence and criteria.\n{measured.stdout}"
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("report.json", '"verdict": "FAIL"', '"verdict": "PASS"', 'reported "PASS", recomputed "FAIL"'),
        ("report.json", '"value": 0.25', '"value": 0', "criteria[1].value: reported 0, recomputed 0.25"),
        ("report.json", '"threshold": 0,', '"threshold": 1,', "criteria[1].threshold"),
        ("report.json", '"value": 0,', '"value": false,', "criteria[2].value"),
        ("report.json", '"verdict"', '"approved": true, "verdict"', "approved: reported true"),
        ("report.json", '"verdict"', '"verdict": "PASS", "verdict"', "'verdict' is repeated"),
        ("criteria.json", '"threshold": 0,', '"threshold": 1,', "measured under other criteria"),
        ("evidence.jsonl", '"status": 500', '"status": 200', "criteria[1].value"),
        ("evidence.jsonl", '"body": "{}"', '"body": "[]"', "evidence_sha256"),
        ("evidence.jsonl", '"status": 500', '"status": true', "line 4 is not an evidence record"),
        ("evidence.jsonl", '"elapsed_ms": ', '"elapsed_ms": -', "elapsed_ms is negative"),
        ("evidence.jsonl", '"status": 500,', "", "line 4 is not an evidence record"),
    ],
)
def test_an_edited_file_is_caught(failed_run, file, old, new, message):
    path = failed_run / "out" / file
    path.write_text(path.read_text().replace(old, new, 1))
    result = verify(failed_run)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("kept", "message"),
    [
        ([0, 1, 2], "has 3 lines"),
        ([0, 1, 2, 3, 3], "has 5 lines"),
        ([0, 1, 2, 1], "line 4 should be request 4"),
    ],
)
def test_dropped_added_or_swapped_requests_are_caught(failed_run, kept, message):
    records = read_evidence(failed_run)
    write_evidence(failed_run, [records[index] for index in kept])
    result = verify(failed_run)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize("file", ["criteria.json", "evidence.jsonl", "report.json"])
def test_a_missing_file_is_named(failed_run, file):
    (failed_run / "out" / file).unlink()
    result = verify(failed_run)
    assert result.returncode == 2
    assert f"cannot read {failed_run / 'out' / file}" in result.stderr


def test_a_run_under_softer_criteria_than_agreed_is_caught(serve, tmp_path):
    assert accept(tmp_path, serve(behave).url, criteria(row("error_rate", 0.5))).returncode == 0
    (tmp_path / "strict.json").write_text(json.dumps(criteria()))
    result = verify(tmp_path, tmp_path / "strict.json")
    assert result.returncode == 2
    assert "other criteria" in result.stderr


@pytest.mark.parametrize(
    ("timings", "p95"),
    [
        ([400] * 2 + [5] * 38, 5),
        ([400] * 3 + [5] * 37, 400),
        (range(20, 0, -1), 19),
        (range(1, 22), 20),
        ([7, 3], 7),
    ],
)
def test_p95_is_recomputed_by_nearest_rank(serve, tmp_path, timings, p95):
    accept(tmp_path, serve(behave).url, criteria(row("p95_ms", 20_000), requests=len(timings)))
    records = zip(read_evidence(tmp_path), timings, strict=True)
    write_evidence(tmp_path, [record | {"elapsed_ms": ms} for record, ms in records])
    report = read_report(tmp_path)
    report["criteria"][0]["value"] = -1
    (tmp_path / "out/report.json").write_text(json.dumps(report))
    assert f"criteria[0].value: reported -1, recomputed {p95}\n" in verify(tmp_path).stderr
