"""A dbt source's freshness, as the settings of a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from rescue_app.connectors import KINDS, LOADER_COLUMNS
from rescue_app.core.spec import Severity
from rescue_app.dbt.freshness import freshness_filter, load_time
from rescue_app.dbt.manifest import Source
from rescue_app.warehouse.queries import single_condition, single_select

LOAD_COLUMNS = (*LOADER_COLUMNS, "_loaded_at", "loaded_at", "_etl_loaded_at")


@dataclass(frozen=True)
class SourceRules:
    limit: timedelta | None = None
    only_warns: bool = False
    column: str | None = None
    computed: bool = False  # `column` is an SQL expression
    filter: str | None = None
    problem: str | None = None  # why dbt's way to read its time cannot be used
    loader: str | None = None  # a kind of connector

    def beneath(self, own: dict[str, Any], loader_column: str | None) -> dict[str, Any]:
        """Return the table's settings, with those from the file (`own`) overriding dbt's."""
        values: dict[str, Any] = {"filter": self.filter} if self.filter else {}
        if "loaded_at" not in own and self.column:
            values |= {"loaded_at": self.column, "computed": self.computed}
        has_time = "loaded_at" in own or ((self.column or loader_column) and not self.problem)
        if self.limit and has_time and not own.keys() & {"max_age", "due"}:
            values |= {"max_age": self.limit} | ({"severity": Severity.WARNING} if self.only_warns else {})
        return values | own


def source_rules(sources: Iterable[Source], dialect: str) -> SourceRules:
    """Where several sources name one table, the tightest limit holds."""
    found = (_rules(source, dialect) for source in sources)
    return min(found, key=lambda each: (each.limit or timedelta.max, not each.column), default=SourceRules())


def _rules(source: Source, dialect: str) -> SourceRules:
    error, warn = source.freshness.error_after.span, source.freshness.warn_after.span
    limit, only_warns = error or warn, bool(warn and not error)
    loader = next((kind for kind in KINDS if kind == source.loader.strip().lower()), None)
    try:
        time = load_time(source, dialect)
        if time and time.computed:
            single_select(f"SELECT {time.sql}", dialect)
        only = time.filter if time else freshness_filter(source, dialect)
        only = single_condition(only, dialect) if only else None
    except ValueError as problem:
        # Without dbt's filter or expression, other rows could make the table look fresh.
        return SourceRules(limit, only_warns, problem=str(problem), loader=loader)
    if time:
        return SourceRules(limit, only_warns, time.sql, time.computed, only, loader=loader)
    documented = {name.lower(): name for name in source.columns}
    usual = next((documented[name] for name in LOAD_COLUMNS if name in documented), None)
    column = ((loader and KINDS[loader].load_column) or usual) if limit else None
    return SourceRules(limit, only_warns, column, filter=only if limit else None, loader=loader)
