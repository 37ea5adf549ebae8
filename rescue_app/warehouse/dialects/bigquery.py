"""BigQuery. Tables are looked up through its API, because INFORMATION_SCHEMA queries are billed."""

import math
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import Any, ClassVar
from urllib.parse import quote

from sqlalchemy import URL, Connection, NullPool, create_engine, event

from rescue_app.core.facts.tables import Dating
from rescue_app.runtime.deadline import Deadline
from rescue_app.warehouse import names
from rescue_app.warehouse.dialects.base import (
    SHARD,
    CatalogueColumn,
    Dialect,
    DialectError,
    Failure,
    Family,
    Options,
    Storage,
)
from rescue_app.warehouse.dialects.iso_text import iso_pattern, offset_minutes, wall_text
from rescue_app.warehouse.names import Name
from rescue_app.warehouse.values import utc_literal

DEFAULT_BYTES_BILLED = 2**30
_PAGE_SIZE = 1000
_DEMANDED_FILTER = re.compile(r"without a filter over column\(s\) .*'(\w+)'")
_FAILURES = {
    "bytesBilledLimitExceeded": Failure.TOO_COSTLY,
    "invalidQuery": Failure.BAD_SQL,
    "notFound": Failure.BAD_SQL,
    "accessDenied": Failure.NO_GRANT,
}


class BigQuery(Dialect):
    sqlglot_name = "bigquery"
    text_type = "STRING"
    float_type = "FLOAT64"
    enforces_keys = False
    metered = columnar = row_hides_column = True
    default_deadline = timedelta(seconds=60)
    settings = ("max_bytes_billed", "allow_hidden_rows")
    hidden_rows_advice = (
        "Give our account a row access policy with FILTER USING (TRUE), "
        "then set `allow_hidden_rows: true` on the warehouse."
    )
    families: ClassVar = {
        r"timestamp": Family.INSTANT,
        r"datetime": Family.WALL_CLOCK,
        r"date": Family.DATE,
        r"integer|int64|float(64)?|(big)?numeric": Family.NUMBER,
        r"string": Family.TEXT,
    }

    def __init__(self, url: URL, options: Options) -> None:
        from rescue_app.warehouse.dialects.bigquery_client import SignIn  # imports the driver

        self._url, self._options, self._sign_in = url, options, SignIn(url)
        self._current = threading.local()
        # With a client of ours, the dialect looks for no credentials. A connection holds no socket.
        self.engine = create_engine(url.set(query={"user_supplied_client": "true"}), poolclass=NullPool)
        event.listen(self.engine, "do_connect", self._open)

    def _open(self, dialect: Any, record: Any, *_: Any) -> Any:
        from rescue_app.warehouse.dialects.bigquery_client import Client, SignedTransport

        record.info["client"] = Client(self._url, SignedTransport(self._current.deadline, self._sign_in))
        return dialect.loaded_dbapi.connect(record.info["client"], prefer_bqstorage_client=False)

    @contextmanager
    def connect(self, deadline: Deadline) -> Iterator[Connection]:
        self._current.deadline = deadline
        with self.engine.connect() as connection:
            yield connection

    @contextmanager
    def limited(self, connection: Connection, deadline: Deadline) -> Iterator[None]:
        from google.api_core.exceptions import GoogleAPIError
        from google.cloud.bigquery import QueryJobConfig

        client, url = connection.info["client"], self._url
        client.transport.deadline = deadline
        client.default_query_job_config = QueryJobConfig(
            job_timeout_ms=math.ceil(deadline.remaining * 1000) or 1,
            maximum_bytes_billed=self._options.max_bytes_billed or DEFAULT_BYTES_BILLED,
            use_query_cache=False,  # Google calls its cache best-effort
            labels={"application": "pipeline-rescue"},
            **({"default_dataset": f"{url.host}.{url.database}"} if url.database else {}),
        )
        try:
            yield
            if not self._options.allow_hidden_rows and client.met_row_policy():
                raise DialectError("a row access policy applies", Failure.HIDDEN_ROWS)
        except GoogleAPIError as error:
            raise DialectError(self.describe(error), self.failure(error)) from None

    def bytes_billed(self, connection: Connection) -> int | None:
        billed = connection.info["client"].transport.billed
        return sum(billed.values()) if billed else None

    def catalogue(self, connection: Connection, table: Name) -> list[CatalogueColumn]:
        project, dataset, name = (self._url.host or "", self._url.database or "")[: 3 - len(table)] + table
        if not dataset:
            raise DialectError(f"{name} has no dataset. Write dataset.{name}, or add one to the url")
        client = connection.info["client"]
        if exact := _columns(client, (project, dataset, name)):
            return exact
        return [
            column
            for other in _other_spellings(client, project, dataset, name)
            for column in _columns(client, other)
        ]

    def primary_key(self, connection: Connection, table: Name) -> Sequence[str]:
        constraints = _get_table(connection.info["client"], table).table_constraints
        return constraints.primary_key.columns if constraints and constraints.primary_key else ()

    def protected_columns(self, connection: Connection, table: Name, deadline: Deadline) -> Sequence[str]:
        with self.limited(connection, deadline):
            fields = _get_table(connection.info["client"], table).schema
        return [each.name for each in fields if _is_protected(each.to_api_repr())]

    def stacked(self, rows: str, types: Sequence[str]) -> str:
        texts = (
            f"TO_HEX(c{n})" if kind == "BYTES" else f"CAST(c{n} AS STRING)" for n, kind in enumerate(types)
        )
        cells = " ".join(f"WHEN {place} THEN {text}" for place, text in enumerate(["''", *texts], -1))
        places = ", ".join(map(str, range(-1, len(types))))
        return (
            f"SELECT place, CASE place {cells} END AS cell FROM {rows} CROSS JOIN UNNEST([{places}]) AS place"
        )

    def groupable(self, column: str, column_type: str) -> str:
        return f"CAST({column} AS STRING)" if column_type.lower().startswith("float") else column

    def failure(self, error: BaseException) -> Failure | None:
        reason, message = _reason_and_message(error)
        return Failure.NEEDS_FILTER if _DEMANDED_FILTER.search(message) else _FAILURES.get(reason)

    def describe(self, error: BaseException) -> str:
        message = _reason_and_message(error)[1]
        if "Drive credentials" in message:
            return f"{message.rstrip('.')}. Share the file behind this table with our account"
        return message

    def filter_advice(self, message: str) -> str:
        needed = _DEMANDED_FILTER.search(message)
        column = needed[1] if needed else "its partitioning column"
        return (
            "the table demands a partition filter. "
            f"Give it `partition_column: {column}` and a `lookback`, such as 3d; "
            "or, if that is no time, a `filter` on it"
        )

    def quote(self, *parts: str) -> str:
        return ".".join("`" + part.replace("\\", "\\\\").replace("`", "\\`") + "`" for part in parts)

    def table_sql(self, table: Name) -> str:
        return self.quote(*table)

    def parse_text(self, expression: str, *, zoned: bool) -> str:
        parsed = f"SAFE_CAST({wall_text(expression)} AS DATETIME)"
        if zoned:
            parsed = f"DATETIME_SUB({parsed}, INTERVAL {offset_minutes(expression, 'INT64')} MINUTE)"
        return f"CASE WHEN REGEXP_CONTAINS({expression}, '{iso_pattern(zoned=zoned)}') THEN {parsed} END"

    def time_literal(self, when: datetime) -> str:
        return f"DATETIME {utc_literal(when)}"


