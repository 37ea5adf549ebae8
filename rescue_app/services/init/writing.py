"""The draft as commented YAML. Names come from outside, so every one is quoted or known to be plain."""

import json
import re
from collections.abc import Iterator
from datetime import timedelta

from rescue_app.config.dbt_names import schemas_built_in
from rescue_app.connectors import KINDS
from rescue_app.core import schedules
from rescue_app.dbt.manifest_file import MANIFEST
from rescue_app.runtime.redaction import Redactor
from rescue_app.services.init.draft import WAREHOUSE, DbtDraft, Draft, PipelineDraft, TableDraft

WAREHOUSE_VARIABLE = "WAREHOUSE_URL"
_NOT_TEXT = ("null", "true", "false", "yes", "no", "on", "off", "y", "n")
_LOOKBACK = timedelta(days=14)
_TIDY = Redactor(())
_HEADER = """\
# Written by `rescue init`. It holds no secret: ${NAME} is read from the environment.
# `rescue check` tries each connection, and `rescue investigate` gives the verdicts.
# `max_age: unknown` leaves a table's age unchecked. Set a limit, or `none` if it need not get new rows.
"""


def render(draft: Draft) -> str:
    lines = [_HEADER.rstrip()]
    if draft.notes:
        lines += ["#", "# Gaps:", *(f"# - {_TIDY.line(note, 1200)}" for note in draft.notes)]
    if draft.connectors:
        lines += ["", "connectors:"]
        for name, values in draft.connectors.items():
            lines += [f"  {name}:", *(f"    {key}: {json.dumps(value)}" for key, value in values.items())]
    is_read = bool(draft.dbt) or any("warehouse" in values for values in draft.connectors.values())
    if is_read or draft.origins or any(pipeline.tables for pipeline in draft.pipelines.values()):
        section = ["warehouses:", f"  {WAREHOUSE}:", f'    url: "${{{WAREHOUSE_VARIABLE}}}"']
        if draft.dbt:
            section.append("    timezone: UTC  # of columns that carry none, as dbt assumes")
        for origin in draft.origins:
            section += [f"  {_text(origin.name)}:", f'    url: "${{{origin.variable}}}"']
        lines += ["", *_unless(not is_read and not any(pipeline.kept for pipeline in draft.kept), section)]
    lines += ["", "pipelines:"]
    for pipeline in draft.pipelines.values():
        if pipeline.left_out:
            lines.append(f"  # Left out: {_TIDY.line(pipeline.left_out)}.")
        dbt = draft.dbt if draft.dbt and draft.dbt.pipeline is pipeline else None
        lines += [*_indented(_unless(bool(pipeline.left_out), list(_pipeline(pipeline, dbt)))), ""]
    return "\n".join(lines)


def _pipeline(pipeline: PipelineDraft, dbt: DbtDraft | None) -> Iterator[str]:
    yield f"{_text(pipeline.id)}:"
    yield f"  title: {_label(pipeline.title) if _TIDY.line(pipeline.title) else _text(pipeline.id)}"
    if pipeline.connector and pipeline.connection:
        yield f"  connector: {pipeline.connector}"
        schedule = f"  # schedule: {schedules.describe(pipeline.schedule)}" if pipeline.schedule else ""
        yield f"  connection: {_text(pipeline.connection)}{schedule}"
    if pipeline.triggered_by:
        yield f"  triggered_by: {_text(pipeline.triggered_by)}"
    if pipeline.accept_warnings:
        yield from ["  accept_warnings:", *(f"    - {_text(code)}" for code in pipeline.accept_warnings)]
    if pipeline.max_sync_age:
        yield f"  max_sync_age: {_span(pipeline.max_sync_age)}  # {pipeline.why}"
    if dbt:
        yield from _indented([f"warehouse: {WAREHOUSE}", "dbt:", *_indented(list(_project(dbt)))])
    if pipeline.tables:
        kind = KINDS.get(pipeline.connector or "")  # a connector with a load column is named after its kind
        default = kind.load_column if kind else None
        # Where the whole pipeline is commented out, once is enough.
        unused = not pipeline.kept and not pipeline.left_out
        yield from _indented(_unless(unused, ["tables:"] if dbt else [f"warehouse: {WAREHOUSE}", "tables:"]))
        for table in pipeline.tables:
            yield from _indented(_indented(_unless(bool(table.left_out), list(_table(table, default)))))


def _project(dbt: DbtDraft) -> Iterator[str]:
    yield f"artifacts: {_text(dbt.artifacts)}  # models, tests, sources and exposures are read from here"
    if dbt.manifest != MANIFEST:
        yield f"manifest: {_text(dbt.manifest)}"
    for schema in schemas_built_in(dbt.selection.manifest)[:1]:
        yield f"builds_in: {_text(schema)}  # a manifest of another target, such as dev, is refused"
    for key, selectors in ("exclude", dbt.exclude), ("empty_until_filled", dbt.empty_until_filled):
        if selectors:
            yield from [f"{key}:", *(f"  - {_text(each)}" for each in selectors)]


def _table(table: TableDraft, default_column: str | None) -> Iterator[str]:
    yield f"- name: {_text(table.name)}" + (
        f"  # left out: {_TIDY.line(table.left_out)}" if table.left_out else ""
    )
    column = table.learnt_column
    if (column and column != default_column) or (table.left_out and not table.column):
        yield f"  loaded_at: {_text(column or 'YOUR_COLUMN')}"
    if table.learnt_limit or not table.dbt:
        limit = _span(table.limit) if table.limit else "unknown"
        yield f"  max_age: {limit}" + (f"  # {table.why}" if table.why else "")
    if source := table.source:
        by = f", column: {_text(source.column)}" if source.column else ""
        where = f"warehouse: {_text(source.origin.name)}, name: {_text(source.name)}"
        yield f"  source: {{{where}{by}, reconcile: true}}"
    if table.may_be_empty:
        yield "  allow_empty: until_filled"
    if table.load_window:
        yield f"  volume: {{window: {_span(table.load_window)}}}  # half the wait between syncs"
    if table.partition_column:
        yield f"  partition_column: {_text(table.partition_column)}  # the table demands a filter on it"
        yield f"  lookback: {_span(max(_LOOKBACK, table.limit or _LOOKBACK))}"


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _unless(commented: bool, lines: list[str]) -> list[str]:
    return [f"# {line}" for line in lines] if commented else lines


def _label(text: str) -> str:
    return _text(_TIDY.line(text))


def _text(text: str) -> str:
    if re.fullmatch(r"[A-Za-z_][\w.-]*( [\w.-]+)*", text, re.ASCII) and text.lower() not in _NOT_TEXT:
        return text
    # A JSON string is a YAML string. A name must not be able to read a variable.
    quoted = json.dumps(re.sub(r"\$(?=\{[^}]*\})", "$$", text), ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in quoted)


def _span(span: timedelta) -> str:
    seconds = max(round(span.total_seconds()), 1)
    unit, size = next(
        each for each in (("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1)) if not seconds % each[1]
    )
    return f"{seconds // size}{unit}"
