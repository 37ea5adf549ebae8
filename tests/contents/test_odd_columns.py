"""No column's name, type, place or values may keep it, or the other columns, from being judged unsaid."""

import pytest

from rescue_app.core.content import columns
from rescue_app.core.facts.contents import ColumnKind
from rescue_app.warehouse import Warehouse
from tests.contents.test_accepting import accept
from tests.contents.test_catching import deciding, gaps
from tests.support import dbt_artifacts
from tests.support.orders import COLUMNS, DAY, SPOILERS, Orders


def test_a_name_with_odd_characters_is_judged(project, postgres):
    names = ["net\xa0sum", "\ufeffref", "two\nlines", "合計\u3000額", "می\u200cشود", "red\x1b[31m"]
    orders = Orders(project, postgres, columns=COLUMNS | {f'"{name}"': "int DEFAULT 1" for name in names})
    blanks = ", ".join(f'"{name}" = NULL' for name in names)
    postgres.run(f"UPDATE orders SET {blanks} WHERE {orders.in_last_load}")
    (cause,) = project.investigate()["causes"]
    details = cause["details"]
    assert (cause["id"], len(details), details[0]["column"]) == ("null_spike", 6, "net\\xa0sum")
    assert all(each["text"].isprintable() for each in details)
    assert [bool(each["sql"] and postgres.run(each["sql"])) for each in details] == [
        True,
        True,
        False,
        True,
        True,
        False,
    ]


def test_a_number_that_no_float_can_hold_stops_nothing(project, postgres):
    orders = Orders(project, postgres, columns=COLUMNS | {"total": "numeric"})
    postgres.run("UPDATE orders SET total = CASE id WHEN 1 THEN 1e400 ELSE 1e-400 END WHERE id < 3")
    result = orders.load(SPOILERS["value_shift"])
    assert (deciding(result), "unreadable columns" in gaps(result)) == (["value_shift"], False)


def test_a_column_that_cannot_be_read_is_a_gap_and_is_tried_daily(project, postgres, monkeypatch):
    orders = Orders(project, postgres)
    view = "CREATE OR REPLACE VIEW coded AS SELECT *, {}::int AS code FROM orders"
    postgres.run(view.format("email"))
    project.table["name"] = "coded"
    result = orders.load(SPOILERS["duplicates"])
    assert deciding(result) == ["duplicates"]
    assert "fails our query on code, so" in gaps(result)["unreadable columns"]

    reads, read = [], Warehouse.contents
    monkeypatch.setattr(Warehouse, "contents", lambda *args: reads.append(args) or read(*args))
    assert (deciding(project.investigate()), len(reads)) == (["duplicates"], 1)
    postgres.run(view.format("id"))
    orders.wait(DAY * 1.1)
    assert "unreadable columns" not in gaps(project.investigate())


@pytest.mark.parametrize(
    ("cause", "column", "ending"),
    [
        ("null_spike", "customer_id", "mended"),
        ("duplicates", "id", "accepted"),
        ("segment_missing", "store", "mended"),
    ],
)
def test_a_finding_outlasts_the_sight_of_its_column(project, postgres, cause, column, ending):
    def show(broken):
        failing = f"CASE WHEN email::int > 0 THEN {column} END::{COLUMNS[column]} AS {column}"
        listed = (failing if broken and name == column else name for name in COLUMNS)
        postgres.run(f"CREATE OR REPLACE VIEW shown AS SELECT {', '.join(listed)} FROM orders")

    orders = Orders(project, postgres)
    show(broken=False)
    project.table["name"] = "shown"
    rows, bad_load = orders.next_rows(), orders.in_last_load
    orders.insert(SPOILERS[cause](rows))
    assert deciding(project.investigate()) == [cause]
    show(broken=True)
    project.restart()
    result = orders.load()
    assert (deciding(result), f"no longer judge {column}" in gaps(result)["contents"]) == ([cause], True)
    if ending == "accepted":
        assert accept(project, result, "table:shown").status_code < 300
    else:
        postgres.run(f"DELETE FROM orders WHERE {bad_load}")
        orders.insert(rows)
        show(broken=False)
    result = project.investigate()
    assert (result.verdict, "unreadable columns" in gaps(result)) == ("Healthy", ending == "accepted")


