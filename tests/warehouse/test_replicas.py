"""Real primaries and replicas, read by an ordinary role. Only a replica that keeps up is live evidence."""

import time
from contextlib import closing

import pytest

from rescue_app.warehouse.dialects import base
from tests.support import databases
from tests.support.databases import POSTGRES_PASSWORD, MariaDB, Postgres, ago
from tests.support.programs import eventually


def is_healthy(project):
    return project.investigate().verdict == "Healthy"


def reason(project):
    result = project.investigate()
    check = result.check("freshness")
    assert (result.verdict, check["status"]) == ("Needs review", "UNKNOWN")
    export = project.client.get(f"/api/investigations/{result['id']}/export").json
    assert "replica_behind" in [each.get("obstacle") for each in export["evidence"].values()]
    return check["reason"]


@pytest.fixture(scope="module")
def pair():
    with databases.postgres_server() as primary, databases.postgres_server(primary) as standby:
        primary.run("CREATE ROLE reader LOGIN PASSWORD 'planted'", "GRANT pg_read_all_data TO reader")
        yield primary, standby


def configure(standby, name, value):
    standby.run(f"ALTER SYSTEM SET {name} = '{value}'", "SELECT pg_reload_conf()")
    eventually(lambda: standby.run(f"SHOW {name}") == [(value,)])


def has_received(primary, standby):
    [(position,)] = primary.run("SELECT pg_current_wal_lsn()")
    eventually(lambda: standby.run(f"SELECT pg_last_wal_receive_lsn() >= '{position}'") == [(True,)])


@pytest.fixture
def standby(project, pair):
    """The project reads it, and `project.database` is its primary."""
    primary = pair[0].new_database()
    standby = Postgres(pair[1].port, primary.name)
    project.use(primary).settings["warehouses"]["analytics"]["url"] = standby.signed_in_as(
        "reader", "planted"
    ).url
    eventually(lambda: is_healthy(project))
    return standby


def test_a_standby_of_an_idle_primary_is_live(project, standby, monkeypatch):
    monkeypatch.setattr(base, "REPLICA_LAG_SECONDS", 0)  # so its last commit is already too old
    assert is_healthy(project)
    with closing(project.database.connect()) as loader, loader.transaction():
        loader.execute("INSERT INTO orders SELECT now() FROM generate_series(1, 5000)")
        time.sleep(0.5)  # for the primary to send the full pages, which end within a record
        assert is_healthy(project)


def test_a_paused_standby_is_not_live(project, standby):
    standby.run("SELECT pg_wal_replay_pause()")
    project.database.run("TRUNCATE orders")
    assert "replay is paused" in reason(project)
    standby.run("SELECT pg_wal_replay_resume()")
    eventually(lambda: project.investigate().check("freshness")["observed"] == "empty")


def test_a_standby_that_is_cut_off_is_not_live(project, standby):
    [(link,)] = standby.run("SHOW primary_conninfo")
    configure(standby, "primary_conninfo", "")
    eventually(lambda: not standby.run("SELECT 1 FROM pg_stat_wal_receiver"))
    assert "not streaming from its primary" in reason(project)
    standby.run(f"ALTER SYSTEM SET primary_conninfo = $${link}$$", "SELECT pg_reload_conf()")
    eventually(lambda: is_healthy(project))


def test_a_delayed_standby_is_not_live(project, standby):
    configure(standby, "recovery_min_apply_delay", "1h")
    project.database.run("DELETE FROM orders")
    has_received(project.database, standby)
    assert "1 hour late" in reason(project).replace("60 minutes", "1 hour")
    configure(standby, "recovery_min_apply_delay", "0")


def test_a_standby_whose_replay_is_held_up_is_not_live(project, standby, monkeypatch):
    project.database.table("other")
    eventually(lambda: standby.run("SELECT to_regclass('other')") != [(None,)])
    with closing(standby.connect()) as report, report.transaction():
        report.execute("SELECT * FROM other")  # replay waits for this lock
        project.database.run("DROP TABLE other", "DELETE FROM orders")
        has_received(project.database, standby)
        monkeypatch.setattr(base, "REPLICA_LAG_SECONDS", 0)
        for _ in ("waits for replay", "remembers that it did"):
            assert "a standby that is behind" in reason(project)
    eventually(lambda: project.investigate().check("freshness")["observed"] == "empty")


@pytest.mark.slow
def test_a_mariadb_replica_is_live_only_while_it_follows(project):
    with (
        databases.mariadb_server("--server-id=1", "--log-bin") as source,
        databases.mariadb_server("--server-id=2", "--read-only") as replica,
    ):
        source.run("RESET MASTER")
        replica.run(
            f"CHANGE MASTER TO master_host = '127.0.0.1', master_port = {source.port}, master_user = 'tester', "
            f"master_password = '{POSTGRES_PASSWORD}', master_use_gtid = slave_pos",
            "START SLAVE",
        )
        source.run("CREATE DATABASE shop", "CREATE USER reader IDENTIFIED BY 'planted'")
        source.run("GRANT SELECT ON shop.* TO reader")
        url = f"mysql://reader:planted@127.0.0.1:{replica.port}/shop"
        project.use(MariaDB(source.port, "shop")).settings["warehouses"]["analytics"]["url"] = url
        eventually(lambda: replica.run("SELECT 1 FROM information_schema.tables WHERE table_schema = 'shop'"))
        for read_only in (1, 0):
            replica.run(f"SET GLOBAL read_only = {read_only}")
            check = project.investigate().check("freshness")
            assert (check["status"], "Grant it REPLICA MONITOR" in check["reason"]) == ("UNKNOWN", True)

        replica.run("GRANT REPLICA MONITOR ON *.* TO reader")
        eventually(lambda: is_healthy(project))
        replica.run("STOP SLAVE SQL_THREAD")
        assert "stopped or cut off" in reason(project)
        replica.run("START SLAVE", "STOP SLAVE IO_THREAD")
        assert "stopped or cut off" in reason(project)
        replica.run("STOP SLAVE", "CHANGE MASTER TO master_delay = 3600", "START SLAVE")
        eventually(lambda: is_healthy(project))
        project.database.table("orders", ago(days=2))
        eventually(lambda: not is_healthy(project))
        assert "a replica that applies changes" in reason(project)
        project.close()
