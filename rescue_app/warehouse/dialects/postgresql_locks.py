"""Bounds our share of PostgreSQL's lock table, in which a read locks every partition and each of its indexes.

The table is shared by all sessions. Once it is full, anyone's statement fails with `out of shared memory`.
"""

import math
import re
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, text

from rescue_app.warehouse.dialects.base import DialectError, Failure, GaveWay

_FEW_LOCKS = 64  # what the server sets aside for each connection, by default
_FEW_PARTITIONS = 8
# Half of the lock table is divided into shares. Advisory locks hand them out among all of our processes.
_SHARES, _SHARES_KEY = 16, 0x50524573
_REMEMBERED_SECONDS = 60

# These read only the catalogue, and so lock none of the tables.
_WIDE_RELATIONS = text("""
    WITH RECURSIVE beneath (root, part) AS (
        SELECT inhparent, inhrelid FROM pg_catalog.pg_inherits
        JOIN pg_catalog.pg_class ON oid = inhparent AND relkind IN ('r', 'p')
        UNION SELECT root, inhrelid FROM beneath JOIN pg_catalog.pg_inherits ON inhparent = part
    ), own AS (
        SELECT root, count(DISTINCT part) + count(indexrelid) + 1 AS locks
        FROM beneath LEFT JOIN pg_catalog.pg_index ON indrelid = part GROUP BY root
    ), readers (reader, root) AS (
        SELECT root, root FROM own
        UNION SELECT r.ev_class, root FROM readers
        JOIN pg_catalog.pg_depend d ON d.refclassid = 'pg_catalog.pg_class'::regclass AND d.refobjid = reader
        JOIN pg_catalog.pg_rewrite r ON d.classid = 'pg_catalog.pg_rewrite'::regclass AND r.oid = d.objid
        JOIN pg_catalog.pg_class v ON v.oid = r.ev_class AND v.relkind = 'v'
    )
    SELECT n.nspname, c.relname, root, locks, a.attname, CASE WHEN a.attname IS NOT NULL THEN ARRAY(
        SELECT substring(pg_catalog.pg_get_expr(p.relpartbound, 0) FROM ' TO [(]''([0-9]{4}-[0-9-]{5})')
        FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class p ON p.oid = inhrelid WHERE inhparent = root
    ) END
    FROM readers JOIN own USING (root)
    JOIN pg_catalog.pg_class c ON c.oid = reader
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_catalog.pg_partitioned_table k ON k.partrelid = reader AND k.partstrat = 'r'
    LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = k.partrelid AND a.attnum = k.partattrs[0]
""")
_CAPACITY = text("""
    SELECT current_setting('max_locks_per_transaction')::int
           * (current_setting('max_connections')::int + current_setting('max_prepared_transactions')::int)
""")
# A session may take a lock again that it holds, so asking for more shares counts the earlier ones.
_TAKE_SHARES = text("""
    SELECT count(*) FROM (
        SELECT FROM generate_series(1, CAST(:shares AS int)) AS share
        WHERE pg_catalog.pg_try_advisory_xact_lock(CAST(:key AS int), share) LIMIT :wanted
    ) AS taken
""")
_USED_BY_OTHERS = text("""
    SELECT count(*) FROM pg_catalog.pg_locks
    WHERE NOT fastpath AND mode <> 'SIReadLock' AND pid IS DISTINCT FROM pg_catalog.pg_backend_pid()
""")
_PART = r'"(?:[^"]|"")+"|\w+'
_NAMED = re.compile(
    rf"(?:\b(?:FROM|JOIN)\b|,)[\s(]*(?:(?:{_PART})\.)??(?:({_PART})\.)?({_PART})(?![\w.])", re.I
)


@dataclass(frozen=True)
class _Wide:
    """A partitioned table, or a view of one."""

    schema: str
    name: str
    root: int  # the table's id
    locks: int
    key: str | None  # the column that partitions it by range
    ends: list[str | None] | None  # the day on which each partition ends, if it has one

    def locks_for(self, sql: str, times_named: int) -> int:
        """The planner leaves alone the partitions before a lower bound, as we write one for a look-back."""
        starts = re.findall(rf"""(?:WHERE|AND) "{re.escape(self.key or "")}" >= '(\d{{4}}-[\d-]{{5}})""", sql)
        if not self.ends or len(starts) < times_named:
            return self.locks
        first = min(starts)
        return math.ceil(self.locks * sum(end is None or end >= first for end in self.ends) / len(self.ends))


@dataclass
class Held:
    """What one transaction has locked."""

    partitions: int  # in the whole database
    by_table: dict[int, int] = field(default_factory=dict)


class LockBudget:
    def __init__(self) -> None:
        self._wide: dict[str, list[_Wide]] = {}
        self._capacity, self._partitions, self._read_at = 0, 0, 0.0
        self._refreshing = threading.Lock()

    def reserve(self, connection: Connection, statements: Sequence[str], held: Held, limits: str) -> None:
        """Raises GaveWay if these statements must wait their turn, and DialectError if they can never run."""
        if held.partitions < _FEW_PARTITIONS:
            return
        with self._refreshing:
            self._refresh(connection, held.partitions, limits)
        before = sum(held.by_table.values())
        wanted = dict(held.by_table)
        for sql in statements:
            named = self._named_in(sql)
            for each in named:
                wanted[each.root] = max(wanted.get(each.root, 0), each.locks_for(sql, named.count(each)))
        locks = sum(wanted.values())
        if locks > max(before, _FEW_LOCKS):
            self._take(connection, locks)
        held.by_table = wanted

    def _take(self, connection: Connection, locks: int) -> None:
        if locks > self._capacity:
            raise DialectError(
                f"it would take {locks:,} locks on partitions and their indexes, and the server has room for "
                f"{self._capacity:,}",
                Failure.TOO_MANY_LOCKS,
            )
        shares = min(math.ceil(locks * 2 * _SHARES / self._capacity), _SHARES)
        asked = {"key": _SHARES_KEY, "shares": _SHARES, "wanted": shares}
        if connection.execute(_TAKE_SHARES, asked).scalar_one() < shares:
            raise GaveWay("reads of partitioned tables take turns, and its turn did not come")
        if shares > 1 and locks + connection.execute(_USED_BY_OTHERS).scalar_one() > self._capacity:
            raise GaveWay(
                f"other sessions left no room for the {locks:,} locks that its partitions need. "
                "Raise the server's max_locks_per_transaction"
            )

    def _named_in(self, sql: str) -> list[_Wide]:
        """A name that only looks like such a table's costs no more than a turn."""
        return [
            each
            for schema, name in _NAMED.findall(sql)
            for each in self._wide.get(_folded(name), ())
            if _folded(schema) in ("", each.schema)
        ]

    def _refresh(self, connection: Connection, partitions: int, limits: str) -> None:
        if partitions == self._partitions and time.monotonic() - self._read_at < _REMEMBERED_SECONDS:
            return
        connection.exec_driver_sql(limits)
        wide: dict[str, list[_Wide]] = {}
        for each in (_Wide(*row) for row in connection.execute(_WIDE_RELATIONS)):
            wide.setdefault(each.name, []).append(each)
        self._wide, self._capacity = wide, connection.execute(_CAPACITY).scalar_one()
        self._partitions, self._read_at = partitions, time.monotonic()


def _folded(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name.lower()
