"""Turns criteria and evidence into a verdict. It reads no clock, so anyone gets the same report."""

from dataclasses import asdict
from typing import Any

from .criteria import OPERATORS, Criteria, Row
from .evidence import Evidence
from .metrics import METRICS, Measurement

Report = dict[str, Any]

MAX_PRINTED_FINDINGS = 10


def _judge_row(row: Row, measured: Measurement) -> dict[str, Any]:
    provable = not measured.is_lower_bound or row.op in (">", ">=")
    met = provable and OPERATORS[row.op](measured.value, row.threshold)
    return asdict(row) | asdict(measured) | {"result": "PASS" if met else "FAIL"}


def compute(criteria: Criteria, evidence: Evidence) -> Report:
    records = evidence.records
    rows = [_judge_row(row, METRICS[row.metric](criteria, records)) for row in criteria.rows]
    met = sum(row["result"] == "PASS" for row in rows)
    verdict = "PASS" if met == len(rows) else "FAIL"
    reason = f"{met} of {len(rows)} criteria met over {len(records)} requests"
    if all(record.failure == "unreachable" for record in records):
        verdict, reason, rows = "INVALID", f"no request reached {records[0].url}: {records[0].detail}", []
    return {
        "verdict": verdict,
        "reason": reason,
        "started_at": records[0].sent_at,
        "requests": criteria.requests,
        "time_limit_ms": criteria.time_limit_ms,
        "criteria_sha256": criteria.sha256,
        "evidence_sha256": evidence.sha256,
        "criteria": rows,
    }


def render(report: Report) -> str:
    lines = []
    id_width = max((len(row["id"]) for row in report["criteria"]), default=0)
    for row in report["criteria"]:
        value = f"{'over ' if row['is_lower_bound'] else ''}{row['value']:.10g}"
        measured = f"{row['metric']} is {value}, wanted {row['op']} {row['threshold']}"
        lines.append(f"{row['result']}  {row['id']:{id_width}}  {measured}")
        if row["result"] == "FAIL":
            notes = [f'"{row["source"]}"', *row["findings"][:MAX_PRINTED_FINDINGS]]
            if (left_out := len(row["findings"]) - MAX_PRINTED_FINDINGS) > 0:
                notes.append(f"and {left_out} more in the report")
            lines += [f"      {note}" for note in notes]
    lines += [f"{part} sha256: {report[f'{part}_sha256']}" for part in ("criteria", "evidence")]
    lines.append(f"{report['verdict']}: {report['reason']}")
    return "\n".join(lines)
