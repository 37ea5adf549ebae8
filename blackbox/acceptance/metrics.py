"""The four metrics, each a pure function of the criteria and the evidence."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .criteria import Case, Criteria
from .evidence import Record
from .paths import look_up
from .values import differences, is_wholly_ignored


@dataclass(frozen=True)
class Measurement:
    value: float
    findings: list[str]
    is_lower_bound: bool = False


class _NoAnswer(Exception):
    """A request gave nothing to compare, which must never count as agreement."""


def _error(record: Record, criteria: Criteria) -> str | None:
    if record.failure:
        return f"{record.failure}: {record.detail}"
    if record.status != 200:
        return f"HTTP {record.status}"
    if record.elapsed_ms > criteria.time_limit_ms:
        return f"slower than the limit of {criteria.time_limit_ms} ms"
    return None


def _answer(record: Record, criteria: Criteria) -> object:
    if error := _error(record, criteria):
        raise _NoAnswer(f"no answer in round {record.round}: {error}")
    try:
        return record.answer()
    except ValueError as error:
        raise _NoAnswer(f"the answer in round {record.round} is not valid JSON: {error}") from None


def _count_cases(
    criteria: Criteria, records: list[Record], faults_of: Callable[[Case, list[Record]], Iterator[str]]
) -> Measurement:
    """A case counts once, however many of its fields are at fault."""
    count, findings = 0, []
    for case in criteria.cases:
        try:
            faults = list(faults_of(case, [record for record in records if record.case == case.id]))
        except _NoAnswer as error:
            faults = [str(error)]
        count += bool(faults)
        findings += [f"{case.id}: {fault}" for fault in faults]
    return Measurement(count, findings)


def p95_ms(criteria: Criteria, records: list[Record]) -> Measurement:
    """Nearest rank over every request, failed ones included."""
    rank = math.ceil(len(records) * 95 / 100)
    ranked = sorted(records, key=lambda record: record.elapsed_ms)
    findings = [
        f"request {record.request} ({record.case}): {record.elapsed_ms} ms"
        for record in reversed(ranked[rank - 1 :])
    ]
    # A request that was cut off would have taken longer, by an amount that nobody measured.
    at_rank = ranked[rank - 1]
    cut_off = at_rank.failure == "timeout" or at_rank.elapsed_ms > criteria.time_limit_ms
    if cut_off:
        findings.insert(0, f"request {at_rank.request} was cut off, so the true value is higher")
    return Measurement(at_rank.elapsed_ms, findings, is_lower_bound=cut_off)


def error_rate(criteria: Criteria, records: list[Record]) -> Measurement:
    findings = [
        f"request {record.request} ({record.case}): {error}"
        for record in records
        if (error := _error(record, criteria))
    ]
    return Measurement(len(findings) / len(records), findings)


def mismatches(criteria: Criteria, records: list[Record]) -> Measurement:
    def faults_of(case: Case, rounds: list[Record]) -> Iterator[str]:
        answer = _answer(rounds[0], criteria)
        for path, expected in case.expect.items():
            for found in differences(expected, look_up(answer, path), path=path):
                yield found.describe("expected", "got")

    return _count_cases(criteria, records, faults_of)


def rerun_diffs(criteria: Criteria, records: list[Record]) -> Measurement:
    def faults_of(case: Case, rounds: list[Record]) -> Iterator[str]:
        first, second = _answer(rounds[0], criteria), _answer(rounds[1], criteria)
        if is_wholly_ignored(first, criteria.ignore):
            yield "the ignore list leaves nothing to compare"
        for found in differences(first, second, criteria.ignore):
            yield found.describe("first", "then")

    return _count_cases(criteria, records, faults_of)


METRICS = {metric.__name__: metric for metric in (p95_ms, error_rate, mismatches, rerun_diffs)}
