"""What the way in which a dbt project's results arrive leaves unseen."""

import shlex
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from rescue_app.core import format
from rescue_app.core.checks.builds import DEFAULT_LAG
from rescue_app.core.dbt_runs.history import Command, Run
from rescue_app.core.dbt_runs.tables import nodes_of
from rescue_app.core.facts.dbt import TableRecord
from rescue_app.core.graph import Graph

_NO_LOG = (
    "No log of production's runs of dbt Core can be read, so a run that writes no results shows only once "
    "its models are late. Share dbt's `logs` folder beside `artifacts`, or run `rescue dbt -- build`."
)
_MAY_BE_SAMPLE = (
    "Fusion's results hold neither its flags nor its SQL, so a run with `--sample` would pass for a whole "
    "build. Run `rescue dbt -- build`, or send only the results of whole builds."
)
_STORE_UNREAD = "The store cannot be read, so a failure that was sent to another process is unseen."


@dataclass(frozen=True)
class ProjectGaps:
    graph: Graph
    project: str
    runs: Sequence[Run]
    records: Mapping[str, TableRecord]
    unmatched: Callable[[Command], Sequence[str]]  # the terms of its selection that match no node
    now: datetime

    def listed(self, *, has_log: bool, store_is_unread: bool) -> dict[str, str]:
        """Return why each thing is unseen."""
        gaps = {
            "dbt crashes": not (has_log or self._hears_of_crashes) and _NO_LOG,
            "dbt selection": next(self._mistyped(), None),
            "dbt samples": any(run.may_be_trial and self._is_relied_on(run) for run in self.runs)
            and _MAY_BE_SAMPLE,
            "dbt uploads": store_is_unread and _STORE_UNREAD,
        }
        return {what: why for what, why in gaps.items() if why}

    @property
    def _hears_of_crashes(self) -> bool:
        models = (table for table, node in nodes_of(self.graph, self.project).values() if not node.is_source)
        return any(run.is_from_wrapper for run in self.runs) or any(t.job or t.trigger for t in models)

    def _mistyped(self) -> Iterator[str]:
        """Such a run matters until every model has been built since, or those that it missed are late."""
        recent = (run for run in self.runs if run.started_at > self.now - DEFAULT_LAG)
        for run in sorted(recent, key=lambda run: run.started_at, reverse=True):
            if run.command.which not in ("build", "run") or run.command.selects_by_state:
                continue
            terms = self.unmatched(run.command)
            if (terms or run.selected_nothing) and self._built_at[:1] < [run.started_at]:
                typed = shlex.join(["dbt", *run.command.arguments])[:200]
                found = f"found no node for {format.listed(terms)[:200]}" if terms else "selected nothing"
                yield f"`{typed}` at {format.moment(run.started_at)} {found}. Check its selection."

    def _is_relied_on(self, run: Run) -> bool:
        """Whether the last build of any model may be this run's."""
        first = bisect_left(self._built_at, run.started_at)
        return any(at <= (run.ended_at or run.heard_at) for at in self._built_at[first : first + 1])

    @cached_property
    def _built_at(self) -> list[datetime]:
        """When each model's last build ended, in order."""
        models = (record for name, record in self.records.items() if name.startswith("model."))
        return sorted(record.builds[0].ended_at for record in models if record.builds)
