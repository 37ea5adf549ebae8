"""Logical replication between two real servers, read by a login with no special rights."""

import threading
from contextlib import contextmanager

import pytest

from rescue_app.config import ConfigError, load_settings
from rescue_app.services.check.connections import try_connections
from rescue_app.services.investigate.fetching import fetch_one
from tests.support.programs import eventually
from tests.support.relay import Relay
from tests.support.replication import TABLES, reader_url

STALLED = ("replication_stalled", "confirmed")


@pytest.fixture
def shop(project, replica):
    return replica.attach(project)


def ask(project, target):
    return project.client.post("/api/investigate", json={"target": target}).json["agentRun"]["decision"]


def lead(project):
    """The first cause's remedy and summary, once replication is that cause."""

    def stalled():
        result = project.investigate()
        print(result.causes, result.decision["decisionSummary"])  # shown if it never is
        return result.causes[:1] == [STALLED] and result

    result = eventually(stalled)
    assert result.verdict == "Needs review"
    assert result["recoveryPlan"]["steps"][0]["text"] == result["causes"][0]["action"]
    return result["causes"][0]["remedy"], result["causes"][0]["summary"]


def gaps(result):
    return {gap["what"]: gap["why"] for gap in result["coverage"]["gaps"]}


def version(shop):
    return int(shop.subscriber.run("SHOW server_version_num")[0][0]) // 10000


def collide(shop):
    shop.subscriber.run("INSERT INTO orders VALUES (4)")
    shop.publisher.run("INSERT INTO orders VALUES (4)")
    eventually(
        lambda: shop.subscriber.run("SELECT 1 FROM pg_stat_subscription_stats WHERE apply_error_count > 0")
    )


@contextmanager
def set_on(server, name, value):
    server.run(f"ALTER SYSTEM SET {name} = '{value}'", "SELECT pg_reload_conf()")
    try:
        yield
    finally:
        server.run(f"ALTER SYSTEM RESET {name}", "SELECT pg_reload_conf()")


def test_an_idle_subscription_is_healthy_however_long_it_is_silent(project, shop):
    shop.connector["max_silence"] = "1ms"
    with set_on(shop.subscriber, "wal_receiver_timeout", "0"):
        result = project.investigate()
    assert (result.verdict, result.causes) == ("Healthy", [])
    assert result.check("replicated", "orders")["status"] == "PASS"
    assert not gaps(result).keys() & {"publisher", "missing rows", "long transactions"}
    assert ("discarded updates" in gaps(result)) == (version(shop) < 18)


@pytest.mark.slow
def test_a_busy_subscription_is_healthy_even_with_old_errors(project, shop):
    collide(shop)
    shop.subscriber.run("DELETE FROM orders WHERE id = 4")
    shop.settle()
    done = threading.Event()

    def trade():
        with shop.publisher.connect() as connection:
            while not done.wait(0.002):
                connection.execute("INSERT INTO orders SELECT max(id) + 1 FROM orders")
                connection.execute("UPDATE refunds SET at = now()")

    trading = threading.Thread(target=trade)
    trading.start()
    try:
        assert [project.investigate().causes for _ in range(4)] == [[]] * 4
    finally:
        done.set()
        trading.join()


def test_disabled(project, shop):
    shop.disable()
    assert lead(project)[0] == "enable_subscription"
    shop.alter("ENABLE")
    shop.settle()
    assert project.investigate().verdict == "Healthy"


def test_a_duplicate_key_is_never_healthy_although_the_worker_keeps_restarting(project, shop):
    collide(shop)
    assert lead(project)[0] == "mend_conflict"
    del shop.connector["publisher"]
    project.restart()
    assert [project.investigate().causes[0][0] for _ in range(2)] == ["replication_stalled"] * 2


