"""Finds the table and columns that the settings name in the database's catalogue."""

from dataclasses import dataclass

from rescue_app.core import format
from rescue_app.core.facts.tables import ColumnState
from rescue_app.runtime.errors import NameNotFound
from rescue_app.runtime.redaction import Redactor
from rescue_app.warehouse import names
from rescue_app.warehouse.column_sql import NATIVE, Column
from rescue_app.warehouse.dialects.base import CatalogueColumn, Dialect, Family
from rescue_app.warehouse.session import Session

READABLE = "Timestamps, dates, ISO 8601 text and epoch numbers can be read; a view can convert others."
_PROBLEMS = {
    ColumnState.NO_TABLE: "does not exist",
    ColumnState.NO_COLUMN: "lacks a column",
    ColumnState.AMBIGUOUS: "has an ambiguous name",
    ColumnState.UNREADABLE: "has no time in that column",
}


class Unresolved(NameNotFound):
    def __init__(self, table: str, state: ColumnState, detail: str) -> None:
        detail = Redactor(()).line(detail, 600)  # it quotes names that anyone upstream may have chosen
        super().__init__(f"{table} {_PROBLEMS[state]}. {detail}".strip())
        self.state, self.detail = state, detail


@dataclass(frozen=True)
class Table:
    typed: str
    dialect: Dialect
    columns: list[CatalogueColumn]

    @property
    def sql(self) -> str:
        """The table as it follows FROM. It has an alias only if it needs one: a filter may use its name."""
        name, dialect = self.columns[0].table, self.dialect
        is_hidden = dialect.row_hides_column and any(
            each.name.lower() == name[-1].lower() for each in self.columns
        )
        return dialect.table_sql(name) + (" AS rescue_rows" if is_hidden else "")

    def find(self, typed: str) -> CatalogueColumn:
        by_name: dict[names.Name, CatalogueColumn] = {(column.name,): column for column in self.columns}
        found = [by_name[name] for name in names.matches((names.unquote(typed),), by_name)]
        if len(found) > 1:
            spellings = format.listed([names.quote(column.name) for column in found])
            raise Unresolved(self.typed, ColumnState.AMBIGUOUS, f"Found {spellings}.")
        if not found:
            times = [column for column in self.columns if self.dialect.family(column.type) in NATIVE]
            likely = format.listed([column.name for column in times or self.columns], 8)
            raise Unresolved(self.typed, ColumnState.NO_COLUMN, f"Looked for {typed}; it has {likely}.")
        return found[0]

    def time_column(self, typed: str) -> Column:
        found = self.find(typed)
        family = self.dialect.family(found.type)
        if family is Family.OTHER:
            raise Unresolved(self.typed, ColumnState.UNREADABLE, f"Its type is {found.type}. {READABLE}")
        return Column(self.dialect, self.dialect.quote(found.name), family, found.ingestion_grain)

    def computed(self, expression: str) -> Column:
        """Read as text, because the catalogue cannot say whether an expression's times carry a zone."""
        return Column(self.dialect, self.dialect.expression_as_text(f"({expression}\n)"), Family.TEXT)


def find_table(session: Session, typed: str) -> Table:
    name = names.split_name(typed)
    catalogue = session.catalogue(name)
    known = list(dict.fromkeys(column.table for column in catalogue))
    found = names.matches(name, known)
    if len(found) > 1:
        spellings = format.listed([names.quote(*table[-2:]) for table in found])
        raise Unresolved(typed, ColumnState.AMBIGUOUS, f"Found {spellings}.")
    if not found:
        session.confirm_missing(name)
        elsewhere = f"The catalogue has {format.listed(['.'.join(t) for t in known])}." if known else ""
        raise Unresolved(typed, ColumnState.NO_TABLE, f"{session.dialect.missing_hint} {elsewhere}".strip())
    return Table(typed, session.dialect, [column for column in catalogue if column.table == found[0]])
