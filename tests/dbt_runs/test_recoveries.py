"""Fixes made by hand in one project that a real dbt builds."""

import pytest

from tests.support.recovery import SIGNED, step

pytestmark = pytest.mark.slow


def fix(shop, target):
    return shop.client.post(f"/api/investigations/{shop.investigate(target)['id']}/fixes", json=SIGNED)


def test_each_fix_waits_for_dbt_and_is_verified_apart_from_the_other(shop):
    shop.load((1, 10))
    shop.model("stores", "select no_such_column from {{ ref('countries') }}")
    shop.dbt("build")
    of_orders, of_stores = fix(shop, "dashboard:takings"), fix(shop, "dashboard:estate")
    shop.database.run("DELETE FROM raw.orders WHERE id = 1")

    waiting = step(shop, of_orders)  # no time passes, or dbt's next build would seem to precede this look
    assert (waiting["state"], len(waiting["waitsFor"])) == ("verifying", 2), waiting["note"]
    assert "To finish, run `dbt build --select orders+" in waiting["note"]
    assert "stores" not in waiting["note"]

    shop.dbt("build")
    assert step(shop, of_orders, minutes=1)["state"] == "recovered"
    failed_again = step(shop, of_stores)
    assert (failed_again["state"], failed_again["waitsFor"]) == ("verifying", [])
    assert "dbt failed to build" in failed_again["note"]
