"""Finds the setting or command that closes each kind of gap.

A gap has no id, so some are recognised by phrases in their text. Rewording such a gap must be matched here.
"""

import json
import re
import shlex
from dataclasses import dataclass

from rescue_app.core.graph import Graph
from rescue_app.core.nodes import Dashboard, Gap, Job, Table
from rescue_app.core.spec import CheckMode

_DBT_RESULTS = ("dbt build", "dbt tests", "dbt results")


@dataclass(frozen=True)
class Closing:
    """How to close a gap. If it has neither a setting nor a command, the gap's own text says what to do."""

    title: str
    setting: str = ""  # YAML to merge into rescue.yml. COLUMN and the like are the user's to fill in
    command: str = ""
    by_itself: bool = False  # it closes as history builds up
    by_choice: bool = False  # the settings ask for it, so nobody needs to close it
    unknowable: bool = False  # nobody can close it

    @property
    def is_work(self) -> bool:
        return not (self.by_itself or self.by_choice or self.unknowable)


def closing(graph: Graph, pipeline: str | None, gap: Gap) -> Closing:
    members = graph.members(gap.node) if ":" in gap.node and gap.node in graph.targets else []
    node = next((each for each in members if each.pipeline == pipeline), None)
    if gap.unknowable:
        return Closing(f"Cannot be checked: {gap.what}", unknowable=True)
    if gap.what == "live evidence":
        return Closing("It could not be read", command="rescue check")
    if gap.what == "accepted warnings":
        return Closing("Some warnings are accepted", _of_pipeline(pipeline, "accept_warnings: []"))
    match node:
        case Dashboard():
            setting = f"dashboards:\n  {_scalar(node.name)}:\n    reads: [SCHEMA.TABLE]"
            return Closing("Nothing says what it reads", setting)
        case Job() if gap.what == "tables":
            lines = ("warehouse: WAREHOUSE", "tables:", "  - name: SCHEMA.TABLE", "    max_age: 26h")
            return Closing("Nothing checks what the job loads", _of_pipeline(pipeline, *lines))
        case Job() if gap.what == "publisher":
            setting = f"connectors:\n  {_scalar(node.connector)}:\n    publisher: WAREHOUSE"
            return Closing("The publisher is not read", setting)
        case Table() if found := _of_table(graph, node, gap):
            return found
    return Closing(f"Not checked: {gap.what}")


def _of_table(graph: Graph, table: Table, gap: Gap) -> Closing | None:
    if table.unchecked:
        return Closing("It is never read")
    if gap.what in _DBT_RESULTS or (gap.what == "lag" and "No dbt build" in gap.why):
        is_missing = "on record" in gap.why
        return Closing("dbt's results do not reach us", command="rescue dbt -- build") if is_missing else None
    if gap.what == "age":
        return _of_age(table)
    if gap.what == "lag":
        return _of_lag(graph, table, gap)
    if gap.what == "load volume":
        return Closing("The usual size of a load is not learnt yet", by_itself=True)
    if gap.what == "contents" and "not learnt yet" in gap.why:
        return Closing("Usual contents are not learnt yet", command=_learn(table), by_itself=True)
    if gap.what == "contents" and "`rescue baselines learn`" in gap.why:
        return Closing("Contents need more time to be read", command=_learn(table))
    return None


def _learn(table: Table) -> str:
    return f"rescue baselines learn {shlex.quote(table.pipeline)}"


def _of_age(table: Table) -> Closing:
    if table.freshness.limit is not None and table.freshness.mode is CheckMode.ADVISORY:
        return Closing("The age limit is only advisory", _entry(table, "mode: REQUIRED"))
    column = () if table.probe.column else ("loaded_at: COLUMN",)
    setting = _entry(table, *column, "max_age: 26h")
    if table.freshness.is_waived:
        return Closing("No age limit, by choice", setting, by_choice=True)
    return Closing("No age limit", setting)


def _of_lag(graph: Graph, model: Table, gap: Gap) -> Closing:
    if gap.why.startswith("Nothing says when") and " is loaded" in gap.why:
        above = (each for each in graph.upstream(model.id) if f"when {each.name} is loaded" in gap.why)
        if isinstance(untimed := next(above, None), Table):
            return Closing("An input has no load time", _entry(untimed, "loaded_at: COLUMN"))
    return Closing("It could fall behind unseen", _entry(model, "loaded_at: COLUMN"))


def _entry(table: Table, *lines: str) -> str:
    own = (f"    {line}" for line in lines)
    return _of_pipeline(table.pipeline, "tables:", f"  - name: {_scalar(table.name)}", *own)


def _of_pipeline(pipeline: str | None, *lines: str) -> str:
    return "\n".join(["pipelines:", f"  {_scalar(pipeline or '')}:", *(f"    {line}" for line in lines)])


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"(?i)(?!(true|false|null)$)[a-z_][\w.-]*( [\w.-]+)*", text)
    return text if is_plain else json.dumps(text, ensure_ascii=False)
