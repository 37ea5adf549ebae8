"""What BigQuery and Snowflake do differently with columns, against their simulators."""

import pytest

from tests.contents.test_catching import deciding, gaps
from tests.support.orders import COLUMNS, SPOILERS, Orders


def test_a_column_may_have_its_tables_name(project, bigquery):
    orders = Orders(project, bigquery, columns=COLUMNS | {"orders": "bigint DEFAULT 1"})
    result = orders.load(lambda rows: [row | {"orders": None} for row in rows])
    assert [(each["id"], each["details"][0]["column"]) for each in result["causes"]] == [
        ("null_spike", "orders")
    ]


@pytest.mark.parametrize(("name", "protecting"), [("bigquery", "tagged"), ("snowflake", "masked")])
def test_a_protected_column_is_a_gap_and_the_rest_are_judged(project, request, name, protecting):
    warehouse = request.getfixturevalue(name)
    orders = Orders(project, warehouse)
    getattr(warehouse, protecting).add("email")
    warehouse.run("UPDATE orders SET email = '***' || substr(email, -12)")
    project.table["content"] = {"key": "email", "not_null": "email"}
    result = orders.load(SPOILERS["value_shift"])
    assert deciding(result) == ["value_shift"]
    assert "covers email" in gaps(result)["protected columns"].lower()
    assert gaps(result).keys().isdisjoint({"declared columns", "unreadable columns"})


def test_bigquery_takes_its_sample_once_and_finds_a_binary_id(project, bigquery):
    orders = Orders(project, bigquery, columns=COLUMNS | {"id": "text"})
    bigquery.run("ALTER TABLE orders ALTER id TYPE blob USING unhex(md5(id))")
    assert project.investigate().verdict == "Healthy"
    (survey,) = [each["query"] for each in bigquery.queries if "commonest" in each["query"]]
    assert (survey.count("`orders`"), "WITH" in survey) == (1, False)
    bigquery.run(
        f"UPDATE orders SET id = (SELECT min(id) FROM orders) WHERE {orders.in_last_load} AND total > 25"
    )
    assert project.investigate()["causes"][0]["details"][0]["column"] == "id"


def test_a_wildcard_table_is_pruned_by_its_suffix_and_not_dated_by_its_lookup(project, bigquery):
    Orders(project, bigquery)
    suffix = "strftime(_fivetran_synced, '%Y%m%d') AS _TABLE_SUFFIX"
    bigquery.run(f'CREATE TABLE "events_*" AS SELECT *, {suffix} FROM orders')
    project.table |= {"name": "events_*", "lookback": "3d", "partition_column": "_TABLE_SUFFIX"}
    result = project.investigate()
    export = project.client.get(f"/api/investigations/{result['id']}/export").text
    assert (result.verdict, "2020-01-01" in export) == ("Healthy", False), "the simulator's time of creation"
    assert {"`_TABLE_SUFFIX` >= '20260311'" in each["query"] for each in bigquery.queries} == {True}