def test_a_column_past_the_150th_is_judged(project, postgres):
    orders = Orders(project, postgres, loads=9, rows=(30, 40))
    postgres.run(f"ALTER TABLE orders {', '.join(f'ADD c{n} int DEFAULT 1' for n in range(450))}")
    postgres.run(f"UPDATE orders SET c400 = NULL WHERE {orders.in_last_load}")
    result = project.investigate()
    assert [(each["id"], each["details"][0]["column"]) for each in result["causes"]] == [
        ("null_spike", "c400")
    ]


@pytest.mark.parametrize(
    ("database", "kind", "value"),
    [
        ("sqlite", "blob", "randomblob(16)"),
        ("postgres", "bytea", "int8send(id)"),
        ("duckdb", "blob", "encode(id::text)"),
    ],
)
def test_a_binary_key_repeats_only_if_it_does(project, request, database, kind, value):
    orders = Orders(project, request.getfixturevalue(database), columns=COLUMNS | {"hk": kind})
    project.table["content"] = {"key": "hk"}
    orders.database.run(f"UPDATE orders SET hk = {value}")
    assert project.investigate().verdict == "Healthy"
    orders.database.run("UPDATE orders SET hk = (SELECT hk FROM orders WHERE id = 1) WHERE id = 2")
    assert project.investigate()["causes"][0]["details"][0]["rows"] == 1


def test_a_key_that_cannot_be_grouped_is_a_gap(project, postgres):
    orders = Orders(project, postgres, columns=COLUMNS | {"body": "json DEFAULT '{}'"})
    project.table["content"] = {"key": "body"}
    result = project.investigate()
    assert (result.verdict, "key body is not checked" in gaps(result)["declared keys"]) == ("Healthy", True)
    assert deciding(orders.load(SPOILERS["duplicates"])) == ["duplicates"]


@pytest.mark.parametrize(
    "kind", ["FILE", "int4range", "ARRAY<STRING>", "text[]", "MAP(VARCHAR, INT)", "bit varying"]
)
def test_only_nulls_are_counted_in_these(kind):
    assert columns.kind_of(kind) is ColumnKind.OPAQUE


@pytest.mark.parametrize("kind", ["appointment_status", "price_range", "roadmap_stage"])
def test_an_enum_is_not_taken_for_a_type_inside_its_name(kind):
    assert columns.kind_of(kind) is ColumnKind.LABEL


@pytest.mark.parametrize(
    ("test", "mask", "seen_before", "causes"),
    [
        ("unique", "'***'", False, []),
        ("unique", "'***'", True, ["duplicates"]),
        ("not_null", "NULL", False, []),
        ("not_null", "NULL", True, ["null_spike"]),
        ("unique", "'*****@shop' || (id % 7)", False, []),
        ("unique", "'XXX-XX-' || (id % 95)", True, []),
        ("unique", "'guest@shop' || (id % 7)", False, ["duplicates"]),
        ("unique", "CASE WHEN id < 50 THEN '***' ELSE id END", False, ["duplicates"]),
    ],
)
def test_a_column_that_is_masked_only_to_us_is_a_gap(project, monkeypatch, test, mask, seen_before, causes):
    def declaring(*args, **shape):
        found = manifest(*args, **shape)
        about = {"name": test, "kwargs": {"column_name": "email"}}
        found["nodes"]["test.shop.unique_orders_id"]["test_metadata"] = about
        return found

    manifest = dbt_artifacts.manifest
    monkeypatch.setattr(dbt_artifacts, "manifest", declaring)
    shop = dbt_artifacts.Artifacts(project).watch()
    shop.fill("orders", *range(100), column="id", type="integer")
    project.database.run("ALTER TABLE mart_orders ADD email text", "UPDATE mart_orders SET email = id")
    if seen_before:
        assert shop.trouble() == []
    project.database.run(f"UPDATE mart_orders SET email = {mask}")
    result = project.investigate("shop")
    assert (deciding(result)[:1], "masked columns" in gaps(result)) == (causes, not causes)
