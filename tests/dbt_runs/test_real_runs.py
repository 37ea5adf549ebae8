"""What a real dbt leaves in its artifacts folder, and what we make of it."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.dbt_runs.conftest import MODELS

pytestmark = pytest.mark.slow  # dbt takes seconds to start

BROKEN = "select id, prize from {{ ref('stg_orders') }}"
FAILED = [("transform_failed", "orders")]


def test_a_failed_model_is_named_with_all_that_is_needed_to_mend_it(shop):
    shop.model("orders", BROKEN)
    shop.dbt("build")

    assert shop.dashboards() == {"takings": "Needs review", "estate": "Healthy"}  # before any investigation
    assert shop.trouble() == FAILED
    answer = shop.investigate("dashboard:takings")
    cause = answer["causes"][0]
    assert 'column "prize" does not exist' in cause["summary"]
    assert "dbt skipped 1 model: revenue." in cause["summary"]
    assert "Code changed since it last succeeded: models/orders.sql." in cause["summary"]
    assert cause["command"] == "dbt build --select orders+"
    assert cause["command"] in answer.decision["recommendedHumanAction"]
    assert shop.trouble("dashboard:estate") == []
    assert shop.client.get(f"/investigations/{answer['id']}").text.count("prize") > 0
    again = shop.investigate("dashboard:takings")
    compared = shop.client.get("/compare", query_string={"id": [answer["id"], again["id"]]}).text
    assert "No load, run, action, or change to code" in compared  # the edit is older than both

    shop.model("orders", MODELS["orders"])
    shop.dbt("run", "--select", "orders")
    assert shop.trouble() == []


def test_no_command_that_builds_nothing_hides_a_failure(shop):
    shop.model("orders", BROKEN)
    shop.dbt("build")
    assert shop.trouble() == FAILED
    shop.model("orders", MODELS["orders"])

    for command in (
        ["compile"],
        ["docs", "generate"],
        ["test"],
        ["run", "-s", "stores"],
        ["run", "-s", "nothing"],
    ):
        shop.dbt(*command)
        assert shop.restart().trouble() == FAILED, command
    shop.dbt("run", "--select", "orders", "--empty")
    assert shop.restart().trouble()[0][1] == "orders"
    assert shop.investigate().check("dbt_build", "analytics.orders")["status"] == "FAIL"


def test_a_failed_test_stands_until_it_passes_and_a_warning_is_advisory(shop):
    shop.load((1, 10), (2, "NULL"))
    shop.dbt("build")

    assert shop.trouble() == [("test_failed", "orders")]
    summary = shop.investigate()["causes"][0]["summary"]
    assert "unique_orders_id failed on 2 rows" in summary
    assert "skipped 1 model: revenue" in summary

    shop.database.run(
        "DELETE FROM raw.orders WHERE ordered_at > (SELECT max(ordered_at) FROM raw.orders WHERE id = 3)"
    )
    shop.load((4, "NULL"))
    shop.dbt("run")
    assert shop.trouble() == [("test_failed", "orders")]
    shop.dbt("test")
    assert shop.trouble() == []
    assert shop.investigate().check("dbt_warnings")["mode"] == "ADVISORY"


def test_a_run_against_another_target_says_nothing(shop):
    """Its results go to a subfolder, as dagster-dbt's do."""
    shop.load((1, 10))
    shop.dbt("build", "--target", "dev", "--target-path", "target/dev-1")
    assert shop.trouble() == []

    shop.dbt("build", "--target-path", "target/prod-1")
    shop.database.run("DELETE FROM raw.orders WHERE id = 1")
    shop.dbt("build", "--target", "dev", "--target-path", "target/dev-2")
    assert shop.trouble() == [("test_failed", "orders")]


def test_a_load_that_dbt_never_reaches_is_late(shop):
    shop.load((4, 40))
    assert shop.trouble() == []

    shop.shift = timedelta(hours=27)
    cause = shop.investigate("dashboard:takings")["causes"][0]
    assert (cause["id"], cause["node"]) == ("transform_late", "table:analytics.orders")
    assert "no attempt" in cause["summary"]
    assert "scheduler" in cause["action"]
    assert cause["command"] == "dbt build --select orders+"
    assert shop.trouble("dashboard:estate") == []


