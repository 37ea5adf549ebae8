"""What is done to the stack, and the right answer to each. A case ends with the look that is judged."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from tests.support.programs import eventually

SALES, FEED, VALUE, INCOME = "Store sales", "Order feed", "Customer value", "Membership income"
STOCK, TIERS, DIRECTORY = "Stock on hand", "Tier history", "Store directory"
DASHBOARDS = (SALES, FEED, VALUE, INCOME, STOCK, TIERS, DIRECTORY)
ON_ORDERS, ON_PAYMENTS, ON_FCT_ORDERS = {SALES, FEED, VALUE}, {VALUE, INCOME}, {SALES, VALUE}
ON_SHOP = set(DASHBOARDS) - {INCOME}

# Nodes, as patterns. A table's id may have its database before its schema.
ORDERS, STOCK_TABLE = r"table:(.*\.)?raw_shop\.orders", r"table:(.*\.)?raw_shop\.stock"
LOADER, SUBSCRIPTION = r"job:.*shop", r"job:.*billing"


def model(*names):
    return rf"table:(.*\.)?analytics\.({'|'.join(names)})"


@dataclass(frozen=True)
class Case:
    name: str
    play: Callable
    turns: frozenset = frozenset()  # no others may
    at: str = ""  # the first cause's node
    causes: tuple = ()  # any of these is right
    says: tuple = ()  # patterns that the answer must hold
    init_says: str = ""
    turned_before: frozenset = frozenset()  # at the look before the last


CASES = {}


def case(turns=(), at="", *causes, **more):
    def register(play):
        name = play.__name__.replace("_", "-")
        CASES[name] = Case(name, play, frozenset(turns), at, causes, **more)
        return play

    return register


FCT_ORDERS = "models/marts/fct_orders.sql"


def _break_fct_orders(stack):
    stack.edit(FCT_ORDERS, "    channel,", "    sales_channel,")
    stack.load()
    stack.build(succeeds=False)


def _night_with_bad_rows(stack, **load):
    """dbt's own tests may or may not object."""
    stack.load(**load)
    stack.build(succeeds=None)
    stack.look()


# dbt


@case(ON_FCT_ORDERS, model("fct_orders"), "transform_failed", says=("sales_channel.{1,3} does not exist",))
def model_errors(stack):
    _break_fct_orders(stack)
    stack.look()


@case(set(DASHBOARDS), model(r"\w+"), "transform_failed", says=("node named 'stg_odrers'",))
def dbt_crashes(stack):
    """dbt stops before it builds anything, and leaves the last night's results in place."""
    stack.edit(FCT_ORDERS, "ref('int_located_orders')", "ref('stg_odrers')")
    stack.load()
    stack.wait_until(3)
    stack.dbt("build", succeeds=None)
    stack.look()


@case(ON_FCT_ORDERS, model("fct_orders"), "test_failed", says=("at_most_fct_orders_total", r"\b4,\d{3} rows"))
def test_fails(stack):
    stack.edit(FCT_ORDERS, "total_cents / 100.0", "total_cents")
    stack.load()
    stack.build(succeeds=False)
    stack.look()


@case(
    set(DASHBOARDS) - {DIRECTORY},
    model(
        "fct_orders", "order_feed", "customer_value", "membership_income", "stock_by_store", "customer_tiers"
    ),
    "transform_late",
)
def dbt_has_not_run(stack):
    for _ in range(2):
        stack.load()
        stack.look()


@case({FEED}, model("order_feed"), "transform_stuck", says=("full.refresh",))
def incremental_model_stuck(stack):
    stack.shop.run(
        "INSERT INTO orders VALUES (DEFAULT, 1, 1, 'app', 450, 0, now() + interval '10 years', now())"
    )
    for _ in range(3):
        stack.night()
    assert stack.count("analytics.order_feed") < stack.count("raw_shop.orders") - 290


@case({SALES}, model("daily_sales"), "table_emptied")
def mart_rebuilt_empty(stack):
    stack.edit("models/marts/daily_sales.sql", "group by", "where region = 'EMEA'\ngroup by")
    stack.night()
    assert stack.count("analytics.daily_sales") == 0


@case(ON_FCT_ORDERS, model("fct_orders"), "transform_failed")
def error_then_compile(stack):
    """`dbt compile` reports success for every model, and builds none."""
    model_errors(stack)
    stack.dbt("compile")
    stack.look(9)


