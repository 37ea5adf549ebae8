"""Works out a source's load time from dbt's `loaded_at_field` or `loaded_at_query`."""

import re
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from rescue_app.core.escape import UNPRINTABLE
from rescue_app.dbt.manifest import Source
from rescue_app.dbt.own_table_sql import checked_sql

if TYPE_CHECKING:
    from sqlglot import exp

_LONGEST_SQL = 20_000
_THIS = re.compile(r"\{\{-?\s*this\s*-?\}\}")
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w{0,299}")


@dataclass(frozen=True)
class LoadTime:
    sql: str  # a column's name, unless it is computed
    computed: bool = False
    filter: str | None = None


def load_time(source: Source, dialect: str) -> LoadTime | None:
    """None if dbt names none. Raises ValueError if it is not SQL that we can run."""
    written = "".join(filter(None, (source.loaded_at_query, source.loaded_at_field, source.freshness.filter)))
    if len(written) > _LONGEST_SQL or UNPRINTABLE.search(written):
        raise ValueError(f"It is over {_LONGEST_SQL:,} characters, or holds an unprintable one.")
    own = _own(source, dialect)
    if query := (source.loaded_at_query or "").strip().rstrip(";"):
        return _from_query(_THIS.sub(lambda _: own, query), own, dialect)
    if field := (source.loaded_at_field or "").strip():
        found = LoadTime(field) if _PLAIN_NAME.fullmatch(field) else _from_expression(field, own, dialect)
        return LoadTime(found.sql, found.computed, freshness_filter(source, dialect))
    return None


def freshness_filter(source: Source, dialect: str) -> str | None:
    """Raises ValueError if it is not SQL that we can run."""
    only = (source.freshness.filter or "").strip()
    return _checked(only, _own(source, dialect), dialect) if only else None


def _own(source: Source, dialect: str) -> str:
    """From the names that we watch it by. The manifest's `relation_name` could be any other table's."""
    quote = "`" if dialect in ("mysql", "bigquery") else '"'
    database, *rest = source.relation
    parts = filter(None, rest if dialect in ("mysql", "sqlite") else (database, *rest))
    names = [
        each
        if _PLAIN_NAME.fullmatch(each) and f"{quote}{each}{quote}" not in (source.relation_name or "")
        else quote + each.replace(quote, quote * 2) + quote
        for each in parts
    ]
    return ".".join(names)


def converted_column(tree: "exp.Expr") -> "exp.Expr":
    """Strip casts that only convert a time. Probes read text and epoch numbers as times anyway."""
    from sqlglot import exp

    while isinstance(tree, exp.Cast | exp.Paren | exp.UnixToTime):
        if tree.args.get("format") or tree.args.get("zone"):
            break
        tree = tree.this
    return tree


@lru_cache(maxsize=1024)
def _checked(sql: str, own: str, dialect: str) -> str:
    return checked_sql(_expression(sql, dialect), _table(own, dialect), dialect)


def _table(name: str, dialect: str) -> "exp.Table":
    table: exp.Table = _parsed(f"SELECT 1 FROM {name}", dialect).args["from_"].this
    return table


def _expression(sql: str, dialect: str) -> "exp.Expr":
    selected = _parsed(f"SELECT {sql}\n", dialect)
    if len(selected.expressions) != 1 or any(v for k, v in selected.args.items() if k != "expressions"):
        raise ValueError("It is not one SQL expression.")
    value: exp.Expr = selected.expressions[0]
    return value


@lru_cache(maxsize=1024)
def _from_expression(sql: str, own: str, dialect: str) -> LoadTime:
    from sqlglot import exp

    inner = converted_column(_expression(sql, dialect))
    if isinstance(inner, exp.Column) and not inner.table:
        return LoadTime(inner.name)
    return LoadTime(_checked(sql, own, dialect), computed=True)


@lru_cache(maxsize=1024)
def _from_query(sql: str, own: str, dialect: str) -> LoadTime:
    """The usual `select max(...) from {{ this }}` is taken apart, so that future times can be left out."""
    from sqlglot import exp

    checked = partial(checked_sql, own=_table(own, dialect), dialect=dialect)
    sql = checked(_parsed(sql, dialect))
    query = _parsed(sql, dialect)
    clauses = {key for key, value in query.args.items() if value}
    if clauses - {"where"} == {"expressions", "from_"} and len(query.expressions) == 1:
        value, table, where = (
            query.expressions[0].unalias(),
            query.args["from_"].this,
            query.args.get("where"),
        )
        if isinstance(value, exp.Max) and table == _table(own, dialect):
            found = _from_expression(checked(value.this), own, dialect)
            return LoadTime(found.sql, found.computed, checked(where.this) if where else None)
    return LoadTime(f"({sql}\n)", computed=True)


def _parsed(sql: str, dialect: str) -> "exp.Query":
    import sqlglot
    from sqlglot import exp

    if "{{" in sql or "{%" in sql:
        raise ValueError("It holds Jinja, which only dbt can run.")
    try:
        tree = sqlglot.parse_one(sql, read=dialect, into=exp.Select)
    except (sqlglot.errors.SqlglotError, RecursionError):
        raise ValueError("The SQL cannot be parsed.") from None
    if not isinstance(tree, exp.Query):
        raise ValueError("It is not one SELECT.")
    return tree
