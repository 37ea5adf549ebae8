"""Makes the requests, writes a line for each, and reads the lines back."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from pathlib import Path

from false_green import Invalid, send

from .criteria import Case, Criteria
from .values import parse_json


@dataclass(frozen=True)
class Record:
    request: int
    round: int
    case: str
    url: str
    sent_at: str
    elapsed_ms: float | int
    status: int | None
    failure: str | None
    detail: str
    criteria_sha256: str
    body: str  # Bytes that are not UTF-8 are kept as surrogate escapes.

    def answer(self) -> object:
        return parse_json(self.body.encode(errors="surrogateescape"))


@dataclass(frozen=True)
class Evidence:
    records: list[Record]
    sha256: str


def _schedule(criteria: Criteria) -> Iterator[tuple[int, int, Case]]:
    """Request number, round and case: the table in order, over and over."""
    for index in range(criteria.requests):
        finished_rounds, position = divmod(index, len(criteria.cases))
        yield index + 1, finished_rounds + 1, criteria.cases[position]


def collect(criteria: Criteria, url: str, file: Path) -> None:
    # Exclusive creation stops two runs from sharing a folder; line buffering keeps an interrupted run.
    with file.open("x", buffering=1, encoding="utf-8", newline="\n") as lines:
        for number, round_number, case in _schedule(criteria):
            sent_at = datetime.now(UTC).isoformat(timespec="milliseconds")
            reply = send(case.method, url + case.path, case.body, criteria.time_limit_ms / 1000)
            record = Record(
                request=number,
                round=round_number,
                case=case.id,
                url=url + case.path,
                sent_at=sent_at,
                elapsed_ms=round(reply.elapsed_ms, 3),
                status=reply.status,
                failure=reply.failure,
                detail=reply.detail,
                criteria_sha256=criteria.sha256,
                body=reply.body.decode(errors="surrogateescape"),
            )
            lines.write(json.dumps(asdict(record)) + "\n")


def _read_record(line: bytes) -> Record:
    record = Record(**parse_json(line))
    for field in fields(record):
        value = getattr(record, field.name)
        if isinstance(value, bool) or not isinstance(value, field.type):  # type: ignore[arg-type]
            raise ValueError(f"{field.name} has the wrong type")
    if record.elapsed_ms < 0:
        raise ValueError("elapsed_ms is negative")
    return record


def load(file: Path, criteria: Criteria) -> Evidence:
    """Refuses evidence that is not exactly the run these criteria ask for."""
    try:
        raw = file.read_bytes()
    except OSError as error:
        raise Invalid(f"cannot read {file}: {error.strerror}") from None
    lines = raw.splitlines()
    records = []
    for line, (number, round_number, case) in zip(lines, _schedule(criteria), strict=False):
        place = f"{file} line {number}"
        try:
            record = _read_record(line)
        except (TypeError, ValueError) as error:
            raise Invalid(f"{place} is not an evidence record: {error}") from None
        if record.criteria_sha256 != criteria.sha256:
            raise Invalid(f"{place} was measured under other criteria: their SHA-256 digests differ")
        if (record.request, record.round, record.case) != (number, round_number, case.id):
            raise Invalid(f"{place} should be request {number}, round {round_number}, case {case.id!r}")
        records.append(record)
    if len(lines) != criteria.requests:
        raise Invalid(f"{file} has {len(lines)} lines, but the criteria ask for {criteria.requests} requests")
    return Evidence(records, hashlib.sha256(raw).hexdigest())
