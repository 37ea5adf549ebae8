"""No statement of the user's fails, or waits for long, because of one of our reads."""

import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest

from rescue_app.core.evidence import Obstacle
from rescue_app.core.spec import QueryProbe
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import SourceBusy, SourceError
from tests.support.databases import pgbouncer, postgres_server
from tests.support.programs import eventually
from tests.support.warehouses import opened, soon

# Each sleeps until the table's row says otherwise, which only the writer that we must let in can do.
SLEEPY = {
    "postgres": "SELECT naps FROM gate WHERE pg_sleep(naps) IS NOT NULL",
    "mariadb": "SELECT naps FROM gate WHERE sleep(naps) >= 0",
}
ASLEEP = {
    "postgres": "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()",
    "mariadb": "SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep'",
}


def gated(database, engine):
    """A login with the least grants."""
    role = database.name[:30]
    database.run("CREATE TABLE gate (naps int)", "INSERT INTO gate VALUES (60)")
    database.run(f"CREATE USER {role} {'PASSWORD' if engine == 'postgres' else 'IDENTIFIED BY'} 'planted'")
    database.run(f"GRANT SELECT ON gate TO {role}")
    scheme = database.url.partition(":")[0]
    return SimpleNamespace(
        role=role, url=f"{scheme}://{role}:planted@127.0.0.1:{database.port}/{database.name}"
    )


def rewrite(database, engine, naps=0):
    """It fails if it has to wait until our read would have ended by itself."""
    if engine == "postgres":
        database.run(f"SET lock_timeout = '10s'; ALTER TABLE gate ALTER naps TYPE int USING {naps}")
    else:
        database.run("SET lock_wait_timeout = 10", "LOCK TABLES gate WRITE", f"UPDATE gate SET naps = {naps}")


@pytest.mark.parametrize("engine", SLEEPY)
def test_a_read_gives_way_to_a_writer_and_is_made_again(request, tmp_path, engine):
    database = request.getfixturevalue(engine)
    with opened(gated(database, engine), tmp_path) as warehouse, ThreadPoolExecutor() as pool:
        read = pool.submit(warehouse.probe, QueryProbe("w", SLEEPY[engine]), soon())
        eventually(lambda: database.run(ASLEEP[engine]))
        rewrite(database, engine)
        assert read.result().facts.value == 0


def test_a_read_that_runs_out_of_time_after_giving_way_is_not_called_slow(postgres, tmp_path):
    with opened(gated(postgres, "postgres"), tmp_path) as warehouse, ThreadPoolExecutor() as pool:
        probe = QueryProbe("w", SLEEPY["postgres"])
        read = pool.submit(warehouse.probe, probe, Deadline.after(timedelta(seconds=4)))
        eventually(lambda: postgres.run(ASLEEP["postgres"]))
        rewrite(postgres, "postgres", naps=60)
        with pytest.raises(SourceBusy, match="has not been read") as raised:
            read.result()
    assert raised.value.obstacle is Obstacle.GAVE_WAY


def test_behind_a_pooler_with_no_connection_to_spare_a_read_stops_by_itself(postgres, tmp_path):
    login = gated(postgres, "postgres")
    with (
        pgbouncer(postgres, login.role, "planted") as url,
        opened(SimpleNamespace(url=url), tmp_path) as warehouse,
        ThreadPoolExecutor() as pool,
    ):
        read = pool.submit(warehouse.probe, QueryProbe("w", SLEEPY["postgres"]), soon())
        eventually(lambda: postgres.run(ASLEEP["postgres"]))
        rewrite(postgres, "postgres")
        assert read.result().facts.value == 0


LOADERS = {
    "duckdb": "import duckdb, sys; duckdb.connect(sys.argv[1]).execute('UPDATE gate SET naps = 0').close()",
    "sqlite": "import sqlite3, sys; sqlite3.connect(sys.argv[1], 0).executescript('UPDATE gate SET naps = 0')",
}


