"""A service that doubles numbers, and criteria for it: accept.py must know nothing about the product."""

import json

from tests.blackbox.harness import run


def right_answer(http):
    return {"result": {"double": http.call.body["n"] * 2, "ok": True}}


def behave(http):
    http.reply(right_answer(http))


def except_on(numbers, misbehave):
    return lambda http: (misbehave if http.call.number in numbers else behave)(http)


def row(metric, threshold, op="<="):
    return {"id": metric, "metric": metric, "op": op, "threshold": threshold, "source": f"Mind {metric}."}


def case(n):
    expect = {"result.double": n * 2, "result.ok": True}
    return {"id": f"n{n}", "method": "POST", "path": "/double", "body": {"n": n}, "expect": expect}


def criteria(*rows, **conditions):
    usual_rows = [row("p95_ms", 20_000), row("error_rate", 0), row("mismatches", 0), row("rerun_diffs", 0)]
    return {
        "criteria": list(rows) or usual_rows,
        "conditions": {"requests": 4, "time_limit_ms": 30_000, "cases": [case(1), case(2)]} | conditions,
    }


def accept(scratch, url, document, **options):
    file = scratch / "agreed.json"
    file.write_bytes(document if isinstance(document, bytes) else json.dumps(document).encode())
    return run("accept.py", file, "--url", url, "--out", scratch / "out", **options)


def read_report(folder):
    return json.loads((folder / "out/report.json").read_bytes())


def read_evidence(folder):
    return [json.loads(line) for line in (folder / "out/evidence.jsonl").read_bytes().splitlines()]


def write_evidence(folder, records):
    (folder / "out/evidence.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def values(folder):
    return {row["id"]: row["value"] for row in read_report(folder)["criteria"]}
