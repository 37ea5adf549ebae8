"""Maintenance windows. A window holds back notices, and never changes a verdict or an incident."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from rescue_app.core import format
from rescue_app.core.graph import Graph
from rescue_app.core.incidents.model import REPORTED, Incident
from rescue_app.core.incidents.responses import REPEAT_WITHIN
from rescue_app.core.nodes import Job, Table
from rescue_app.core.schedules import next_run
from rescue_app.core.spec import Due

LONGEST = timedelta(days=14)
_RECHECK_WITHIN = timedelta(minutes=5)  # how long after a window to wait for the watcher
_MOST_RUNS = 25_000


@dataclass(frozen=True, kw_only=True)
class Window:
    """A window that opens once at `starts_at`, or at each run of `cron`."""

    id: str
    targets: tuple[str, ...]
    why: str
    duration: timedelta
    starts_at: datetime | None = None  # with `cron`, no run before this counts
    cron: str | None = None
    timezone: str = "UTC"
    who: str | None = None  # None if it is in the settings
    ended_at: datetime | None = None  # set when a person ends it

    def span(self, now: datetime) -> tuple[datetime, datetime] | None:
        """Return the start and end of the occurrence that `now` is in, or else of the next one."""
        start = self.starts_at
        if self.cron:
            after = max(now - self.duration, start - timedelta(seconds=1)) if start else now - self.duration
            start = next_run(Due(self.cron, self.timezone, timedelta(0)), after)
        assert start is not None
        end = min(start + self.duration, self.ended_at or start + self.duration)
        return (start, end) if max(start, now) < end else None

    def open_until(self, now: datetime) -> datetime | None:
        span = self.span(now)
        return span[1] if span and span[0] <= now else None

    @property
    def is_cancelled(self) -> bool:
        """Whether a person ended it while it was not open."""
        return bool(self.ended_at and not replace(self, ended_at=None).open_until(self.ended_at))

    def run_out(self, after: datetime, now: datetime) -> Iterator[tuple[datetime, datetime]]:
        """Yield the start and end of each occurrence that has come to its planned end since `after`."""
        while (span := self.span(after)) and span[1] <= now and span[1] != self.ended_at:
            after = span[1]
            if not self.open_until(after):  # or else the next run has already begun
                yield span

    def repeats(self, earlier: "Window") -> bool:
        """Whether this is a client's retry of `earlier`.

        A window that starts immediately has a slightly later start the second time.
        """
        if replace(self, id=earlier.id, starts_at=earlier.starts_at, duration=earlier.duration) != earlier:
            return False
        if not (self.starts_at and earlier.starts_at):
            return (self.starts_at, self.duration) == (earlier.starts_at, earlier.duration)
        later = self.starts_at - earlier.starts_at
        return timedelta(0) <= later <= REPEAT_WITHIN and earlier.duration in (
            self.duration,
            self.duration + later,
        )

    @property
    def when(self) -> str:
        if self.cron:
            return f"for {format.duration(self.duration)} on the schedule '{self.cron}' ({self.timezone})"
        assert self.starts_at is not None
        return f"from {format.moment(self.starts_at)} until {format.moment(self.starts_at + self.duration)}"


def ever_ends(cron: str, duration: timedelta) -> bool:
    """False if its runs come so close together that they would hold notices for longer than `LONGEST`."""
    due = Due(cron, "UTC", timedelta(0))
    first = last = next_run(due, datetime.fromisoformat("2001-01-01T00:00:00Z") - timedelta(seconds=1))
    for _ in range(_MOST_RUNS):
        if last + duration - first > LONGEST:
            return False
        if (following := next_run(due, last)) > last + duration:
            return True
        last = following
    return False


@dataclass(frozen=True)
class Hold:
    window: Window
    until: datetime  # the window's end, which may have passed


def hold_on(
    incident: Incident, windows: Collection[Window], graph: Graph, watched: Collection[str], now: datetime
) -> Hold | None:
    """Return the window that holds this incident's notices.

    After the window, they stay held until an investigation shows that the fault has outlasted it.
    """
    if incident.cause == REPORTED:
        return None
    if hold := covering(incident.at_fault, windows, graph, now):
        return hold
    if incident.nodes and (
        hold := covering(incident.at_fault, windows, graph, min(incident.updated_at, now))
    ):
        recheck_is_due = now < hold.until + _RECHECK_WITHIN and any(
            name in watched for name in incident.pipelines
        )
        return hold if recheck_is_due or not incident.failing else None
    return None


def covering(targets: Iterable[str], windows: Iterable[Window], graph: Graph, at: datetime) -> Hold | None:
    """If every target is in an open window, return the one that ends first."""
    holds = [Hold(window, until) for window in windows if (until := window.open_until(at))]
    if not holds:
        return None
    latest: dict[str, Hold] = {}
    for hold in sorted(holds, key=lambda each: each.until):
        latest |= dict.fromkeys(_covered(hold.window, graph), hold)
    found = [latest.get(node) for target in targets for node in _nodes_meant(target, graph)]
    return min(filter(None, found), key=lambda each: each.until) if found and all(found) else None


def _covered(window: Window, graph: Graph) -> Iterator[str]:
    """Yield the ids of the nodes in the window. A job's window also covers the tables that it writes."""
    for target in filter(graph.targets.__contains__, window.targets):
        for node in graph.members(target):
            written = graph.members(node.pipeline) if isinstance(node, Job) else [node]
            yield from (each.id for each in written)


def _nodes_meant(target: str, graph: Graph) -> list[str]:
    if target not in graph.pipelines:
        return [target]
    members = graph.members(target)
    return [node.id for node in members if isinstance(node, Table)] or [node.id for node in members]
