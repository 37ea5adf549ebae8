"""PostgreSQL's logical replication, read at the subscriber and, where the settings name it, the publisher."""

import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import ClassVar

from pydantic import ByteSize, Field

from rescue_app.connectors.base import Connector, ConnectorSettings, Toolkit
from rescue_app.connectors.postgres_subscription import missing_rows, states, stream, tables, views
from rescue_app.connectors.postgres_subscription.stream import Limits, Look
from rescue_app.core import format
from rescue_app.core.evidence import Evidence, Mode
from rescue_app.core.facts.jobs import AccountFacts, Alert, JobFacts, Schedule
from rescue_app.core.job_rules import JobRule, StateRule
from rescue_app.core.wording import Wording
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.durations import Duration
from rescue_app.runtime.errors import SourceError, SubjectError

KIND = "postgres_subscription"
_WATCH_SECONDS, _COUNTING_SECONDS = 1.0, 2.0
_ONE_END = (
    "The connector has no `publisher`, so we cannot see how far behind the slot is, a table added to or "
    "dropped from the publication, what the publication leaves out, or rows that never arrived."
)
_NO_KEEPALIVE = "wal_receiver_timeout is 0, so without the publisher a dead link looks like a quiet source."


class Subscriptions(Connector):
    def __init__(self, settings: "SubscriptionSettings", tools: Toolkit) -> None:
        self._name, self._subscriber = settings.warehouse, tools.warehouses[settings.warehouse]
        self._publisher = tools.warehouses[settings.publisher] if settings.publisher else None
        self._limits = Limits(settings.max_silence, settings.max_backlog)
        self._redact, self._clock = tools.redact, tools.clock
        # By subscription: its slot's position and error count.
        self._arrivals: dict[int, tuple[int | None, int]] = {}

    def connection(self, connection_id: str, deadline: Deadline) -> Evidence:
        asked_at = self._clock()
        known = views.subscriptions(self._subscriber, deadline)
        facts = self._read(known, [connection_id], deadline)
        if not facts:
            others = [self._redact.name(name, 80) for name in known if name != connection_id]
            hint = f"It has {format.listed(others, 8)}." if others else "Was it dropped, or is it elsewhere?"
            raise SubjectError(f"The database of {self._name} has no subscription {connection_id}. {hint}")
        return Evidence(KIND, Mode.LIVE, asked_at, facts[connection_id])

    def several(self, connection_ids: Sequence[str], deadline: Deadline) -> Evidence:
        asked_at = self._clock()
        known = views.subscriptions(self._subscriber, deadline)
        return Evidence(KIND, Mode.LIVE, asked_at, AccountFacts(self._read(known, connection_ids, deadline)))

    def _read(
        self, known: dict[str, views.Subscription], wanted: Sequence[str], deadline: Deadline
    ) -> dict[str, JobFacts]:
        names = [name for name in wanted if name in known]
        publisher = self._look_at_publisher(deadline) if names else None
        first = second = {name: self._look(known[name], publisher) for name in names}
        if not all(stream.is_clear(look, self._limits) for look in first.values()):
            time.sleep(min(_WATCH_SECONDS, deadline.remaining / 3))
            known = views.subscriptions(self._subscriber, deadline)
            publisher = publisher if isinstance(publisher, SourceError) else self._look_at_publisher(deadline)
            second = {name: self._look(known[name], publisher) for name in first if name in known}
        counting = deadline.within(min(_COUNTING_SECONDS, deadline.remaining / 2))
        return {name: self._facts(look, first[name], counting) for name, look in second.items()}

    def _look(self, own: views.Subscription, publisher: views.Publisher | SourceError | None) -> Look:
        if (slot := Look(own, publisher).slot) is None:
            return Look(own, publisher)
        arrival = self._arrivals.get(own.oid)
        if arrival is None or arrival[0] != slot.confirmed:
            arrival = self._arrivals[own.oid] = slot.confirmed, own.apply_errors
        return Look(own, publisher, arrival[1])

    def _look_at_publisher(self, deadline: Deadline) -> views.Publisher | SourceError | None:
        """Read the publisher within half of the deadline, so that a hung one leaves time to report on the
        subscriber.
        """
        if self._publisher is None:
            return None
        try:
            return views.publisher(self._publisher, deadline.within(round(deadline.remaining / 2, 1)))
        except SourceError as error:
            return error

    def _facts(self, look: Look, earlier: Look, counting: Deadline) -> JobFacts:
        own, said = look.subscription, stream.words(look, earlier, self._limits)
        rows = missing_rows.Comparison()
        if self._publisher:
            rows = missing_rows.compare(look, self._subscriber, self._publisher, counting)
        carried, part_of = tables.carried(look, earlier, rows.shortfalls, self._redact)
        discarded = (
            f"{format.count(own.discarded_updates or 0, 'update')} found no row to update and had no effect"
        )
        return JobFacts(
            id=own.name,
            reported={name: word for name, (word, _) in said.items()},
            details={name: self._redact.line(detail, 400) for name, (_, detail) in said.items() if detail},
            alerts={"conflicts": (Alert("update_missing", discarded),) if own.discarded_updates else ()},
            steady={"publications": self._redact.name(", ".join(sorted(own.publications)), 300)},
            schedule=Schedule("unknown", shown_as="continuous"),
            paused=not own.enabled,
            tables=carried,
            part_of=part_of,
            unseen=dict(self._unseen(look, rows)),
            unknowable=dict(_unknowable(look, earlier)),
        )

    def _unseen(self, look: Look, rows: missing_rows.Comparison) -> Iterator[tuple[str, str]]:
        if self._publisher is None:
            yield "publisher", _ONE_END
            if not look.subscription.pings_every:
                yield "keepalives", _NO_KEEPALIVE
        if rows.problem:
            yield "missing rows", f"Rows that never arrived would go unseen. {rows.problem}"
        if rows.too_large:
            names = format.listed([self._redact.name(name, 200) for name in dict.fromkeys(rows.too_large)])
            yield (
                "large tables",
                f"Too large to count here, so only `reconcile: true` shows lost rows: {names}.",
            )