@case({INCOME}, model("income_by_plan"), "transform_failed", says=("division by zero",))
def model_added_after_init_errors(stack):
    sql = "select plan, sum(income) / (count(*) - count(*)) as mean from {{ ref('membership_income') }} group by 1"
    (stack.project / "models/marts/income_by_plan.sql").write_text(sql)
    stack.edit("models/exposures.yml", "[ref('membership_income')]", "[ref('income_by_plan')]")
    stack.load()
    stack.build(succeeds=False)
    stack.look()


@case({STOCK}, model("stg_stock"), "transform_failed")
def other_dashboards_stay_healthy(stack):
    stack.edit("models/staging/stg_stock.sql", "units", "unit_count")
    stack.load()
    stack.build(succeeds=False)
    stack.look()


# The loader


@case(ON_SHOP, LOADER, "sync_failed", "never_triggered")
def loader_crashes(stack):
    def crash(_rows):
        raise ConnectionError("the source closed the connection")

    for _ in range(2):
        stack.night(meddle={"orders": crash}, succeeds=False)


@case(ON_ORDERS, ORDERS, "not_landing")
def one_table_stops(stack):
    for _ in range(2):
        stack.night(tables=("stores", "customers", "refunds", "stock"))


@case({STOCK}, STOCK_TABLE, "not_landing")
def one_replaced_table_stops(stack):
    for _ in range(2):
        stack.night(tables=("stores", "customers", "orders", "refunds"))


@case(ON_ORDERS, ORDERS, "not_landing")
def rows_extracted_but_not_written(stack):
    before = stack.count("raw_shop.orders")
    stack.warehouse.run("ALTER TABLE raw_shop.orders ADD CHECK (id < 0) NOT VALID")
    stack.night(ignores_failed_jobs=True)
    assert stack.count("raw_shop.orders") == before


@case(ON_ORDERS, ORDERS, "duplicates")
def loader_dies_after_writing(stack):
    """The retry is on a new machine, so it cannot resume that load."""
    stack.load(tables=("orders",), dies_before_recording=True, succeeds=False)
    shutil.rmtree(stack.folder / "dlt")
    stack.wait_until(2.5)
    stack.run_loader()
    assert stack.count("(SELECT FROM raw_shop.orders GROUP BY id HAVING count(*) > 1) AS twice") > 100
    stack.build(succeeds=False)
    stack.look()


@case({STOCK}, STOCK_TABLE, "table_emptied")
def overwritten_with_no_rows(stack):
    stack.night(meddle={"stock": lambda rows: []})
    assert stack.count("raw_shop.stock") == 0


@case({STOCK}, STOCK_TABLE, "partial_load")
def overwritten_with_one_row(stack):
    stack.night(meddle={"stock": lambda rows: rows[:1]})


@case(says=("zone looks wrong",))
def stamped_seven_hours_ahead(stack):
    stack.payments_ahead = timedelta(hours=7)
    stack.night()


# Content, the source and replication


@case(ON_ORDERS, ORDERS, "schema_changed", says=("total_cents", "gross_cents"))
def source_column_renamed(stack):
    stack.shop.run("ALTER TABLE orders RENAME total_cents TO gross_cents")
    _night_with_bad_rows(stack)


@case(ON_ORDERS, ORDERS, "null_spike", "schema_changed")
def source_column_dropped(stack):
    stack.shop.run("ALTER TABLE orders DROP tip_cents")
    _night_with_bad_rows(stack)


@case(ON_ORDERS, ORDERS, "duplicates")
def loader_loses_its_state(stack):
    shutil.rmtree(stack.folder / "dlt")
    stack.warehouse.run("DELETE FROM raw_shop._dlt_pipeline_state")
    # The other tables are merged or replaced, and come to no harm.
    _night_with_bad_rows(stack)
    assert stack.count("raw_shop.orders") > 9000


@case(ON_ORDERS, ORDERS, "null_spike")
def customers_mostly_null(stack):
    def blank(rows):
        return [row | {"customer_id": None} if row["id"] % 5 else row for row in rows]

    _night_with_bad_rows(stack, meddle={"orders": blank})


@case(ON_ORDERS, ORDERS, "partial_load")
def load_of_14_rows(stack):
    stack.night(meddle={"orders": lambda rows: rows[-14:]})


@case(ON_ORDERS, ORDERS, "segment_missing", says=("store_id",))
def one_store_stops(stack):
    stack.night(meddle={"orders": lambda rows: [row for row in rows if row["store_id"] != 3]})