@pytest.mark.slow
def test_a_long_transaction_that_fails_at_its_end_is_seen_across_investigations(project, shop):
    shop.subscriber.run(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN PERFORM pg_catalog.pg_sleep(3); RETURN NEW; END'",
        "CREATE TRIGGER slow BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION slow()",
        "ALTER TABLE orders ENABLE REPLICA TRIGGER slow",
    )
    collide(shop)
    assert lead(project)[0] == "mend_conflict"
    errors = "SELECT apply_error_count FROM pg_stat_subscription_stats"
    before = shop.subscriber.run(errors)
    eventually(lambda: shop.subscriber.run(errors) != before)
    eventually(lambda: shop.subscriber.run("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
    result = project.investigate()
    assert (result.causes[0], "long transactions" in gaps(result)) == (STALLED, True)


def test_disabled_by_an_error(project, shop):
    shop.alter("SET (disable_on_error = true)")
    collide(shop)
    shop.wait_for_idle_slots()
    remedy, summary = lead(project)
    assert remedy == "enable_subscription"
    assert "after 1 error, perhaps by disable_on_error" in summary


def test_the_publisher_is_down(project, shop):
    shop.publisher.stop("immediate")
    try:
        assert lead(project)[0] == "restore_publisher"
    finally:
        shop.publisher.start()
    shop.settle()
    assert project.investigate().verdict == "Healthy"


def test_the_slot_is_dropped(project, shop):
    shop.disable()
    shop.publisher.run("SELECT pg_drop_replication_slot('shop')")
    shop.alter("ENABLE")
    remedy, summary = lead(project)
    assert (remedy, "no slot named shop" in summary) == ("subscribe_again", True)


def test_a_slot_that_falls_behind_and_is_lost_is_not_mended_by_enabling_it(project, shop):
    shop.disable()
    shop.connector["max_backlog"] = "1MiB"
    with set_on(shop.publisher, "max_slot_wal_keep_size", "1MB"):
        for number in range(4, 7):
            shop.publisher.run(f"INSERT INTO orders VALUES ({number})", "SELECT pg_switch_wal()")
        result = project.investigate()
        assert (result.check("slot")["observed"], result.check("backlog")["status"]) == ("unreserved", "FAIL")
        shop.publisher.run("CHECKPOINT")
        assert lead(project)[0] == "subscribe_again"


@pytest.mark.slow
def test_a_lock_names_who_holds_it(project, shop):
    with shop.subscriber.connect() as holder, holder.transaction():
        holder.execute("LOCK orders")
        shop.publisher.run("INSERT INTO orders VALUES (4)")
        project.settings["deadline"] = "3s"
        remedy, summary = lead(project)
        assert (remedy, f"process {holder.info.backend_pid}" in summary) == ("release_lock", True)


def test_a_dead_link_is_silent_although_both_ends_are_connected(project, shop):
    with Relay(shop.publisher.port) as link, set_on(shop.subscriber, "wal_receiver_timeout", "0"):
        shop.subscriber.run("DROP SUBSCRIPTION shop", f"TRUNCATE {', '.join(TABLES)}")
        shop.subscribe(port=link.port)
        shop.settle()
        shop.connector["max_silence"] = "1s"
        with link.answering(None):
            shop.publisher.run("INSERT INTO orders VALUES (4)")
            assert "has received nothing from the publisher" in lead(project)[1]


@pytest.mark.slow
def test_a_failing_first_copy_turns_only_its_table(project, shop):
    shop.create("stock")
    shop.subscriber.run("INSERT INTO stock VALUES (1)")
    shop.publisher.run("ALTER PUBLICATION shop ADD TABLE stock")
    shop.alter("REFRESH PUBLICATION")
    shop.attach(project, *TABLES, "stock")
    assert lead(project)[0] == "mend_first_copy"
    assert ask(project, "table:orders")["pipelineStatus"] == "Healthy"


def test_a_first_copy_under_way_is_not_a_fault(project, shop):
    shop.create("stock")
    shop.subscriber.run(
        "CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN PERFORM pg_catalog.pg_advisory_xact_lock(1); RETURN NEW; END'",
        "CREATE TRIGGER wait BEFORE INSERT ON stock FOR EACH ROW EXECUTE FUNCTION wait()",
        "ALTER TABLE stock ENABLE ALWAYS TRIGGER wait",
    )
    with shop.subscriber.connect() as holder:
        holder.execute("SELECT pg_advisory_lock(1)")
        shop.publisher.run("ALTER PUBLICATION shop ADD TABLE stock")
        shop.alter("REFRESH PUBLICATION")
        eventually(
            lambda: holder.execute(
                "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
            ).fetchall()
        )
        assert project.investigate().verdict == "Healthy"
        shop.attach(project, *TABLES, "stock")
        project.restart()
        assert project.investigate().causes[0] == ("initial_sync", "confirmed")


@pytest.mark.parametrize(
    ("change", "remedy", "says"),
    [
        ("DROP TABLE refunds", "publish_table", "in none of the subscription's publications"),
        ("SET TABLE orders, refunds WHERE (id > 1)", "widen_publication", "row filter"),
        ("SET TABLE orders, refunds (id, at)", "widen_publication", "published without note"),
    ],
    ids=["dropped", "rows", "columns"],
)
def test_a_change_to_the_publication_turns_only_that_table(project, shop, change, remedy, says):
    shop.publisher.run(f"ALTER PUBLICATION shop {change}")
    found, summary = lead(project)
    assert (found, says in summary) == (remedy, True)
    assert ask(project, "table:orders")["pipelineStatus"] == "Healthy"
    assert project.status()["status"] == "Needs review"


def test_a_tables_bad_news_outlasts_a_read_in_which_the_subscription_is_unseen(project, shop):
    shop.publisher.run("ALTER PUBLICATION shop DROP TABLE refunds")
    assert project.investigate().connector["schedule"] == "continuous"
    shop.subscriber.run("ALTER SUBSCRIPTION shop RENAME TO away")
    assert project.investigate().check("replicated", "refunds")["observed"] == "last known: not published"
    shop.subscriber.run("ALTER SUBSCRIPTION away RENAME TO shop")
    eventually(lambda: ask(project, "table:orders")["pipelineStatus"] == "Healthy")
    assert project.status()["status"] == "Needs review"


def test_what_a_publication_leaves_out_on_purpose_can_be_accepted(project, shop):
    shop.publisher.run("ALTER PUBLICATION shop SET (publish = 'insert')")
    assert "without its updates and deletes" in lead(project)[1]
    project.pipeline["accept_warnings"] = ["changes_left_out:public.orders"]
    project.restart()
    assert project.investigate()["causes"][0]["nodes"] == ["table:refunds"]
    project.pipeline["accept_warnings"] = ["changes_left_out"]
    project.restart()
    result = project.investigate()
    assert (result.verdict, "updates and deletes" in gaps(result)["accepted warnings"]) == ("Healthy", True)


@pytest.mark.parametrize(
    ("listed", "node"), [((), "job:cdc/shop"), (("stock",), "table:stock")], ids=["not listed", "listed"]
)
def test_a_table_is_published_and_the_subscription_is_not_refreshed(project, shop, listed, node):
    shop.create("stock")
    shop.publisher.run("ALTER PUBLICATION shop ADD TABLE stock")
    shop.attach(project, *TABLES, *listed)
    assert lead(project)[0] == "refresh_subscription"
    assert project.investigate()["causes"][0]["node"] == node
    shop.alter("REFRESH PUBLICATION")
    shop.settle()
    assert project.investigate().verdict == "Healthy"


def test_a_new_partition_is_a_fault_of_its_table(project, shop):
    shop.both(
        "CREATE TABLE visits (day int) PARTITION BY LIST (day)",
        "CREATE TABLE visits_1 PARTITION OF visits FOR VALUES IN (1)",
    )
    shop.publisher.run("INSERT INTO visits VALUES (1)", "ALTER PUBLICATION shop ADD TABLE visits")
    shop.alter("REFRESH PUBLICATION")
    shop.settle()
    shop.attach(project, "public.visits", "visits_1")
    assert project.investigate().verdict == "Healthy"
    shop.both("CREATE TABLE visits_2 PARTITION OF visits FOR VALUES IN (2)")
    assert "in its partition public.visits_2" in lead(project)[1]


def test_subscribed_without_copying(project, shop):
    shop.create("stock")
    shop.publisher.run("ALTER PUBLICATION shop ADD TABLE stock")
    shop.alter("REFRESH PUBLICATION WITH (copy_data = false)")
    shop.attach(project, "stock")
    remedy, summary = lead(project)
    assert (remedy, "the publisher has at least 3 rows" in summary) == ("copy_again", True)

    shop.publisher.run("INSERT INTO stock VALUES (4)")
    shop.settle()
    result = project.investigate()
    assert result.causes[0] == ("replication_stalled", "likely")
    assert "has 1 row, where at least" in result["causes"][0]["summary"]


def test_an_update_of_a_row_that_the_subscriber_lacks(project, shop):
    shop.subscriber.run("DELETE FROM orders WHERE id = 2")
    shop.publisher.run("UPDATE orders SET note = 'paid' WHERE id = 2")
    shop.settle()
    eventually(lambda: project.investigate().check("replicated", "orders")["code"] == "rows_missing")
    if version(shop) >= 18:
        assert lead(project)[0] == "backfill_discarded"


def test_tables_that_we_may_not_read_are_a_gap(project, shop):
    shop.publisher.run("REVOKE SELECT ON orders FROM reader")
    result = project.investigate()
    assert (result.verdict, "may not read 1 table" in gaps(result)["missing rows"]) == ("Healthy", True)


def test_a_table_that_is_too_large_to_count_is_a_gap(project, shop):
    assert "large tables" not in gaps(project.investigate())
    shop.publisher.run("INSERT INTO orders SELECT generate_series(4, 50000)")
    shop.settle()
    assert gaps(project.investigate())["large tables"].endswith(": public.orders.")


def test_without_the_publisher_it_says_what_it_cannot_see(project, shop):
    del shop.connector["publisher"]
    result = project.investigate()
    assert (result.verdict, "dropped from the publication" in gaps(result)["publisher"]) == ("Healthy", True)
    shop.create("stock")
    project.pipeline["tables"].append({"name": "stock", "max_age": "none"})
    project.restart()
    assert "stock is not in the subscription" in lead(project)[1]


@pytest.mark.parametrize("fault", ["another database", "a wrong password"])
def test_a_publisher_that_only_we_cannot_see_is_not_a_stall(project, shop, fault):
    elsewhere, refused = (
        reader_url(shop.publisher.new_database()),
        shop.publisher.signed_in_as("reader", "wrong").url,
    )
    project.settings["warehouses"]["origin"]["url"] = elsewhere if fault == "another database" else refused
    result = project.investigate()
    assert (result.decision["reviewKind"], result.causes) == (
        "cannot_tell",
        [("cannot_observe", "confirmed")],
    )
    assert [each.subject for each in try_connections(project.app) if each.problem] == [
        "orders: connection shop"
    ]


def test_one_listing_covers_every_subscription(project, shop):
    shop.create("stock")
    shop.publisher.run("CREATE PUBLICATION depot FOR TABLE stock")
    shop.subscribe("depot", "depot")
    shop.settle()
    shop.subscriber.run("ALTER SUBSCRIPTION depot DISABLE")
    project.restart()
    listed = fetch_one(project.app.sources.listing("cdc", ["depot", "shop", "gone"]), print).facts.connections
    assert {name: (each.reported["enabled"], list(each.tables)) for name, each in listed.items()} == {
        "depot": ("disabled", ["public.stock"]),
        "shop": ("enabled", ["public.orders", "public.refunds"]),
    }


@pytest.mark.parametrize(
    ("publisher", "says"),
    [("orign", "origin"), ("analytics", "must begin with postgresql://")],
    ids=["unknown", "sqlite"],
)
def test_both_ends_must_be_postgresql_warehouses(project, publisher, says):
    project.settings["warehouses"]["origin"] = {"url": "postgresql://reader@127.0.0.1/shop"}
    connector = {"kind": "postgres_subscription", "warehouse": "origin", "publisher": publisher}
    project.settings["connectors"]["cdc"] = connector
    with pytest.raises(ConfigError, match=says):
        load_settings(project.write())
