"""A real server under gunicorn, and everything around it that the campaign can break."""

import json
import os
import re
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tests.campaign.cases import FRESH, LOCKED
from tests.campaign.fakes import Connector, Sentry
from tests.campaign.stores import STORES
from tests.support.databases import ago, literal, postgres_server
from tests.support.fivetran import API_KEY, API_SECRET
from tests.support.programs import serving
from tests.support.watching import Inbox

ROOT = Path(__file__).resolve().parents[2]
DEADLINE = 1.0
PIPELINES = [f"p{number}" for number in range(32)]


class World(ExitStack):
    def __init__(self, store="sqlite", build=ROOT):
        super().__init__()
        self._engine, self._build = store, build

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def _start(self):
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.postgres = self.enter_context(postgres_server())
        self.store = STORES[self._engine](self.folder, self.postgres)
        self.connector, self.sentry, self.inbox = map(self.enter_context, (Connector(), Sentry(), Inbox()))
        (self.folder / "rescue.yml").write_text(json.dumps(self._settings()))
        self._clock = self.enter_context((self.folder / "clock").open("wb"))
        self.shift_clock(0)
        env = {
            "SENTRY_DSN": self.sentry.dsn,
            "CAMPAIGN_CLOCK": self._clock.name,
            "PYTHONPATH": str(self._build),
        }
        command = (sys.executable, "-P", Path(__file__).with_name("shifted_rescue.py"))
        self.server = self.enter_context(serving("serve", command=command, env=env, cwd=self.folder))

    def _settings(self):
        login = {"api_key": API_KEY, "api_secret": API_SECRET, "actions": ["sync", "test", "resume"]}
        shared = {"connector": "fivetran", "warehouse": "analytics"}
        return {
            "store": self.store.url,
            "deadline": f"{DEADLINE}s",
            "default_pipeline": PIPELINES[0],
            "watch": False,  # a sweep would take replies that the oracle credits to a case
            "notify": [{"url": self.inbox.apprise_url}],
            "connectors": {"fivetran": {"kind": "fivetran", "base_url": f"{self.connector.url}/v1", **login}},
            "warehouses": {"analytics": {"url": self.postgres.url}},
            "pipelines": {
                name: shared | {"connection": name, "tables": [{"name": name, "max_age": "6h"}]}
                for name in PIPELINES
            },
        }

    def shift_clock(self, seconds):
        os.pwrite(self._clock.fileno(), b"%20d" % seconds, 0)

    @contextmanager
    def tables(self, states):
        fresh = [ago(minutes=10)]
        rows = {FRESH: fresh, LOCKED: fresh, "stale": [ago(hours=9)], "future": [ago(days=-900)]}
        rows |= {"empty": [], "all NULL": [None]}
        with closing(self.postgres.connect()) as connection:
            for name, state in states.items():
                connection.execute(f"DROP TABLE IF EXISTS {name}")
                if state in rows:
                    connection.execute(f"CREATE TABLE {name} (_fivetran_synced timestamptz)")
                    for value in rows[state]:
                        connection.execute(f"INSERT INTO {name} VALUES ({literal(value)})")
            if locked := [name for name, state in states.items() if state == LOCKED]:
                connection.execute(f"BEGIN; LOCK {', '.join(locked)}")
            yield

    @property
    def worker(self):
        master = self.server.process.pid
        return int(Path(f"/proc/{master}/task/{master}/children").read_text().split()[-1])

    def usage(self):
        process = Path(f"/proc/{self.worker}")
        status = dict(re.findall(r"(\w+):\s+(\d+)", (process / "status").read_text()))
        return {
            "threads": int(status["Threads"]),
            "descriptors": len(os.listdir(process / "fd")),
            "MiB": int(status["VmRSS"]) // 1024,
        }
