"""Rebuilds a run's results from dbt's log, for when the next command has overwritten them."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from rescue_app.dbt.log import LoggedRun, NodeLine
from rescue_app.dbt.log_dates import DatedRun
from rescue_app.dbt.manifest import TABLE_TYPES, Manifest, Node
from rescue_app.dbt.run_results import RunResults

_STATUSES = {"OK": "success", "PARTIALLY": "partial success", "SKIP": "skipped"}
_RESPONSE = re.compile(r"\[(?P<code>\w+)(?:(?: \d+)? (?P<rows>\d{1,18}) in )?[^\[]*$")
_IN_A_NAME = re.compile(r"[\w$]")
_BATCH = re.compile(r"batch (\d{4})(?:-(\d\d))?(?:-(\d\d))?(?:T(\d\d))? of ")


class _LoggedResults(RunResults):
    @cached_property
    def id(self) -> str:
        return run_id(self.metadata.invocation_id)


def run_id(invocation: str) -> str:
    return f"log {invocation}"


def results_of(run: DatedRun, unique_ids: Collection[str], manifest: Manifest) -> RunResults:
    """Return these nodes' results, except any that were built in another schema than the manifest's."""
    logged = run.logged
    nodes = {name: manifest.everything[name] for name in unique_ids if name in manifest.everything}
    return _LoggedResults.model_validate(
        {
            "metadata": {
                "dbt_schema_version": "/run-results/",
                "generated_at": run.heard_at,
                "invocation_id": logged.id,
            },
            "elapsed_time": (run.heard_at - run.started_at).total_seconds(),
            "args": asdict(logged.command)
            | {"target": logged.given_target, "empty": logged.is_trial, "full_refresh": logged.in_full},
            "results": [
                _result(run, name, node) for name, node in nodes.items() if _is_at(logged.nodes[name], node)
            ],
        }
    )


def is_elsewhere(run: LoggedRun, manifest: Manifest) -> bool:
    """Whether it built most of its models in other schemas than the manifest's."""
    models = (name for name in run.nodes if name.startswith("model.") and name in manifest.tables)
    same = [_is_at(run.nodes[name], manifest.tables[name]) for name in models]
    return 2 * sum(same) < len(same)


def _is_at(line: NodeLine, node: Node) -> bool:
    """Whether the line names this very node. Runs that overlap give their threads the same names."""
    if line.word == "SKIP" or node.resource_type not in (*TABLE_TYPES, "test"):
        return True
    name = node.name if node.resource_type == "test" else ".".join(node.relation[1:])
    before, named, after = f" {line.rest} ".casefold().rpartition(name.casefold())
    return bool(named and before[-1] in " ." and not _IN_A_NAME.match(after))


def _result(run: DatedRun, unique_id: str, node: Node) -> dict[str, Any]:
    line, batches = run.logged.nodes[unique_id], run.logged.batches.get(unique_id, [])
    response = _RESPONSE.search(line.rest)
    spans = [(span, each.word == "OK") for each in batches if (span := _span(each))]
    return {
        "unique_id": unique_id,
        "status": _STATUSES.get(line.word, line.word.lower()),
        "timing": [{"started_at": line.started_at + run.shift, "completed_at": line.ended_at + run.shift}],
        "message": next(filter(None, (each.error for each in (line, *batches))), ""),
        "failures": line.rest.partition(" ")[0],
        "adapter_response": {"code": response["code"], "rows_affected": response["rows"]} if response else {},
        "relation_name": node.relation_name,
        "compiled_code": node.compiled_code,
        "batch_results": {
            "successful": [span for span, succeeded in spans if succeeded],
            "failed": [span for span, succeeded in spans if not succeeded],
        },
    }


def _span(batch: NodeLine) -> tuple[datetime, datetime] | None:
    """A batch is named by its year, month, day or hour."""
    if named := _BATCH.search(batch.rest):
        with suppress(ValueError, OverflowError):
            year, month, day, hour = named.groups()
            start = datetime(int(year), int(month or 1), int(day or 1), int(hour or 0), tzinfo=UTC)
            if day:
                return start, start + (timedelta(hours=1) if hour else timedelta(days=1))
            return start, (start + timedelta(days=31 if month else 366)).replace(day=1)
    return None