@pytest.mark.parametrize("engine", LOADERS)
def test_a_loader_that_starts_during_a_read_of_its_file_succeeds(request, tmp_path, engine):
    database, seen = request.getfixturevalue(engine), []
    database.run("CREATE TABLE gate (naps int)", "INSERT INTO gate VALUES (60)")

    def read(session):
        if engine == "sqlite":
            session._connection.exec_driver_sql("BEGIN")  # as in mid-statement
        seen.append(session.rows("SELECT naps FROM gate")[0][0])
        if len(seen) == 1:
            subprocess.run([sys.executable, "-c", LOADERS[engine], database.path], check=True, timeout=60)
        return seen[-1]

    with opened(database, tmp_path) as warehouse:
        assert (warehouse.run("gate", soon(), read), seen) == (0, [60, 0])


def test_what_a_killed_duckdb_loader_committed_is_read_from_its_wal(duckdb, tmp_path):
    duckdb.run("CREATE TABLE gate AS SELECT 1 AS naps", "CREATE VIEW seen AS FROM warehouse.main.gate")
    load = "import duckdb, os, sys; c = duckdb.connect(sys.argv[1]); c.execute('UPDATE gate SET naps = 2'); os._exit(0)"
    subprocess.run([sys.executable, "-c", load, duckdb.path], check=True, timeout=60)
    with opened(duckdb, tmp_path) as warehouse:
        assert warehouse.rows("gate", soon(), "SELECT naps FROM seen") == [(2,)]
    assert (tmp_path / "warehouse.duckdb.wal").exists()


def test_reads_of_duckdb_share_the_memory_that_one_would_take(duckdb, tmp_path):
    limit = "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
    with opened(duckdb, tmp_path) as warehouse:
        [(ours,)], [(whole,)] = warehouse.rows("none", soon(), limit), duckdb.run(limit)
    assert ours <= max(whole / 7, 2**30)


def test_duckdb_without_fsspec_says_what_to_install(duckdb, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(ValueError, match=r"pip install .*fsspec"):
        opened(duckdb, tmp_path)


def test_sqlite_in_wal_mode_is_read_with_its_log(sqlite, tmp_path):
    with closing(sqlite3.connect(sqlite.path)) as loader, opened(sqlite, tmp_path) as warehouse:
        loader.executescript("PRAGMA journal_mode = WAL; CREATE TABLE gate AS SELECT 2 AS naps")
        assert warehouse.rows("gate", soon(), "SELECT naps FROM gate") == [(2,)]


@pytest.fixture(scope="module")
def cramped():
    """Room for 200 locks. `few` and `other` need about 90 each, and `many` about 270."""
    with postgres_server(max_locks_per_transaction=10, max_connections=20) as server:
        for table, days in {"few": 45, "other": 45, "many": 135}.items():
            server.run(
                f"CREATE TABLE {table} (day date) PARTITION BY RANGE (day)",
                f"CREATE INDEX ON {table} (day)",
                *(
                    f"CREATE TABLE {table}_{n} PARTITION OF {table} "
                    f"FOR VALUES FROM (DATE '2026-01-01' + {n}) TO (DATE '2026-01-02' + {n})"
                    for n in range(days)
                ),
            )
        server.run("CREATE VIEW recent AS SELECT * FROM other")
        yield server


def test_reads_of_partitioned_tables_take_turns_across_processes(cramped, tmp_path):
    holding, release = threading.Event(), threading.Event()

    def hold(session):
        session.rows("SELECT count(*) FROM few")
        holding.set()
        release.wait(20)

    with opened(cramped, tmp_path) as one, opened(cramped, tmp_path) as another, ThreadPoolExecutor() as pool:
        held = pool.submit(one.run, "few", soon(), hold)
        assert holding.wait(20)
        with pytest.raises(SourceBusy, match="take turns"):
            another.rows("recent", Deadline.after(timedelta(seconds=2)), "SELECT count(*) FROM public.recent")
        release.set()
        held.result()
        assert another.rows("recent", soon(), "SELECT count(*) FROM recent") == [(0,)]
    assert not cramped.run("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'")


def test_a_table_with_more_partitions_than_the_server_can_lock_is_read_only_in_part(cramped, tmp_path):
    with opened(cramped, tmp_path) as warehouse:
        with pytest.raises(SourceError, match="would take 271 locks"):
            warehouse.rows("many", soon(), "SELECT count(*) FROM many")
        recent = """SELECT count(*) FROM "public"."many" WHERE "day" >= '2026-05-01'"""
        assert warehouse.rows("many", soon(), recent) == [(0,)]
