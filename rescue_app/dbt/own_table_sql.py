"""Admits a manifest's SQL only if it is made of known forms that read one table and change nothing.

Whoever can write a manifest need not be trusted with our login to the warehouse.
"""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlglot import exp

# sqlglot's names. A form that it adds later is refused until it is listed here.
_FORMS = """
    Select Subquery With CTE From Join Where Group Having Order Ordered Limit Distinct Union Alias TableAlias
    Table Column Identifier Star Tuple Paren Literal RawString Null Boolean Var Interval
    DataType DataTypeParam
    And Or Not EQ NEQ GT GTE LT LTE NullSafeEQ NullSafeNEQ Is In Between Exists Like ILike Escape Filter
    Add Sub Mul Div IntDiv Mod Neg DPipe Pow Abs Floor Ceil Round Trunc SafeDivide
    Case If Coalesce Nullif Nvl2 Greatest Least Max Min Count Sum Cast TryCast ToNumber ToDouble
    Concat ConcatWs Substring Left Right Trim Lower Upper Length Replace SplitPart Pad StartsWith EndsWith
    RegexpLike RegexpILike RegexpReplace RegexpExtract RegexpFullMatch ToChar NumberToStr
    Bracket JSONExtract JSONExtractScalar JSONBExtract JSONBExtractScalar JSONPath JSONPathRoot JSONPathKey
    JSONPathSubscript ParseJSON
    CurrentDate CurrentDatetime CurrentTime CurrentTimestamp Localtimestamp UtcDate UtcTimestamp Systimestamp
    AtTimeZone FromTimeZone ConvertTimezone Extract Year Month Day Hour DayOfWeek LastDay
    Date Datetime Time Timestamp DateFromParts TimeFromParts TimestampFromParts DateFromUnixDate
    DateAdd DateSub DateDiff DateTrunc DatetimeAdd DatetimeSub DatetimeDiff DatetimeTrunc TimeAdd MakeInterval
    TimestampAdd TimestampSub TimestampDiff TimestampTrunc AddMonths TsOrDsAdd
    StrToDate StrToTime StrToUnix TimeToStr TimeToUnix TimeStrToTime DateStrToDate UnixToTime UnixToStr
    ParseDatetime TsOrDsToDate TsOrDsToDatetime TsOrDsToTime TsOrDsToTimestamp FromISO8601Timestamp
    UnixSeconds UnixMillis UnixMicros UnixDate TimestampLtzFromParts TimestampTzFromParts TimeSlice
    Quarter Week WeekStart DayOfMonth DayOfYear DayOfWeekIso Dayname Minute Second
    Fetch LimitOptions Qualify Window RowNumber Rank ArgMax ArgMin Avg Kwarg DecodeCase EqualNull ToBoolean
    Array Any All Unnest Slice ArrayContains ArrayContainsAll JSONBContainsTopKey GetExtract Int64 String
    Split StringToArray SubstringIndex StrPosition Translate Contains SimilarTo Format
"""
# Built-in functions that sqlglot passes through by name. In another dialect, that name could be anyone's.
_FUNCTIONS = {
    "postgres": "timezone make_date make_timestamp make_timestamptz clock_timestamp statement_timestamp "
    "transaction_timestamp age all regexp_match jsonb_extract_path_text pg_xact_commit_timestamp",
    "duckdb": "now timezone get_current_timestamp try_strptime make_timestamp_ns make_timestamp_ms to_days "
    "to_hours to_minutes to_seconds to_milliseconds date_part datepart",
    "mysql": "now sysdate unix_timestamp adddate subdate addtime subtime timestampadd json_unquote weekday",
    "sqlite": "date datetime time julianday unixepoch strftime",
    "snowflake": "to_timestamp to_timestamp_ntz to_timestamp_ltz to_timestamp_tz try_to_timestamp "
    "try_to_timestamp_ntz try_to_timestamp_ltz try_to_timestamp_tz",
    "bigquery": "",
}
_COMMON_TYPES = ("BOOLEAN", "JSON", "JSONB", "VARIANT", "INTERVAL", "UUID")


def checked_sql(tree: "exp.Expr", own: "exp.Table", dialect: str) -> str:
    """The SQL to run, written anew from what was checked. Raises ValueError with the reason for a refusal."""
    import sqlglot

    try:
        sql = _written(tree, own, dialect)
        # Writing may spell a form differently, so what will run is checked too.
        _written(sqlglot.parse_one(sql, read=dialect), own, dialect)
    except (sqlglot.errors.SqlglotError, RecursionError):
        raise ValueError("The SQL cannot be parsed.") from None
    return sql


