"""Results as a terminal shows them. An answer comes as the API's JSON, which is all that --server has."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING

import click
import humanize

from rescue_app.cli.remote import Json
from rescue_app.core import format
from rescue_app.core.baselines.citation import cite
from rescue_app.core.escape import UNPRINTABLE

if TYPE_CHECKING:
    from rescue_app.services.check.trial import Trial

_DIFFERENCES_SHOWN, _FINDINGS_SHOWN, _GAPS_SHOWN = 10, 5, 5
_STATUS_COLOURS = {"PASS": "green", "FAIL": "red", "UNKNOWN": "yellow"}
_VERDICT_COLOURS = {None: "green", "broken": "red", "cannot_tell": "yellow"}


def investigation(answer: Json) -> str:
    decision, causes = answer["agentRun"]["decision"], answer["causes"]
    verdict = click.style(decision["pipelineStatus"], fg=_VERDICT_COLOURS[decision["reviewKind"]], bold=True)
    lines = [
        f"{plain(answer['target'])}: {verdict}",
        _labelled("Why", decision["decisionSummary"]),
        _labelled("Likely issue", decision["likelyIssue"]),
        _labelled("Next", decision["recommendedHumanAction"]),
        _labelled("Valid until", format.moment(datetime.fromisoformat(answer["validUntil"]))),
    ]
    if answer["notSavedReason"]:
        lines.append(_labelled("Not saved", answer["notSavedReason"]))
    lines += [_labelled(f"Cause ({c['certainty']})", f"{c['title']}, at {c['node']}") for c in causes]
    # Not wrapped, so that it can be copied.
    lines += [
        plain(f"  {_command_label(c):<19}{c['command']}")
        for c in causes
        if c["command"] and not c["advisory"]
    ]
    for detail in [each for cause in causes for each in cause.get("details", ())][:_FINDINGS_SHOWN]:
        lines.append(_labelled("Finding", detail["text"]))
        lines += [plain(f"  {'Its rows':<19}{detail['sql']}")] if detail["sql"] else []
    lines += [*_reach(answer), *_differences(answer["comparison"]), "", *_checks(answer["checks"])]
    if not_live := [
        _labelled("Not live", f"{entry['step']}: {reason} {entry['summary']}")
        for entry in answer["timeline"]
        if (reason := entry["evidence"]["fallbackReason"])
    ]:
        lines += ["", *not_live]
    return "\n".join(lines)


def _command_label(cause: Json) -> str:
    """Rebuilding is no use until the bad rows have been repaired."""
    return "Then rebuild" if cause.get("rebuild", {}).get("afterRepair") else "Command"


def _reach(answer: Json) -> Iterator[str]:
    if first := next((step for step in answer["path"] if step["firstBroken"]), None):
        yield _labelled("First broken step", f"{first['name']} ({first['kind']})")
    if affected := answer["affected"]:
        names = [each["name"] + (f" ({each['owner']})" if each["owner"] else "") for each in affected]
        yield _labelled("Affects", format.listed(names, 10))
    gaps = answer["coverage"]["gaps"]
    checked = f"{format.count(answer['coverage']['checked'], 'node')} checked live"
    yield _labelled("Coverage", f"{checked}, with {format.count(len(gaps), 'gap') if gaps else 'no gap'}.")
    for gap in gaps[:_GAPS_SHOWN]:
        yield _labelled("Gap", f"{gap['node']}, {gap['what']}: {gap['why']}")
    if more := gaps[_GAPS_SHOWN:]:
        yield _labelled("Gap", f"and {len(more)} more; --json lists them.")


def _differences(comparison: Json) -> Iterator[str]:
    notable = [each for each in comparison["differences"] if not each["allowed"]]
    for each in notable[:_DIFFERENCES_SHOWN]:
        cited = cite(*(each[field] for field in ("path", "change", "old", "new", "baseline", "version")))
        yield _labelled(f"Differs ({each['risk']})", cited)
    if more := notable[_DIFFERENCES_SHOWN:]:
        yield _labelled("Differs", f"in {len(more)} more; --json lists them.")
    for use in comparison["baselines"]:
        if use["drifted"]:
            yield _labelled("Drifted", f"{use['kind']} v{use['version']}: {format.listed(use['drifted'])}")


def _checks(checks: Sequence[Json]) -> list[str]:
    rows = [
        (
            click.style(check["status"], fg=_STATUS_COLOURS[check["status"]]),
            plain(check["id"]) + ("" if check["mode"] == "REQUIRED" else " (advisory)"),
            *(plain(check[column]) for column in ("subject", "observed", "expected")),
        )
        for check in checks
    ]
    return table([("RESULT", "CHECK", "SUBJECT", "OBSERVED", "EXPECTED"), *rows])


def trials(results: Sequence["Trial"]) -> str:
    return "\n".join(
        f"  {click.style('PROBLEM', fg='red')}  {trial.subject}: {trial.problem}"
        if trial.problem
        else f"  works    {trial.subject}{_cost(trial)}"
        for trial in results
        if trial.subject
    )


def _cost(trial: "Trial") -> str:
    if trial.cost is None:
        return ""
    billed = trial.cost.bytes_billed
    size = "" if billed is None else f", {humanize.naturalsize(billed, binary=True)} billed"
    return f": {trial.cost.seconds * 1000:,.0f} ms{size}"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    shown = {cell: len(click.unstyle(cell)) for cell in set(chain(*rows))}
    widths = [max(shown[cell] for cell in column) for column in zip(*rows, strict=True)]
    padded = (
        [cell + " " * (width - shown[cell]) for cell, width in zip(row, widths, strict=True)] for row in rows
    )
    return [f"  {'  '.join(row)}".rstrip() for row in padded]


def _labelled(label: str, text: str) -> str:
    width = min(shutil.get_terminal_size((120, 24)).columns, 120)
    return plain(textwrap.fill(text, width, initial_indent=f"  {label:<19}", subsequent_indent=" " * 21))


def plain(text: str) -> str:
    return UNPRINTABLE.sub(" ", text)
