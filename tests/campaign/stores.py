"""The product's own database, locked or full. No disk is really filled."""

import resource
from contextlib import closing, contextmanager

from rescue_app.store.tables import investigations
from tests.support.databases import SQLite

_FULL_AT = 128 * 1024  # less than the store has at once, and more than the server's log needs


class FileStore:
    def __init__(self, folder, _postgres):
        self._database = SQLite(folder / "store.db")
        self.url = self._database.url

    @contextmanager
    def locked(self):
        with closing(self._database.connect()) as connection:
            connection.execute("PRAGMA busy_timeout = 120000")
            connection.execute("BEGIN EXCLUSIVE")
            yield

    @contextmanager
    def full(self, worker):
        before = resource.prlimit(worker, resource.RLIMIT_FSIZE)
        resource.prlimit(worker, resource.RLIMIT_FSIZE, (_FULL_AT, before[1]))
        try:
            yield
        finally:
            resource.prlimit(worker, resource.RLIMIT_FSIZE, before)


class PostgresStore:
    """On the warehouse's server, so that a restart takes both."""

    def __init__(self, _folder, postgres):
        self._database = postgres.new_database()
        self.url = self._database.url
        self._database.run(
            "CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$"
        )

    @contextmanager
    def locked(self):
        with closing(self._database.connect()) as connection:
            tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
            names = ", ".join(name for (name,) in tables)
            # NOWAIT in a loop, since waiting for one table while holding another could deadlock.
            connection.execute(
                f"BEGIN; DO $$ BEGIN LOOP BEGIN LOCK {names} NOWAIT; EXIT; "
                "EXCEPTION WHEN lock_not_available THEN PERFORM pg_sleep(0.005); END; END LOOP; END $$"
            )
            yield

    @contextmanager
    def full(self, _worker):
        table = investigations.name
        self._database.run(f"CREATE TRIGGER no_space BEFORE INSERT ON {table} EXECUTE FUNCTION no_space()")
        try:
            yield
        finally:
            self._database.run(f"DROP TRIGGER no_space ON {table}")


STORES = {"sqlite": FileStore, "postgres": PostgresStore}
