"""Reading sources in parallel, with a bound on how much work can be under way."""

import queue
import threading
import time
from collections.abc import Callable, Collection, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any

from rescue_app.core.evidence import Evidence
from rescue_app.sources import Deadline, OutOfTime, SourceBusy, SourceError

Fetch = Callable[[Deadline], Evidence]
FetchTogether = Callable[[Sequence[Any], Deadline], list[Evidence]]  # takes requests' targets

_SMALLEST_BATCH, _LARGEST_BATCH = 4, 34

# An adapter that gives up at the deadline gets this long to say why.
_LAST_WORD_SECONDS = 0.1
_SHORTEST_ATTEMPT_SECONDS = 0.05


class Lane:
    """All work against one source. Equal requests in flight are shared, so callers cannot pile work up."""

    def __init__(self, label: str, kind: str, account: str, workers: int, allowed: timedelta) -> None:
        self.label, self.kind, self.account, self.allowed = label, kind, account, allowed
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix=f"fetch-{kind}")
        self._flights: dict[Hashable, Future[Evidence]] = {}
        self._lock = threading.Lock()

    def start(self, requests: Sequence["Request"], deadline: Deadline) -> list[Future[Evidence]]:
        with self._lock:
            new = {each.target: each for each in requests if each.target not in self._flights}
            self._flights.update({target: Future() for target in new})
            flights = [self._flights[request.target] for request in requests]
        batched = [each for each in new.values() if each.together]
        batched = batched if len(batched) >= _SMALLEST_BATCH else []
        for first in range(0, len(batched), _LARGEST_BATCH):
            self._pool.submit(self._fly_together, batched[first : first + _LARGEST_BATCH], deadline)
        for request in new.values():
            if not (batched and request.together):
                self._pool.submit(self._fly, request, deadline)
        return flights

    def _fly(self, request: "Request", deadline: Deadline) -> None:
        try:
            if not deadline.remaining:
                raise deadline.missed_by(self.label)
            evidence = request.fetch(deadline)
        except Exception as error:
            self._land(request).set_exception(error)
        else:
            self._land(request).set_result(evidence)

    def _fly_together(self, requests: Sequence["Request"], deadline: Deadline) -> None:
        found, fetch = [], requests[0].together
        with suppress(Exception):  # one by one, each meets its own fault and reports it
            found = (
                fetch([each.target for each in requests], deadline) if fetch and deadline.remaining else []
            )
        for request, evidence in zip(requests, found, strict=False):
            self._land(request).set_result(evidence)
        for request in requests[len(found) :]:
            self._pool.submit(self._fly, request, deadline)

    def _land(self, request: "Request") -> Future[Evidence]:
        # Before anyone sees the result: a finished answer is cache, however young.
        with self._lock:
            return self._flights.pop(request.target)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True)
class Request:
    key: str  # its name in the investigation
    lane: Lane
    target: Hashable  # equal for requests that can share one answer
    fetch: Fetch = field(compare=False)
    cache_key: str | None = None
    together: FetchTogether | None = field(default=None, compare=False)
    # A sweep's list call has already answered it. Nobody else may join that answer.
    ready: Evidence | SourceError | None = field(default=None, compare=False)


@dataclass
class Attempt:
    request: Request
    deadline: Deadline
    started_ns: int = field(default_factory=time.time_ns)
    ended_ns: int = 0
    evidence: Evidence | None = None
    error: SourceError | None = None
    cut_short: bool = False

    @property
    def failure(self) -> str:
        if self.cut_short and not self.error:
            return f"{self.request.lane.label} had not answered yet, and the verdict does not wait for this."
        return str(self.error or self.deadline.missed_by(self.request.lane.label))


def fetch_one(request: Request, report: Callable[[BaseException], None]) -> Evidence | SourceError:
    gathering = Gathering(report)
    gathering.start([request])
    gathering.wait([request.key])
    attempt = gathering.attempts[request.key]
    return attempt.evidence or attempt.error or SourceError(attempt.failure)


class Gathering:
    """One investigation's requests. Each source's deadline runs from the moment this was made."""

    def __init__(self, report: Callable[[BaseException], None]) -> None:
        self.attempts: dict[str, Attempt] = {}
        self._report = report
        self._began = time.monotonic()
        self._landed: queue.SimpleQueue[tuple[Attempt, Future[Evidence]]] = queue.SimpleQueue()

    def start(self, requests: Collection[Request]) -> None:
        by_lane: dict[Lane, list[Attempt]] = {}
        for request in requests:
            if request.key not in self.attempts:
                allowed = request.lane.allowed
                attempt = Attempt(request, Deadline(self._began + allowed.total_seconds(), allowed))
                self.attempts[request.key] = attempt
                if request.ready is None:
                    by_lane.setdefault(request.lane, []).append(attempt)
                elif isinstance(request.ready, Evidence):
                    attempt.evidence, attempt.ended_ns = request.ready, attempt.started_ns
                else:
                    attempt.error, attempt.ended_ns = request.ready, attempt.started_ns
        for attempts in by_lane.values():
            self._launch(*attempts)

    def wait(self, keys: Collection[str], at_most: float = float("inf")) -> None:
        pending = {key for key in keys if not self.attempts[key].ended_ns}
        last = max((self.attempts[key].deadline.ends for key in pending), default=0.0)
        ends = min(last + _LAST_WORD_SECONDS, time.monotonic() + at_most)
        while pending:
            try:
                attempt, flight = self._landed.get(timeout=max(ends - time.monotonic(), 0))
            except queue.Empty:
                break
            if self._settle(attempt, flight):
                attempt.ended_ns = attempt.ended_ns or time.time_ns()
                pending.discard(attempt.request.key)
        for key in pending:
            attempt = self.attempts[key]
            attempt.ended_ns, attempt.cut_short = time.time_ns(), bool(attempt.deadline.remaining)

    def _launch(self, *attempts: Attempt) -> None:
        """They are all of one lane."""
        flights = attempts[0].request.lane.start([each.request for each in attempts], attempts[0].deadline)
        for attempt, flight in zip(attempts, flights, strict=True):
            flight.add_done_callback(partial(self._note_landing, attempt))

    def _note_landing(self, attempt: Attempt, flight: Future[Evidence]) -> None:
        self._landed.put((attempt, flight))

    def _settle(self, attempt: Attempt, flight: Future[Evidence]) -> bool:
        """False if the request was launched again."""
        try:
            attempt.evidence = flight.result()
        except (SourceBusy, OutOfTime) as error:
            # "Locked" says more than the timeout that follows it.
            attempt.error = error if isinstance(error, SourceBusy) else attempt.error
            # A request that we joined runs out of its owner's time, not ours.
            if attempt.deadline.remaining > _SHORTEST_ATTEMPT_SECONDS:
                self._launch(attempt)
                return False
        except SourceError as error:
            attempt.error = error
        except Exception as error:  # a fault in one adapter must not cost the other sources' evidence
            self._report(error)
            label = attempt.request.lane.label
            attempt.error = SourceError(f"Reading {label} failed inside Pipeline Rescue. See its log.")
        return True
