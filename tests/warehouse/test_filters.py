import pytest

from rescue_app.config import ConfigError
from rescue_app.core.spec import ColumnProbe
from rescue_app.warehouse.queries import single_condition
from tests.support.databases import ago

GRAMMARS = ["postgres", "sqlite", "duckdb", "mysql", "bigquery", "snowflake"]


def test_the_filter_narrows_every_statement(project, any_warehouse):
    project.use(any_warehouse)
    rows = [("EU", ago(days=2)), ("EU", ago(days=-30)), ("US", ago(minutes=5)), ("UK", ago(days=9))]
    any_warehouse.run(
        "CREATE TABLE sales (region text, _fivetran_synced timestamptz)",
        f"INSERT INTO sales VALUES {', '.join(str((region, str(at))) for region, at in rows)}",
    )
    project.table.update(
        name="sales",
        lookback="3d",
        filter="region = 'UK' or region like 'E%' -- Europe",
        event={"column": "_fivetran_synced", "max_age": "6h"},
    )
    result = project.investigate()
    assert [result.check(each)["observed"] for each in ("freshness", "event")] == ["2 days old"] * 2
    sql = "\n".join(result["timeline"][1]["evidence"]["sql"])
    assert sql.lower().count("sales") == sql.count("AND (region = 'UK' or") > 2


def test_another_filter_never_inherits_cached_evidence():
    probes = [ColumnProbe("loaded_at", "w", "t", "c", filter=sql) for sql in (None, "a = 1", "a = 2")]
    assert len({probe.key for probe in probes}) == 3


@pytest.mark.parametrize("dialect", GRAMMARS)
def test_conditions_are_accepted(dialect):
    for sql in (
        "not deleted",
        "active",
        "(a = 1 or b is null)",
        "id in (select id from kept)",
        "coalesce(live, true)",
        "note not like '%;%'",
        "day between '2026-01-01' and current_date",
    ):
        assert single_condition(sql, dialect) == sql


@pytest.mark.parametrize("dialect", GRAMMARS)
@pytest.mark.parametrize(
    "sql",
    [
        "-- nothing",
        "1 + 1",
        "'text'",
        "a = 1, b = 2",
        "a = 1;",
        "a = 1; drop table orders",
        "a = 1) or (1 = 1",
        "a = 1 union select 1",
        "a = 1 limit 1",
        "a = 1 /* open",
        "where a = 1",
        "select true",
        "delete from orders",
        "exists (select 1 from orders for update)",
        "exists (with gone as (delete from orders returning 1) select 1 from gone)",
    ],
)
def test_anything_else_is_refused(sql, dialect):
    with pytest.raises(ValueError, match=r"one condition|cannot be parsed"):
        single_condition(sql, dialect)


def test_a_refused_filter_is_a_settings_error_with_its_place(project):
    project.table["filter"] = "1; drop table orders"
    with pytest.raises(ConfigError, match=r"rescue.yml:\d+: pipelines.orders.tables\[0\].filter: Write one"):
        project.restart()


def test_a_filter_that_no_row_passes_is_not_an_allowed_empty_table(project):
    project.table.update(filter="1 = 0", allow_empty=True)
    assert project.investigate().check("freshness")["status"] == "FAIL"
