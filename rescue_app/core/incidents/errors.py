"""Tells whether two error messages report the same fault, whatever names, ids and times each one holds."""

import re
from collections.abc import Collection, Iterable
from zlib import crc32

from rescue_app.core.checks.model import Check
from rescue_app.core.checks.sync_age import recent_runs
from rescue_app.core.nodes import Job, Table
from rescue_app.core.situation import Situation

# One quoted word, or a word with a digit or a separator in it. An exception's class is not a name.
_NAME = re.compile(
    r"""(["'`])[^\s"'`]+\1|(?<![\w./-])(?![\w.]*(?:Error|Exception)\b)[\w./-]*(?:\d|\w[_./]\w)[\w./-]*"""
)
_LONGEST, _MOST_ERRORS, _ENOUGH_WORDS = 500, 5, 4


def errors_of(situation: Situation, node: Job | Table, checks: Collection[Check]) -> tuple[str, ...]:
    """Return a fingerprint of each error behind the node's failed checks."""
    failed = {each.id for each in checks if each.failed}
    said, names = [], [node.name]
    if isinstance(node, Table):
        record = situation.record_of(node)
        said += [record.failure.attempt.message] if failed and record and record.failure else []
    elif failed and (facts := situation.job_facts(node)):
        runs = recent_runs(situation, node, facts) if facts.last_sync_failed else ()
        said += [each.reason or "" for each in runs if each.outcome == "failed"][:1]
        alerts = (each for check in sorted(failed) for each in facts.alerts.get(check, ()))
        said += [each.message or each.code for each in alerts if each.code not in node.accept_warnings]
        names += [facts.schema or "", *(each.name for each in situation.scope.nodes_of(node.pipeline))]
    found = (fingerprint(text, names) for text in said)
    return tuple(dict.fromkeys(filter(None, found)))[:_MOST_ERRORS]


def fingerprint(text: str, names: Iterable[str] = ()) -> str:
    """Return a checksum of each word that is not a name, so that the message itself need not be stored."""
    words = set(_words(_NAME.sub(" ", text[:_LONGEST]))) or set(_words(text[:_LONGEST]))
    words -= {part for name in names for part in name.lower().split(".")}
    return " ".join(sorted(f"{crc32(word.encode(errors='replace')) % 2**16:x}" for word in words))


def is_among(error: str, others: Iterable[str]) -> bool:
    """Whether one of the others is the same error. A long one may differ by one word, such as a name."""
    ours = set(error.split())
    return any(
        ours == theirs
        or (len(ours & theirs) >= _ENOUGH_WORDS and len(ours - theirs) <= 1 >= len(theirs - ours))
        for theirs in (set(each.split()) for each in others)
    )


def agree(ours: Collection[str], theirs: Collection[str]) -> bool:
    """Whether two nodes share an error, or neither gives one."""
    return any(is_among(each, theirs) for each in ours) or not (ours or theirs)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.lower())
