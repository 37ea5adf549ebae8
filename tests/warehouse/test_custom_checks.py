import pytest

from rescue_app.config import ConfigError
from rescue_app.warehouse.queries import single_select


def run(project, sql, op="<=", threshold=0, **settings):
    project.table["checks"] = [{"id": "rule", "sql": sql, "op": op, "threshold": threshold} | settings]
    project.restart()
    return project.investigate()


@pytest.mark.parametrize(
    ("value", "op", "threshold", "tolerance", "status"),
    [
        ("0", "<=", 0, 0, "PASS"),
        ("1", "<=", 0, 0, "FAIL"),
        ("1", "<", 1, 0, "FAIL"),
        ("2", "<=", 0, 2, "PASS"),
        ("98", ">=", 100, 2, "PASS"),
        ("98", ">", 100, 2, "FAIL"),
        ("0.3", "==", "0.3", 0, "PASS"),
        ("0.4", "=", "0.3", "0.1", "PASS"),
        ("0.41", "==", "0.3", "0.1", "FAIL"),
        ("0.4", "!=", "0.3", "0.1", "FAIL"),
        ("9007199254740993", "==", "9007199254740992", 0, "FAIL"),
    ],
)
def test_operators_and_tolerance(project, value, op, threshold, tolerance, status):
    assert (
        run(project, f"select {value}", op, threshold, tolerance=tolerance).check("rule")["status"] == status
    )


@pytest.mark.parametrize(
    "sql",
    [
        "select count(*) from orders where 'a:b 5%' like '%:b%s' ; ",
        "select 1 = 0 -- a boolean",
        "with t as (select 0 as n) select n from t order by n; -- done",
        "select length(';') - 1",
    ],
)
def test_ordinary_sql_runs_as_written(project, any_warehouse, sql):
    assert run(project.use(any_warehouse), sql).check("rule")["status"] == "PASS"


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select null", "returned NULL"),
        ("select 1 from orders where 1 = 0", "no row"),
        ("select 0 union all select 0", "more than one value"),
        ("select * from (select 0 as a, 0 as b) t", "more than one value"),
        ("select 'personal data'", "not a number"),
        ("select 'NaN'", "not a finite number"),
        ("select count(*) from gone", "refused the query"),
    ],
)
def test_an_error_or_anything_but_one_number_is_unknown(project, any_database, sql, reason):
    result = run(project.use(any_database), sql)
    assert (result.check("rule")["status"], result.decision["reviewKind"]) == ("UNKNOWN", "cannot_tell")
    assert reason in result.check("rule")["reason"]
    assert result.check("freshness")["status"] == "PASS"


def test_an_advisory_failure_leaves_healthy_standing_and_is_shown(project):
    result = run(project, "select 5", mode="advisory", severity="warning")
    assert (result.verdict, result["summary"]["failed"]) == ("Healthy", 1)
    assert "1 advisory check failed" in result.decision["decisionSummary"]
    assert "Check rule returned 5" in project.client.get(f"/investigations/{result['id']}").text


@pytest.mark.parametrize(
    "sql",
    [
        "delete from orders",
        "select 1; drop table orders",
        "with gone as (delete from orders returning 1) select count(*) from gone",
        "with t as (select 1) insert into orders select * from t",
        "select 1 into copy_of_orders",
        "select 1 from orders for update",
        "vacuum",
        "select 1, 2",
        "select 1) as a, (select 2",
        "select 'unclosed",
        "-- nothing",
        "select " + "(" * 2000 + "1" + ")" * 2000,
    ],
)
@pytest.mark.parametrize("dialect", ["postgres", "sqlite", "duckdb", "mysql", "bigquery", "snowflake"])
def test_anything_but_one_select_is_refused(sql, dialect):
    with pytest.raises(ValueError, match=r"SELECT|one statement|one value|cannot be parsed"):
        single_select(sql, dialect)


def test_refused_sql_is_a_settings_error_with_its_place(project):
    with pytest.raises(
        ConfigError, match=r"rescue.yml:\d+: pipelines.orders.tables\[0\].checks\[0\].sql: Only"
    ):
        run(project, "delete from orders")


@pytest.mark.parametrize("engine", ["postgres", "duckdb"])
def test_a_select_with_a_side_effect_meets_a_read_only_session(project, request, engine):
    database = request.getfixturevalue(engine)
    database.run("CREATE SEQUENCE tickets")
    assert "read-only" in run(project.use(database), "select nextval('tickets')").check("rule")["reason"]
    assert database.run("SELECT nextval('tickets')") == [(1,)]
