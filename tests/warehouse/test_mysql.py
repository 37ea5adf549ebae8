"""What is particular to MySQL and MariaDB, on a real server."""

import pytest

from rescue_app.warehouse.dialects import mysql
from rescue_app.warehouse.dialects.mysql_replica import replica_gaps
from rescue_app.warehouse.queries import single_select
from tests.support.databases import ago
from tests.support.programs import eventually

ZERO = "0000-00-00 00:00:00"


def rule(project, sql):
    project.table["checks"] = [{"id": "rule", "sql": sql, "op": ">=", "threshold": 0}]
    return project.investigate().check("rule")


@pytest.mark.parametrize("scheme", ["mariadb", "mysql+mysqldb"])
def test_other_schemes_reach_the_same_driver(project, mariadb, scheme):
    project.use(mariadb).settings["warehouses"]["analytics"]["url"] = mariadb.url.replace("mysql", scheme, 1)
    assert project.investigate().verdict == "Healthy"


def test_mysql_without_the_grant_lists_replica_lag_as_a_gap(project, mariadb, monkeypatch):
    def gaps():
        return [gap["what"] for gap in project.investigate()["coverage"]["gaps"]]

    mariadb.run("CREATE USER plain IDENTIFIED BY 'planted'", "GRANT SELECT ON * TO plain")
    url = f"mysql://plain:planted@127.0.0.1:{mariadb.port}/{mariadb.name}"
    project.use(mariadb).settings["warehouses"]["analytics"]["url"] = url
    assert "replica lag" not in gaps()  # MariaDB shows everyone that it does not replicate
    monkeypatch.setattr(mysql, "replica_gaps", lambda link, **_: replica_gaps(link, is_mariadb=False))
    assert "replica lag" in gaps()


def test_a_unix_socket_serves_too(project, mariadb):
    [(path,)] = mariadb.run("SELECT @@socket")
    mariadb.run("CREATE USER local@localhost IDENTIFIED BY 'planted'", "GRANT SELECT ON * TO local@localhost")
    url = f"mysql://local:planted@localhost/{mariadb.name}?unix_socket={path}"
    project.use(mariadb).settings["warehouses"]["analytics"]["url"] = url
    assert project.investigate().verdict == "Healthy"


@pytest.mark.parametrize("kind", ["timestamptz", "timestamp", "date"])
def test_a_zero_date_is_no_value(project, mariadb, kind):
    project.use(mariadb).table["max_age"] = "2d"
    mariadb.table("orders", ZERO, type=kind)
    assert project.investigate().check("freshness")["observed"] == "rows, but every time is NULL"
    mariadb.table("orders", ZERO, ago(minutes=5), type=kind)
    assert project.investigate().verdict == "Healthy"


def test_backticks_and_letter_case(project, mariadb):
    project.use(mariadb)
    mariadb.table('"a`b"', ago(minutes=5))
    mariadb.table("Orders", ago(days=2))
    names = ["a`b", "orders", "Orders", "ORDERS", f"{mariadb.name.upper()}.Orders", "nowhere.orders"]
    project.pipeline["tables"] = [{"name": name, "max_age": "6h"} for name in names]
    result = project.investigate()
    assert [result.check("freshness", name)["observed"] for name in names] == [
        "5 minutes old",
        "10 minutes old",
        "2 days old",
        "ambiguous name",
        "ambiguous name",
        "table missing",
    ]


def test_a_missing_grant_is_blindness_not_a_missing_table(project, mariadb):
    user = mariadb.name[:20]
    mariadb.table("other")
    mariadb.run(f"CREATE USER {user} IDENTIFIED BY 'planted'", f"GRANT SELECT ON other TO {user}")
    url = f"mysql://{user}:planted@127.0.0.1:{mariadb.port}/{mariadb.name}"
    project.use(mariadb).settings["warehouses"]["analytics"]["url"] = url
    check = project.investigate().check("freshness")
    assert check["status"] == "UNKNOWN"
    assert "no grant on it, and without one cannot see whether it exists" in check["reason"]


def test_a_wrong_password_is_told_and_not_shown(project, mariadb):
    project.use(mariadb).settings["warehouses"]["analytics"]["url"] = mariadb.url.replace("word@", "wrong@")
    result = project.investigate()
    assert "could not be opened: Access denied" in result.check("freshness")["reason"]
    assert "planted" not in str(result)


def test_the_session_cannot_write(project, mariadb):
    mariadb.run(
        "CREATE FUNCTION purge_all() RETURNS int DETERMINISTIC BEGIN DELETE FROM orders; RETURN 1; END"
    )
    assert "READ ONLY" in rule(project.use(mariadb), "select purge_all()")["reason"]
    assert mariadb.run("SELECT count(*) FROM orders") == [(1,)]


def test_a_load_that_is_not_committed_is_not_seen(project, mariadb):
    project.use(mariadb)
    mariadb.table("orders", ago(days=2))
    with mariadb.connect() as loader:
        loader.begin()
        loader.query("INSERT INTO orders VALUES (now())")
        assert project.investigate().check("freshness")["observed"] == "2 days old"
        loader.commit()
    assert project.investigate().verdict == "Healthy"


def test_locked_tables_leave_the_others_judged(project, mariadb):
    names = [f"t{number}" for number in range(14)]
    project.use(mariadb).pipeline["tables"] = [{"name": name, "max_age": "6h"} for name in names]
    project.settings["deadline"] = "6s"
    for name in names:
        mariadb.table(name, ago(minutes=5))
    with mariadb.connect() as locker:
        locker.query(f"LOCK TABLES {' WRITE, '.join(names[:10])} WRITE")  # more than we have connections
        result = project.investigate()
    checks = [result.check("freshness", name) for name in names]
    assert [check["status"] for check in checks] == ["UNKNOWN"] * 10 + ["PASS"] * 4
    assert "t0 locked by another session" in checks[0]["reason"]


def test_a_function_that_is_cut_short_gives_no_value(project, mariadb):
    project.use(mariadb).settings["deadline"] = "3s"
    assert (
        "did not finish within 3 s"
        in rule(project, "select benchmark(100000000000, sha2('x', 256))")["reason"]
    )


def test_a_dropped_connection_costs_no_verdict(project, mariadb):
    project.use(mariadb).investigate()
    ours = "SELECT id FROM information_schema.processlist WHERE db = database() AND id <> connection_id()"
    mariadb.run(*[f"KILL {each}" for (each,) in eventually(lambda: mariadb.run(ours))])
    assert project.investigate().verdict == "Healthy"


@pytest.mark.parametrize("opening", ["/*!", "/*M!100100"])
def test_a_comment_that_the_server_would_run_is_refused(opening):
    with pytest.raises(ValueError, match="cannot be checked"):
        single_select(f"select 1 {opening} into outfile 'x' */", "mysql")