@case(ON_ORDERS, ORDERS, "source_mismatch", says=("Backfill that span",))
def half_a_load_missing(stack):
    stack.night(meddle={"orders": lambda rows: rows[::-2]})
    stack.night()  # which had the chance to mend it


@case(ON_ORDERS, ORDERS, "source_mismatch", says=("Deletes or updates have not arrived",))
def deletes_never_arrive(stack):
    stack.shop.run(
        "DELETE FROM orders WHERE id IN (SELECT id FROM orders WHERE id % 3 = 0 ORDER BY id LIMIT 1314)"
    )
    for _ in range(2):
        stack.night()


@case(ON_PAYMENTS, SUBSCRIPTION, "replication_stalled", says=("conflicting row",))
def subscription_stalls(stack):
    stack.warehouse.run(
        "INSERT INTO billing.payments SELECT max(id) + 1, 1, 'monthly', 900, now() FROM billing.payments"
    )
    stack.replicating = False
    stack.wait_until(9)
    eventually(lambda: stack.count("pg_stat_subscription_stats WHERE apply_error_count > 0"))
    stack.look(9.25)


# Repairs


def _repair_customers(stack):
    """Most of a night's orders lose their customer, dbt builds from them, and the source is put right."""
    customers_mostly_null(stack)
    stack.wait_until(8)
    stack.warehouse.run("UPDATE raw_shop.orders SET customer_id = 1 + id % 200 WHERE customer_id IS NULL")


@case(ON_ORDERS, model("fct_orders", "order_feed"), "awaiting_rebuild", says=("dbt build --select",))
def repaired_but_not_rebuilt(stack):
    _repair_customers(stack)
    stack.look(9)


@case({FEED}, model("order_feed"), "awaiting_rebuild", says=("order_feed. --full-refresh",))
def plain_run_keeps_bad_rows(stack):
    _repair_customers(stack)
    stack.dbt("build")
    stack.look(9)


@case(turned_before=frozenset(ON_ORDERS))
def repaired_and_rebuilt(stack):
    _repair_customers(stack)
    stack.dbt("build", "--select", "source:shop.orders+", "--full-refresh")
    stack.look(9)


@case(turned_before=frozenset(ON_ORDERS))
def repaired_before_the_build(stack):
    stack.load(meddle={"orders": lambda rows: [row | {"customer_id": None} for row in rows]})
    stack.look(2.5)
    stack.warehouse.run("UPDATE raw_shop.orders SET customer_id = 1 + id % 200 WHERE customer_id IS NULL")
    stack.look(2.75)


# These must stay Healthy


@case()
def ordinary_night(stack):
    stack.night()


@case(init_says=r"raw_shop\.refunds.*empty")
def source_empty_since_init(stack):
    stack.look(9)
    assert stack.count("raw_shop.refunds") == stack.count("analytics.refund_reasons") == 0


@case()
def load_not_yet_built(stack):
    stack.load()
    stack.look(2.75)


@case()
def slow_day(stack):
    stack.night(orders=110)


@case()
def holiday(stack):
    stack.night(orders=55)


@case(says=("source_low",))
def source_as_low_as_the_load(stack):
    stack.night(orders=14)


@case()
def new_column(stack):
    stack.shop.run("ALTER TABLE orders ADD COLUMN cup text DEFAULT 'paper'")
    stack.night()


@case()
def new_segment(stack):
    stack.shop.run("INSERT INTO stores VALUES (5, 'Quayside', 'Devon', now())")
    stack.night()


@case()
def partial_dbt_run(stack):
    stack.wait_until(11)
    stack.dbt("run", "--select", "membership_income")
    stack.look(12)


@case()
def lookup_never_changes(stack):
    """Nor is its mart, or the seed, built again."""
    for _ in range(2):
        stack.load()
        stack.build("--exclude", "dim_stores", "regions")
        stack.look()


@case(says=("accepted_values_fct_orders_channel",))
def test_only_warns(stack):
    stack.shop.run("INSERT INTO orders VALUES (DEFAULT, 1, 1, 'kiosk', 450, 0, now(), now())")
    stack.night()


@case(turned_before=frozenset(ON_FCT_ORDERS))
def error_mended(stack):
    model_errors(stack)
    stack.edit(FCT_ORDERS, "sales_channel", "channel")
    stack.wait_until(8)
    stack.dbt("build", "--select", "fct_orders+")
    stack.look(9)