def test_a_future_dated_row_stops_an_incremental_model_and_a_filter_does_not(shop):
    shop.load((4, 40, "now() + interval '1 year'"))
    shop.dbt("build")
    shop.load((5, 50))
    shop.dbt("build")

    assert shop.trouble() == [("transform_stuck", "order_log")]
    cause = shop.investigate()["causes"][0]
    assert "An ordinary run will not fix it" in cause["action"]
    assert cause["command"] == "dbt build --select order_log+ --full-refresh"

    shop.database.run("DELETE FROM raw.orders WHERE id = 4")
    shop.dbt(*cause["command"].split()[1:])
    shop.shift = timedelta(days=3)
    assert shop.trouble() == []


def test_a_failed_unit_test_is_why_its_model_was_skipped(shop):
    given = [{"input": "ref('orders')", "rows": [{"price": 1}]}]
    test = {"name": "adds_up", "model": "revenue", "given": given, "expect": {"rows": [{"total": 2}]}}
    (shop.folder / "models" / "unit.yml").write_text(json.dumps({"unit_tests": [test]}))
    shop.dbt("build")
    assert shop.restart().trouble() == [("test_failed", "revenue")]


@pytest.mark.parametrize("log_format", ["debug", "json"])
def test_a_crash_is_read_from_dbts_log_and_so_is_the_build_that_mends_it(shop, log_format):
    logged = ("--log-format-file", log_format)
    shop.model("revenue", "select * from {{ ref('odrers') }}")
    shop.dbt("build", "--target", "dev", *logged)
    assert shop.trouble() == []

    assert shop.dbt("build", *logged).returncode == 2
    assert shop.restart().trouble() == [("transform_failed", "revenue")]
    assert "a node named 'odrers' which was not found" in shop.investigate()["causes"][0]["summary"]

    shop.close()
    shop.model("revenue", MODELS["revenue"])
    shop.load((1, 10))
    shop.dbt("build", "--exclude", "revenue", *logged)
    shop.dbt("run", "--select", "revenue", *logged)
    assert shop.restart().trouble() == [("test_failed", "orders")]
    assert "unique_orders_id failed on 1 row" in shop.investigate()["causes"][0]["summary"]


def test_a_first_look_after_the_results_were_overwritten_finds_the_build_in_the_log(shop):
    shop.dbt("docs", "generate")
    shop.settings["store"] = f"sqlite:///{shop.folder / 'new.db'}"
    assert shop.restart().trouble() == []


def test_a_failed_batch_is_mended_by_the_suggested_command_and_not_by_an_ordinary_run(shop):
    begin = f"{datetime.now(UTC) - timedelta(days=4):%Y-%m-%d}"
    config = f"incremental_strategy='microbatch', event_time='ordered_at', batch_size='day', begin='{begin}'"
    timed = "{{ config(materialized='view', event_time='ordered_at') }}"
    shop.model("stg_orders", timed + "select * from {{ source('raw', 'orders') }}")
    select = "select id, ordered_at, 100 / price as share from {{ ref('stg_orders') }}"
    shop.model("daily", f"{{{{ config(materialized='incremental', unique_key='id', {config}) }}}} {select}")
    shop.load((4, 0, "now() - interval '3 days'"))
    shop.close()
    shop.dbt("run", "--select", "daily")
    shop.database.run("UPDATE raw.orders SET price = 5 WHERE id = 4")
    assert shop.dbt("run", "--select", "daily").returncode == 0

    assert shop.restart().trouble() == [("transform_failed", "daily")]
    cause = shop.investigate()["causes"][0]
    assert "division by zero" in cause["summary"]
    shop.dbt(*cause["command"].split()[1:])
    assert shop.database.run("SELECT share FROM analytics.daily WHERE id = 4") == [(20,)]
    assert shop.trouble() == []
