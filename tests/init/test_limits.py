"""What init writes for a table that is empty, rewritten or without a load column."""

import pytest

from tests.support.databases import ago

HOURLY = [ago(hours=hours, minutes=10) for hours in range(8 * 24)]


@pytest.fixture
def init(user, fivetran, duckdb):
    def run(**tables):
        duckdb.run("CREATE SCHEMA IF NOT EXISTS shop_db")
        for name, loads in tables.items():
            if loads is not None:
                duckdb.table(f"shop_db.{name}", *loads)
        fivetran.tables = dict.fromkeys(tables, True)
        user.has_fivetran(fivetran)
        user.env["WAREHOUSE_URL"] = duckdb.url
        return user.init().stdout

    return run


def test_an_empty_table_is_healthy_until_it_has_had_rows(user, duckdb, init):
    assert "shop_db.refunds: it is empty" in init(refunds=[])
    assert user.investigate("shop_db").verdict == "Healthy"
    duckdb.table("shop_db.refunds", ago(days=40))
    assert user.investigate("shop_db").verdict == "Healthy"
    duckdb.table("shop_db.refunds")
    assert user.investigate("shop_db").causes == [("table_emptied", "confirmed")]


def test_a_table_that_each_sync_rewrites_gets_a_limit(user, duckdb, init):
    just_now = [ago(minutes=10)] * 3
    init(orders=HOURLY, prices=just_now, edited=[*just_now, ago(days=90)], countries=[ago(days=3)])
    unlimited = [name for name, table in user.tables("shop_db").items() if table["max_age"] == "unknown"]
    assert sorted(unlimited) == ["shop_db.countries", "shop_db.edited"]
    assert user.investigate("shop_db").verdict == "Healthy"
    duckdb.table("shop_db.prices", ago(days=1))
    assert user.investigate("shop_db").verdict == "Needs review"


@pytest.mark.parametrize(("generation", "limited"), [(1, False), (40, True)])
def test_a_first_sync_is_not_taken_for_a_rewrite(user, duckdb, init, generation, limited):
    duckdb.run("CREATE SCHEMA shop_db")
    duckdb.table("shop_db.prices", ago(minutes=10))
    duckdb.run(f"ALTER TABLE shop_db.prices ADD _airbyte_generation_id int DEFAULT {generation}")
    init(prices=None)
    assert (user.tables("shop_db")["shop_db.prices"]["max_age"] != "unknown") == limited


@pytest.mark.parametrize(("minutes", "volume"), [(15, {"window": "450s"}), (60, None)])
def test_the_window_of_a_load_does_not_reach_the_sync_before(user, fivetran, init, minutes, volume):
    fivetran.set(sync_frequency=minutes)
    init(orders=HOURLY)
    assert user.tables("shop_db")["shop_db.orders"].get("volume") == volume
