"""dbt's results next to what Snowflake's catalogue says."""

import pytest

from tests.support.databases import ago
from tests.support.dbt_artifacts import run_results
from tests.support.manifests import FakeManifest


@pytest.fixture
def watch(project, snowflake):
    def with_model(materialized, columns="amount", readers_lag=None):
        made = FakeManifest(adapter="snowflake", database="analytics")
        made.source("shop.orders", "_fivetran_synced")
        sql = f"select {columns} from {{{{ source('shop', 'orders') }}}}"
        model = made.model("revenue", sql, materialized, schema="shop")
        if readers_lag:
            model["config"]["target_lag"] = "downstream"
            made.model("between", "select * from {{ ref('revenue') }}", "ephemeral")
            reader = made.model("weekly", "select * from {{ ref('between') }}", materialized, schema="shop")
            reader["config"]["target_lag"] = readers_lag
        made.write(project.folder / "target")
        project.use(snowflake).settings["pipelines"] = {
            "shop": {"warehouse": "analytics", "dbt": {"artifacts": "target", "builds_in": "analytics.shop"}}
        }
        snowflake.table("orders", ago(hours=50))
        snowflake.table("revenue", 7, column="amount", type="integer")

    yield with_model
    project.close()


def report(project, status, at, **response):
    results = run_results({"revenue": status}, at)
    results["results"][0] |= {"relation_name": "analytics.shop.revenue", "adapter_response": response}
    assert project.client.post("/api/dbt/runs", json=results).json["pipelines"][0]["counted"]


def causes(project):
    return [each["id"] for each in project.investigate("shop")["causes"] if not each["advisory"]]


@pytest.mark.parametrize("code", ["skip", "SUCCESS"])
def test_a_dynamic_table_is_as_recent_as_its_data_whenever_dbt_ran(project, snowflake, watch, code):
    watch("dynamic_table")
    report(project, "success", ago(days=30), code=code)
    snowflake.dynamic["revenue"] = "1 hour", "ACTIVE", ago(minutes=20)
    assert causes(project) == []
    report(project, "success", ago(), code=code)
    snowflake.dynamic["revenue"] = "1 hour", None, ago(hours=100)
    assert causes(project) == ["transform_late"]


@pytest.mark.parametrize(("readers_lag", "status"), [("7 days", "PASS"), ("1 day", "FAIL")])
def test_a_dynamic_table_that_refreshes_on_demand_may_lag_as_its_readers_do(
    project, snowflake, watch, readers_lag, status
):
    watch("dynamic_table", readers_lag=readers_lag)
    snowflake.dynamic["revenue"] = "DOWNSTREAM", "ACTIVE", ago(hours=100)
    assert project.investigate("shop").check("model_lag", "analytics.shop.revenue")["status"] == status


def test_a_restore_does_not_make_up_for_a_failed_build(project, snowflake, watch):
    watch("table")
    report(project, "error", ago(hours=3))
    snowflake.created["revenue"] = ago(hours=1)
    assert causes(project) == ["transform_failed"]


def test_a_restored_table_is_as_old_as_the_load_times_in_it(project, snowflake, watch):
    watch("table", "_fivetran_synced")
    report(project, "success", ago(hours=49))
    snowflake.table("revenue", ago(hours=74))
    snowflake.created["revenue"] = ago(hours=1)
    assert project.investigate("shop").check("model_lag")["status"] == "FAIL"