def _unknowable(look: Look, earlier: Look) -> Iterator[tuple[str, str]]:
    own = look.subscription
    if own.discarded_updates is None:
        yield (
            "discarded updates",
            "Before version 18, PostgreSQL does not count updates that found no row.",
        )
    if own.apply_errors and not (look.caught_up or look.has_moved_since(earlier)):
        yield (
            "long transactions",
            "The worker has failed before, and was not seen to finish a change. "
            "A long transaction that fails at its end shows only at a later look.",
        )


class SubscriptionSettings(ConnectorSettings):
    warehouse: str = Field(min_length=1)
    publisher: str | None = Field(None, min_length=1)
    max_silence: Duration = timedelta(seconds=90)
    max_backlog: ByteSize = Field(ByteSize(2**30), gt=0)

    connector: ClassVar[type[Connector]] = Subscriptions
    vendor: ClassVar[str] = "PostgreSQL"
    wording: ClassVar[Wording] = Wording(job="subscription")
    route: ClassVar[str] = "replication views"
    backend: ClassVar[str] = "postgresql"
    checks: ClassVar[tuple[JobRule, ...]] = states.CHECKS
    table_rule: ClassVar[StateRule] = states.TABLE_RULE
    all_clear: ClassVar[str] = "The subscription is enabled, and its worker is streaming."

    @property
    def reads_from(self) -> dict[str, str]:
        return {"warehouse": self.warehouse} | ({"publisher": self.publisher} if self.publisher else {})

    @property
    def account(self) -> str:
        return f"{KIND} {self.max_silence} {self.max_backlog:d}"

    @property
    def secrets(self) -> list[str]:
        return []
