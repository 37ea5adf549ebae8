"""A SELECT of our own on one table, written once for every dialect."""

from collections.abc import Mapping
from string import Formatter
from typing import Any

from rescue_app.warehouse.catalogue import Table, find_table
from rescue_app.warehouse.column_sql import NATIVE
from rescue_app.warehouse.session import Session


def select_rows(
    session: Session, typed: str, template: str, values: Mapping[str, str], limit: int
) -> list[tuple[Any, ...]]:
    table = find_table(session, typed)
    sql = "".join(
        text + (_fill(table, name, form, values) if name else "")
        for text, name, form, _ in Formatter().parse(template)
    )
    return [tuple(row) for row in session.rows(f"{sql}\nLIMIT {limit:d}")]


def _fill(table: Table, name: str, form: str | None, values: Mapping[str, str]) -> str:
    dialect = table.dialect
    if form == "value":
        from sqlglot import exp  # slow to import

        return exp.Literal.string(values[name]).sql(dialect.sqlglot_name)
    if name == "table":
        return table.sql
    column = table.find(name)
    quoted, family = dialect.quote(column.name), dialect.family(column.type)
    return dialect.as_text(quoted, family) if form == "iso" and family in NATIVE else quoted
