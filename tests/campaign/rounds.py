"""One round: people keep investigating while a scene plays."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import cycle

import requests

from tests.campaign.oracle import Seen, Window
from tests.campaign.world import DEADLINE, PIPELINES
from tests.support.programs import eventually

_PATIENCE = 120


class Round:
    def __init__(self, world, random, cases, tables, size):
        self.world, self.random, self.answers = world, random, []
        self._cases, self._tables, self._size = zip(cycle(PIPELINES), cases), tables, size
        self._turns = {name: threading.Lock() for name in PIPELINES}
        self._dealing, self._over = threading.Lock(), threading.Event()
        self._windows, self._afterwards = [], ExitStack()

    def play(self, scene, clients, last_turns):
        with self._afterwards, self.world.tables(self._tables), ThreadPoolExecutor(clients) as pool:
            running = [pool.submit(self._client, last_turns) for _ in range(clients)]
            try:
                self._wait_for(self._size // 4)
                scene(self)
                self._wait_for(max(self._size, len(self.answers) + self._size // 4))
            finally:
                self._over.set()
                for each in running:
                    each.result()
        for seen in self.answers:
            seen.place(self._windows)
        return self.answers

    @contextmanager
    def during(self, *effects):
        windows = [self.from_now_on(effect) for effect in effects]
        yield
        for window in windows:
            window.ended = time.monotonic()

    def from_now_on(self, effect):
        self._windows.append(window := Window(effect, time.monotonic()))
        return window

    def afterwards(self, action):
        self._afterwards.callback(action)

    def until(self, shows_the_fault):
        """A quarter of a round, and on until an investigation that began under the fault shows it."""
        began, count = time.monotonic(), len(self.answers)
        eventually(
            lambda: any(seen.began > began and shows_the_fault(seen) for seen in self.answers[count:]),
            _PATIENCE,
        )
        self._wait_for(count + self._size // 4)

    def _wait_for(self, count):
        eventually(lambda: len(self.answers) >= count, _PATIENCE)

    def _client(self, last_turns):
        while not self._over.is_set():
            with self._dealing:
                name, case = next(self._cases)
            case.pipeline, case.table = name, self._tables[name]
            with self._turns[name], ThreadPoolExecutor(case.people) as people:
                for earlier in last_turns.get(name, ()):
                    if earlier.ran_out and time.monotonic() < earlier.ended + DEADLINE:
                        case.in_flight = earlier.case.served
                self.world.connector.cases[name] = case
                last_turns[name] = list(people.map(self._ask, [case] * case.people))
                self.answers += last_turns[name]

    def _ask(self, case):
        began = time.monotonic()
        reply = self._request("POST", "/api/investigate", json={"pipeline": case.pipeline})
        seen = Seen(case, began, time.monotonic(), None if reply is None else reply.status_code)
        if seen.status == 200:
            answer = reply.json()
            seen.healthy = answer["agentRun"]["decision"]["pipelineStatus"] == "Healthy"
            seen.id, seen.saved = answer["id"], answer["saved"]
            seen.evaluated_at = datetime.fromisoformat(answer["evaluatedAt"])
            reasons = [check["reason"] for check in answer["checks"] if check["status"] != "PASS"]
            seen.reasons = " ".join(dict.fromkeys([*reasons, answer["notSavedReason"] or ""]))
        if seen.saved and case.opens_page:
            page = self._request("GET", f"/investigations/{seen.id}")
            seen.page_status, seen.left = None if page is None else page.status_code, time.monotonic()
        return seen

    def _request(self, method, path, **options):
        try:
            return requests.request(method, self.world.server.url + path, timeout=_PATIENCE, **options)
        except requests.RequestException:
            return None
