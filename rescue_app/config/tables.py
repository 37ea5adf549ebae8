"""From a table's section of the file to its rules, with defaults filled in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from rescue_app.config.dbt_sources import LOAD_COLUMNS
from rescue_app.config.document import Document, Place
from rescue_app.config.schema import (
    ONE_LIMIT,
    AgeLimit,
    CheckSection,
    ContentSection,
    DbtTableSection,
    SettingsFile,
    TableSection,
    VolumeSection,
)
from rescue_app.connectors import KINDS, LOADER_COLUMNS
from rescue_app.core.checks.tables import BUILT_IN_IDS
from rescue_app.core.facts.tables import MAX_COUNTED_ROWS
from rescue_app.core.nodes import Job, Table
from rescue_app.core.reconcile.rule import ReconcileRule
from rescue_app.core.spec import (
    AgeRule,
    CheckMode,
    ColumnProbe,
    ContentRule,
    CustomRule,
    Due,
    LagRule,
    Lookback,
    QueryProbe,
    SizeRule,
    VolumeRule,
)
from rescue_app.warehouse.dialects import DIALECTS
from rescue_app.warehouse.names import unquote
from rescue_app.warehouse.queries import single_condition, single_select

# A filter that reads the clock or another table picks other rows from day to day.
_MOVING_FILTER = re.compile(
    r"\b(now|today|yesterday|tomorrow|select|current_(date|time)\w*|localtime\w*|sys(date|timestamp)|getdate"
    r"|cur(date|time)|utc_(date|time)\w*|(unix|clock|statement|transaction|get_current)_timestamp|unixepoch)\b"
    r"|\b(age|date|datetime|julianday)\s*\(\s*\)|\bage\s*\(",
    re.IGNORECASE,
)
_UNDESCRIBED = DbtTableSection.model_construct(name="")


@dataclass(frozen=True)
class TableBuilder:
    document: Document
    file: SettingsFile
    backends: Mapping[str, str]  # of each warehouse

    def build(self, table: TableSection, node_id: str, pipeline: str, job: Job | None, place: Place) -> Table:
        """Without `after`, which needs the other pipelines' tables."""
        warehouse = self.file.pipelines[pipeline].warehouse
        assert warehouse is not None
        if not (table.max_age or table.due or table.after or isinstance(table, DbtTableSection)):
            self.document.complain(place, ONE_LIMIT)
        described = table if isinstance(table, DbtTableSection) else _UNDESCRIBED
        if job and job.runs_dbt and described.dbt and described.dbt.is_source:
            job = None  # it only reads them
        loader = KINDS[job.kind] if job and (described.dbt is None or described.dbt.is_source) else None
        probe = self._probe(table, warehouse, loader.load_column if loader else None, place)
        probe = self._as_described(probe, table, described)
        source = self._source(table, (*place, "source"))
        event = stamp = None
        if table.event:
            zone = self._zone(table.event.column, table.event.timezone or table.timezone, warehouse)
            at = ColumnProbe(
                "event", warehouse, table.name, table.event.column, zone, probe.lookback, None, probe.filter
            )
            event = _age_rule(at, table.event)
        if loader and loader.load_column and loader.offers("table_loads") and not table.after:
            # Rows of a load that failed show only in the loader's own column, whichever one freshness reads.
            stamp = replace(
                probe,
                role="stamp",
                column=loader.load_column,
                timezone="UTC",
                load_window=None,
                count_to=(),
                computed=False,
            )
        return Table(
            id=node_id,
            pipeline=pipeline,
            name=table.name,
            job=job.key if job else None,
            freshness=_age_rule(probe, table),
            lag=None if described.exists_only else self._lag(table, (*place, "max_lag")),
            size=SizeRule(table.allow_empty == "until_filled", table.allow_shrink),
            allow_empty=table.allow_empty is True,
            event=event,
            source=source if source and source.column else None,
            reconcile=self._reconcile_rule(table, probe, source) if source else None,
            checks=self._custom_rules(table.checks, warehouse, (*place, "checks")),
            volume=_volume_rule(table.volume) if table.volume else None,
            content=_content_rule(table.content, described.declared) if table.content else None,
            stamp=stamp,
            dbt=described.dbt,
            unchecked=described.unchecked,
        )

    def _as_described(
        self, probe: ColumnProbe, table: TableSection, described: DbtTableSection
    ) -> ColumnProbe:
        if described.exists_only:
            return replace(probe, exists_only=True, count_to=())
        if described.dbt and described.dbt.is_source and not probe.column:
            zones = ((name, self._load_zone(name, table, probe.warehouse)) for name in LOAD_COLUMNS)
            return replace(probe, candidates=tuple(zones))
        return replace(probe, computed=True) if described.computed else probe

    def _probe(
        self, table: TableSection, warehouse: str, loader_column: str | None, place: Place
    ) -> ColumnProbe:
        ageless = table.due is None and table.max_age in (None, "none", "unknown")
        column = table.loaded_at or (None if ageless and table.after else loader_column) or ""
        window = table.volume.window if table.volume and column else None
        if ageless:
            column = column or table.partition_column or ""
        if not column and (not ageless or table.lookback):
            self.document.complain(place, "Add `loaded_at:` with the column that says when a row was loaded.")
        if table.partition_column and not table.lookback:
            self.document.complain((*place, "partition_column"), "This needs a lookback, such as 3d.")
        only = self._filter(table.filter, warehouse, (*place, "filter"))
        return ColumnProbe(
            role="loaded_at",
            warehouse=warehouse,
            table=table.name,
            column=column,
            timezone=self._load_zone(column, table, warehouse),
            lookback=Lookback(table.partition_column or column, table.lookback) if table.lookback else None,
            load_window=window,
            filter=only,
            filter_moves=bool(only and _MOVING_FILTER.search(only)),
            count_to=(MAX_COUNTED_ROWS,),
        )

    def _lag(self, table: TableSection, place: Place) -> LagRule | None:
        if table.max_lag and not table.after and not isinstance(table, DbtTableSection):
            self.document.complain(place, "This needs `after:` with the tables that it is built from.")
        if not table.after or isinstance(table.max_lag, str):
            return None
        return LagRule(table.max_lag)

    def _filter(self, sql: str | None, warehouse: str, place: Place) -> str | None:
        dialect = DIALECTS[self.backends[warehouse]].sqlglot_name
        try:
            return None if sql is None else single_condition(sql, dialect)
        except ValueError as error:
            self.document.complain(place, str(error))
            return None

    def _load_zone(self, column: str, table: TableSection, warehouse: str) -> str | None:
        """A table's `timezone` overrules a connector's UTC, unless it may be there for the event column."""
        if table.timezone and not (table.event and not table.event.timezone):
            return table.timezone
        return self._zone(column, table.timezone, warehouse)

    def _zone(self, column: str, own: str | None, warehouse: str) -> str | None:
        if column.strip('"').lower() in LOADER_COLUMNS:
            return "UTC"
        return own or self.file.warehouses[warehouse].timezone

    def _source(self, table: TableSection, place: Place) -> ColumnProbe | None:
        source = table.source
        if source is None or not self.document.knows(
            "warehouse", source.warehouse, self.backends, (*place, "warehouse")
        ):
            return None
        column = source.column or ""
        zone = self._zone(column, source.timezone, source.warehouse)
        lookback = Lookback(column, source.lookback) if source.lookback else None
        only = self._filter(source.filter, source.warehouse, (*place, "filter"))
        return ColumnProbe("source", source.warehouse, source.name, column, zone, lookback, filter=only)

    def _reconcile_rule(
        self, table: TableSection, own: ColumnProbe, source: ColumnProbe
    ) -> ReconcileRule | None:
        if (section := table.source) is None or not section.reconcile:
            return None
        column = section.copied_as or source.column
        zone = self._zone(column, table.timezone, own.warehouse)
        copy = ColumnProbe(
            "source", own.warehouse, own.table, column, zone, own.lookback, filter=own.counted_filter
        )
        return ReconcileRule(
            source, copy, section.key, section.keeps_deleted, section.budget, section.severity, section.mode
        )

    def _custom_rules(
        self, checks: list[CheckSection], warehouse: str, place: Place
    ) -> tuple[CustomRule, ...]:
        dialect = DIALECTS[self.backends[warehouse]].sqlglot_name
        rules, taken = [], set(BUILT_IN_IDS)
        for index, check in enumerate(checks):
            if check.id in taken:
                self.document.complain((*place, index, "id"), f"This table already has a check '{check.id}'.")
            taken.add(check.id)
            try:
                probe = QueryProbe(warehouse, single_select(check.sql, dialect))
            except ValueError as error:
                self.document.complain((*place, index, "sql"), str(error))
                continue
            rules.append(
                CustomRule(
                    check.id, probe, check.op, check.threshold, check.tolerance, check.severity, check.mode
                )
            )
        return tuple(rules)


def _content_rule(section: ContentSection, tested: ContentRule) -> ContentRule:
    keys = [tuple(map(unquote, section.key)), *tested.keys]
    not_null = [*map(unquote, section.not_null), *tested.not_null]
    return ContentRule(
        keys=tuple(dict.fromkeys(filter(None, keys))),
        not_null=tuple(dict.fromkeys(not_null)),
        by=tuple(map(unquote, section.by)),
        ignore=section.ignore,
        severity=section.severity,
        mode=section.mode,
        tested=tested.tested,
    )


def _volume_rule(section: VolumeSection) -> VolumeRule:
    return VolumeRule(section.severity, section.mode or CheckMode.ADVISORY, section.mode is None)


def _age_rule(probe: ColumnProbe, section: AgeLimit) -> AgeRule:
    due = section.due
    limit = Due(due.cron, due.timezone, due.grace, due.skip) if due else section.max_age
    if isinstance(limit, str):
        return AgeRule(probe, None, section.severity, section.mode, is_waived=limit == "none")
    return AgeRule(probe, limit, section.severity, section.mode)
