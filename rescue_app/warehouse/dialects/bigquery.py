"""BigQuery. Tables are looked up through its API, because INFORMATION_SCHEMA queries are billed."""

import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, ClassVar
from urllib.parse import quote

from sqlalchemy import URL, Connection, NullPool, create_engine, event

from rescue_app.databases import BYTES_BILLED_OPTION
from rescue_app.sources import Deadline
from rescue_app.warehouse import names
from rescue_app.warehouse.dialects.base import CatalogueColumn, Dialect, DialectError, Family
from rescue_app.warehouse.dialects.iso_text import iso_pattern, offset_minutes, wall_text
from rescue_app.warehouse.names import Name
from rescue_app.warehouse.values import utc_literal

DEFAULT_BYTES_BILLED = 2**30
_PAGE_SIZE = 1000


class BigQuery(Dialect):
    sqlglot_name = "bigquery"
    text_type = "STRING"
    metered = columnar = True
    default_deadline = timedelta(seconds=60)
    families: ClassVar = {
        r"timestamp": Family.INSTANT,
        r"datetime": Family.WALL_CLOCK,
        r"date": Family.DATE,
        r"integer|int64|float(64)?|(big)?numeric": Family.NUMBER,
        r"string": Family.TEXT,
    }

    def __init__(self, url: URL) -> None:
        from rescue_app.warehouse.dialects.bigquery_client import SignIn  # imports the driver

        self._url, self._sign_in = url, SignIn(url)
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
            maximum_bytes_billed=url.query.get(BYTES_BILLED_OPTION, DEFAULT_BYTES_BILLED),
            use_query_cache=False,  # Google calls its cache best-effort
            labels={"application": "pipeline-rescue"},
            **({"default_dataset": f"{url.host}.{url.database}"} if url.database else {}),
        )
        try:
            yield
        except GoogleAPIError as error:
            raise DialectError(self.describe(error)) from None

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
        # Names are case-sensitive here, so another spelling can only be found by listing.
        datasets = [(each.dataset_id,) for each in client.list_datasets(project, page_size=_PAGE_SIZE)]
        return [
            column
            for (found,) in names.matches((dataset,), datasets)
            for each in client.list_tables(f"{project}.{found}", page_size=_PAGE_SIZE)
            if each.table_id.casefold() == name.casefold()
            for column in _columns(client, (project, found, each.table_id))
        ]

    def is_lock(self, error: BaseException) -> bool:
        return False  # readers never wait for writers

    def describe(self, error: BaseException) -> str:
        cause = error.args[0] if error.args and isinstance(error.args[0], Exception) else error
        first: dict[str, str] = next(iter(getattr(cause, "errors", None) or ()), {})
        message = str(first.get("message") or getattr(cause, "message", "") or cause)
        if first.get("reason") == "bytesBilledLimitExceeded":
            return f"{message.rstrip('.')}. Set a lookback on the table, or raise max_bytes_billed"
        if needed := re.search(r"without a filter over column\(s\) .*'(\w+)'", message):
            return (
                "the table demands a partition filter. "
                f"Give it `partition_column: {needed[1]}` and a `lookback`, such as 3d; "
                "or, if that is no time, a `filter` on it"
            )
        return message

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


def _columns(client: Any, name: Name) -> list[CatalogueColumn]:
    from google.api_core.exceptions import NotFound
    from google.cloud.bigquery import DatasetReference

    project, dataset, table_id = (quote(part, safe=":") for part in name)  # the client puts them in a path
    try:
        table = client.get_table(DatasetReference(project, dataset).table(table_id))
    except NotFound:
        return []
    by_time = table.time_partitioning  # a range of integers need not be a time, so a look-back cannot serve
    key = by_time.field or "_PARTITIONTIME" if by_time else ""
    required = key if table.require_partition_filter else None
    kinds = [
        (f.name, f"ARRAY<{f.field_type}>" if f.mode == "REPEATED" else f.field_type) for f in table.schema
    ]
    columns = [CatalogueColumn(name, column, kind, needs_filter=column == required) for column, kind in kinds]
    if by_time and not by_time.field:
        columns.append(CatalogueColumn(name, key, "TIMESTAMP", bool(required), by_time.type_))
        if by_time.type_ == "DAY":
            columns.append(CatalogueColumn(name, "_PARTITIONDATE", "DATE", False, "DAY"))
    return columns
