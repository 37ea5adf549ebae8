"""Probes many small tables in a few round trips. If that fails, each can still be probed alone."""

from collections.abc import Sequence
from datetime import datetime

from rescue_app.core.facts.tables import ColumnFacts
from rescue_app.core.spec import ColumnProbe
from rescue_app.warehouse import names
from rescue_app.warehouse.columns import column_steps
from rescue_app.warehouse.dialects.base import Storage
from rescue_app.warehouse.session import Session
from rescue_app.warehouse.steps import Rows, Steps, in_step

# A table that needs longer than this gains nothing here, and must not hold the others up.
_STATEMENT_SECONDS = 0.1
_MOST_ROWS_SCANNED = 200_000


def probe_together(
    session: Session, probes: Sequence[ColumnProbe], now: datetime
) -> list[ColumnFacts | None]:
    """Return the facts of each table, or None for a table that is too large to share a batch."""
    # However slow the statements are, half of the deadline is left for probing one by one.
    share = session.deadline.within(session.deadline.remaining / 2)
    session.read_catalogue([names.split_name(probe.table) for probe in probes])

    def run(statements: Sequence[str]) -> Sequence[Rows]:
        return session.all_rows(statements, min(_STATEMENT_SECONDS, share.remaining / len(statements)))

    return [facts for facts, _ in in_step([_if_small(session, probe, now) for probe in probes], run)]


def _if_small(session: Session, probe: ColumnProbe, now: datetime) -> Steps[ColumnFacts | None]:
    if any(each.storage is Storage.PARTITIONED for each in session.catalogue(names.split_name(probe.table))):
        return None  # the locks on its partitions would be held until the whole batch is over
    steps, row = column_steps(session, probe, now), None
    try:
        while (ask := steps.send(row)).scanned_rows <= _MOST_ROWS_SCANNED:
            ((row,),) = yield [ask.sql]
    except StopIteration as finished:
        facts: ColumnFacts = finished.value
        return facts
    return None