def _reason_and_message(error: BaseException) -> tuple[str, str]:
    cause = error.args[0] if error.args and isinstance(error.args[0], Exception) else error
    first: dict[str, str] = next(iter(getattr(cause, "errors", None) or ()), {})
    return str(first.get("reason")), str(first.get("message") or getattr(cause, "message", "") or cause)


def _is_protected(field: dict[str, Any]) -> bool:
    is_tagged = (field.get("policyTags") or {}).get("names") or field.get("dataPolicies")
    return bool(is_tagged) or any(map(_is_protected, field.get("fields") or ()))


def _other_spellings(client: Any, project: str, dataset: str, name: str) -> list[Name]:
    """Names are case-sensitive here, so another spelling can only be found by listing."""
    from google.api_core.exceptions import Forbidden

    try:
        datasets = [(each.dataset_id,) for each in client.list_datasets(project, page_size=_PAGE_SIZE)]
        return [
            (project, found, each.table_id)
            for (found,) in names.matches((dataset,), datasets)
            for each in client.list_tables(f"{project}.{found}", page_size=_PAGE_SIZE)
            if each.table_id.casefold() == name.casefold()
        ]
    except Forbidden:  # BigQuery has already said that the name as typed does not exist
        return []


def _get_table(client: Any, name: Name) -> Any:
    from google.cloud.bigquery import DatasetReference

    project, dataset, table_id = (quote(part, safe=":") for part in name)  # the client puts them in a path
    return client.get_table(DatasetReference(project, dataset).table(table_id))


def _columns(client: Any, name: Name) -> list[CatalogueColumn]:
    from google.api_core.exceptions import NotFound

    try:
        table = _get_table(client, name)
    except NotFound:
        return []
    by_time = table.time_partitioning  # an integer range may not be a time, so a look-back cannot use it
    key = by_time.field or "_PARTITIONTIME" if by_time else ""
    required = key if table.require_partition_filter else None
    kinds = [
        (f.name, f"ARRAY<{f.field_type}>" if f.mode == "REPEATED" else f.field_type) for f in table.schema
    ]
    if name[-1].endswith("*"):  # The lookup makes a new union of the tables, so its times say nothing.
        shards = partial(CatalogueColumn, name, storage=Storage.WHOLE_COLUMNS)
        suffix = shards("_TABLE_SUFFIX", "STRING", ingestion_grain=SHARD, partitions=True)
        return [*(shards(column, kind) for column, kind in kinds if column != suffix.name), suffix]
    storage = Storage.VIEW if table.table_type == "VIEW" else Storage.WHOLE_COLUMNS
    # Replacing a table creates it anew. Its time of last change also moves with a label or a description,
    # and not with streamed rows, so that can only show that nothing was written.
    is_stored = table.table_type == "TABLE"
    built_at = table.created if is_stored else table.mview_last_refresh_time
    unchanged_since = table.modified if is_stored and not table.streaming_buffer else None
    dating = Dating.CLONING if table.clone_definition else Dating.CREATION if is_stored else Dating.WRITE
    listed = partial(
        CatalogueColumn,
        name,
        storage=storage,
        built_at=built_at,
        unchanged_since=unchanged_since,
        dating=dating,
    )
    columns = [listed(column, kind, column == required, partitions=column == key) for column, kind in kinds]
    if by_time and not by_time.field:
        pseudo = partial(listed, partitions=True)
        columns.append(pseudo(key, "TIMESTAMP", bool(required), by_time.type_))
        if by_time.type_ == "DAY":
            columns.append(pseudo("_PARTITIONDATE", "DATE", False, "DAY"))
    return columns