def _written(tree: "exp.Expr", own: "exp.Table", dialect: str) -> str:
    from sqlglot import ErrorLevel, exp

    tree = tree.copy()
    for node in tree.walk():
        if not _is_known(node, dialect):
            shown = node.name if isinstance(node, exp.Anonymous) else node.sql(dialect, comments=False)
            raise ValueError(f"It uses {shown[:60]}, which SQL from a manifest may not use.")
    for table in list(tree.find_all(exp.Table)):
        if _names_a_cte(table):
            continue
        if _parts(table) != _parts(own)[-len(table.parts) :]:
            raise ValueError(f"It reads {exp.table_name(table)[:200]}, and may read only its own table.")
        # A shorter name could lead the database to another schema's table.
        for part in ("this", "db", "catalog"):
            table.set(part, own.args[part].copy() if own.args.get(part) else None)
    if dialect == "snowflake":
        tree = tree.transform(_with_its_zone, copy=False)
    return tree.sql(dialect, comments=False, unsupported_level=ErrorLevel.RAISE)


def _with_its_zone(node: "exp.Expr") -> "exp.Expr":
    """sqlglot would write TO_TIMESTAMP_LTZ(ms, 3) as TO_TIMESTAMP(ms, 3), whose result has no zone."""
    from sqlglot import exp

    if isinstance(node, exp.UnixToTime) and (kind := node.args.get("target_type")):
        name = f"TO_TIMESTAMP_{kind.this.name.removeprefix('TIMESTAMP')}".rstrip("_")
        return exp.Anonymous(this=name, expressions=list(filter(None, (node.this, node.args.get("scale")))))
    return node


def _is_known(node: "exp.Expr", dialect: str) -> bool:
    from sqlglot import exp

    match node:
        case exp.Anonymous():
            return isinstance(node.this, str) and node.this.lower() in _FUNCTIONS[dialect].split()
        case exp.Identifier() if node.name.lower() == "nextval":  # Snowflake's `a_sequence.nextval`
            return False
        case exp.Dot():  # a field of a record, or BigQuery's SAFE. prefix, but no function of a schema
            return isinstance(node.expression, exp.Identifier) and dialect != "postgres"
        case exp.SafeFunc():
            return True
        case exp.Table():
            return all(isinstance(part, exp.Identifier) for part in node.parts) and bool(node.parts)
        case exp.With() if node.args.get("recursive"):
            return False
        case exp.In() if node.args.get("field"):  # SQLite's `x IN another_table`
            return False
        case exp.DataType() if not isinstance(node.this, exp.Interval):  # a user's type may run their code
            kind = exp.DataType
            names = {each.name for each in kind.TEMPORAL_TYPES | kind.NUMERIC_TYPES | kind.TEXT_TYPES}
            return node.this.name in (*names, *_COMMON_TYPES)
        # Servers differ by their settings on what a backslash escapes, and so on where such a text ends.
        case exp.Literal() | exp.RawString() | exp.Identifier() if "\\" in node.name:
            return isinstance(node, exp.Literal | exp.RawString) and _ends_alike(node.name)
        case exp.Var() | exp.JSONPathKey():  # written out as they are
            return (
                node.name.replace("_", "").replace(" ", "").replace("-", "").isalnum()
                and "--" not in node.name
            )
    return type(node).__name__ in _forms()


def _ends_alike(text: str) -> bool:
    return "'" not in text and not text.endswith("\\")


@cache
def _forms() -> frozenset[str]:
    return frozenset(_FORMS.split())


def _names_a_cte(table: "exp.Table") -> bool:
    """Only where that CTE is in scope. Anywhere else, the database would read a table of that name."""
    from sqlglot import exp

    inner: exp.Expr = table
    while not table.db and (outer := inner.parent):
        if isinstance(outer, exp.With):
            visible = outer.expressions[: inner.index]
        else:
            visible = outer.ctes if isinstance(outer, exp.Query) and not isinstance(inner, exp.With) else []
        spelt = table.name, table.this.quoted
        if any((each.alias, each.args["alias"].this.quoted) == spelt for each in visible):
            return True
        inner = outer
    return False


def _parts(table: "exp.Table") -> list[str]:
    return [part.name.lower() for part in table.parts]
