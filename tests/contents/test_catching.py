"""Faults in a table's rows, through the HTTP API. The right answers are model-labelled."""

from datetime import timedelta

import pytest

from tests.support.orders import COLUMNS, DAY, SPOILERS, Orders, blank, setting

HOUR = timedelta(hours=1)


def deciding(result):
    return [cause["id"] for cause in result["causes"] if not cause["advisory"]]


def gaps(result):
    return {gap["what"]: gap["why"] for gap in result["coverage"]["gaps"]}


@pytest.mark.parametrize("every", [DAY, 6 * HOUR, HOUR], ids=["daily", "six-hourly", "hourly"])
@pytest.mark.parametrize("cause", SPOILERS)
def test_a_bad_load_is_caught_at_first_sight(project, cause, every):
    result = Orders(project, loads=14 if every == DAY else 40, every=every).load(SPOILERS[cause])
    assert deciding(result) == [cause]


@pytest.mark.parametrize("cause", SPOILERS)
def test_a_bad_load_fails_until_it_is_mended(project, cause):
    orders = Orders(project)
    assert project.investigate().verdict == "Healthy"
    rows = orders.next_rows()
    bad_load, loaded_at = orders.in_last_load, orders.loaded_at
    orders.insert(SPOILERS[cause](rows))
    orders.load()
    project.restart()
    result = orders.load()
    assert deciding(result) == [cause]
    assert result["causes"][0]["details"][0]["since"] == loaded_at.isoformat().replace("+00:00", "Z")

    orders.database.run(f"DELETE FROM orders WHERE {bad_load}")
    orders.insert(rows)
    assert project.investigate().verdict == "Healthy"


def test_each_finding_has_sql_that_shows_its_rows(project, any_warehouse):
    orders = Orders(project, any_warehouse)
    assert project.investigate().check("content.usual")["status"] == "PASS"

    def spoil(rows):
        for cause in ("segment_missing", "value_shift", "null_spike", "duplicates"):
            rows = SPOILERS[cause](rows)
        return rows

    found = {cause["id"]: cause["details"][0] for cause in orders.load(spoil)["causes"]}
    assert set(found) == {"duplicates", "null_spike", "segment_missing", "value_shift"}
    assert found["segment_missing"]["segment"] == "Old Mill"
    project.table["checks"] = [
        {"id": cause, "sql": f"SELECT count(*) FROM ({detail['sql']}) AS shown", "op": ">", "threshold": 0}
        for cause, detail in found.items()
    ]
    project.restart()
    result = project.investigate()
    shown = {cause: int(result.check(cause)["observed"]) for cause in found}
    assert shown == {cause: detail["rows"] for cause, detail in found.items()} | {"segment_missing": 4}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (setting("total", 12.5), "value_shift"),
        (setting("store", "Harbour"), "value_shift"),
        (setting("customer_id", 0), "value_shift"),
        (lambda rows: [row | {"total": row["total"] / 100} for row in rows], "value_shift"),
        (blank("email", 4), "null_spike"),
        (lambda rows: [*rows, rows[0] | {"id": 1}], "duplicates"),
    ],
    ids=["stuck amount", "stuck segment", "default id", "smaller unit", "personal column", "one old id"],
)
def test_other_forms_of_each_fault(project, spoil, cause):
    assert deciding(Orders(project).load(spoil)) == [cause]


@pytest.mark.parametrize(
    ("spoil", "count"),
    [
        (list, 26),
        (list, 900),
        (lambda rows: [row | {"store": "Quayside"} if row["id"] % 5 == 0 else row for row in rows], None),
        (lambda rows: [rows[0] | {"total": 99999999}, *rows[1:]], None),
        (lambda rows: [rows[0] | {"customer_id": None}, *rows[1:]], None),
        (lambda rows: [row | {"total": row["total"] * 2} for row in rows], None),
    ],
    ids=["holiday", "sale", "new segment", "one wild value", "one NULL", "prices rise"],
)
def test_ordinary_variation_stays_healthy(project, spoil, count):
    orders = Orders(project)
    assert [orders.load(spoil, count).verdict, orders.load().verdict] == ["Healthy"] * 2


def test_a_rule_that_the_history_breaks_is_no_invariant(project):
    orders = Orders(project)
    for spoil in (SPOILERS["null_spike"], SPOILERS["segment_missing"], list):
        orders.insert(spoil(orders.next_rows()))
    assert [orders.load(SPOILERS[each]).verdict for each in ("null_spike", "segment_missing")] == [
        "Healthy"
    ] * 2


def test_a_lasting_fault_never_becomes_usual(project):
    orders = Orders(project, rows=(30, 40))
    project.investigate()
    for _ in range(6):
        for _ in range(25):
            orders.insert(blank("customer_id", 1)(orders.next_rows()))
        assert deciding(project.investigate()) == ["null_spike"]


def test_a_load_that_catches_up_mends_the_partial_one(project):
    orders = Orders(project)
    assert deciding(orders.load(count=9)) == ["partial_load"]
    assert orders.load(count=195).verdict == "Healthy"


def test_a_run_by_hand_soon_after_a_load_is_not_partial(project):
    orders = Orders(project, loads=40, every=6 * HOUR)
    project.investigate()
    orders.every = HOUR
    assert orders.load(count=12).verdict == "Healthy"


def test_a_load_under_way_is_not_judged_for_what_it_lacks(project):
    orders = Orders(project)
    project.investigate()
    rows = orders.next_rows()
    orders.insert([row for row in rows if row["store"] == "Harbour"][:12])
    project.fivetran.set(sync_state="syncing", succeeded_at=orders.loaded_at - timedelta(minutes=20))
    assert not any(
        each["id"].startswith("content")
        for each in project.investigate()["checks"]
        if each["status"] != "PASS"
    )
    project.fivetran.set(sync_state="scheduled", succeeded_at=project.frozen)
    assert project.investigate().verdict == "Needs review"


def test_rows_that_are_filled_in_later_are_no_spike(project):
    orders = Orders(project, columns=COLUMNS | {"shipped_at": "timestamp", "carrier": "text"})
    for _ in range(3):
        orders.database.run("UPDATE orders SET shipped_at = ordered_at, carrier = 'post' || (id % 3)")
        assert orders.load().verdict == "Healthy"


@pytest.mark.parametrize("cause", SPOILERS)
def test_after_one_full_sync_the_history_is_in_the_business_time(project, cause):
    orders = Orders(project)
    orders.database.run(f"UPDATE orders SET {orders.in_last_load}")
    assert project.investigate().check("content.usual")["reason"].endswith("13 earlier days.")
    assert deciding(orders.load(SPOILERS[cause])) == [cause]


@pytest.mark.parametrize("cause", ["duplicates", "null_spike", "segment_missing", "value_shift"])
def test_a_rewritten_table_is_compared_with_its_healthy_states(project, cause):
    orders = Orders(project, loads=1, columns={k: v for k, v in COLUMNS.items() if k != "ordered_at"})
    assert "not learnt yet" in gaps(project.investigate())["contents"]

    def rewritten(spoil):
        orders.database.run("DELETE FROM orders")
        return orders.load(spoil)

    assert rewritten(list).verdict == "Healthy"
    assert [deciding(rewritten(SPOILERS[cause])) for _ in range(3)] == [[cause]] * 3
    assert rewritten(list).verdict == "Healthy"


def test_a_table_with_no_key_is_watched_for_whole_rows(project):
    orders = Orders(project, columns={k: v for k, v in COLUMNS.items() if k != "id"})
    rows = orders.next_rows()
    orders.insert(rows)
    result = orders.load(
        lambda new: new + [row | {"_fivetran_synced": new[0]["_fivetran_synced"]} for row in rows]
    )
    assert result["causes"][0]["summary"].startswith(f"The whole row repeats in {len(rows)} rows")


def test_rows_marked_as_deleted_are_left_out(project):
    orders = Orders(project, columns=COLUMNS | {"_fivetran_deleted": "boolean"})
    project.investigate()
    orders.insert(SPOILERS["duplicates"](orders.next_rows()))
    assert deciding(project.investigate()) == ["duplicates"]
    orders.database.run(
        "UPDATE orders SET _fivetran_deleted = 1 WHERE rowid > (SELECT max(rowid) - 30 FROM orders)"
    )
    assert project.investigate().verdict == "Healthy"


def test_declared_rules_need_no_history(project):
    project.table["content"] = {"key": ["ID", "store"], "not_null": "customer_id", "by": ["email", "nope"]}
    result = Orders(project, loads=0).load(lambda rows: blank("customer_id", 200)(rows[:2] + rows[1:3]))
    assert [cause["summary"] for cause in result["causes"]] == [
        "id, store repeats in 1 row of orders, since 2026-03-02 02:00 UTC. It is declared to be unique.",
        "customer_id is NULL in 1 row of orders, since 2026-03-02 02:00 UTC. It is declared to be never NULL.",
    ]
    assert "no column nope" in gaps(result)["declared columns"]
    assert "segments" not in gaps(result)


def test_a_key_that_the_warehouse_lists_and_does_not_enforce_is_declared(project, snowflake):
    snowflake.primary_keys["orders"] = ["id"]
    assert deciding(Orders(project, snowflake, loads=0).load(SPOILERS["duplicates"])) == ["duplicates"]


@pytest.mark.parametrize(
    ("content", "verdict"),
    [
        (False, "Healthy"),
        ({"ignore": "cust*"}, "Healthy"),
        ({"mode": "advisory"}, "Healthy"),
        (True, "Needs review"),
    ],
    ids=["off", "ignored", "advisory", "on"],
)
def test_the_checks_can_be_narrowed(project, content, verdict):
    project.table["content"] = content
    assert Orders(project).load(SPOILERS["null_spike"]).verdict == verdict


@pytest.mark.parametrize(
    ("statements", "said"),
    [
        (["DROP total"], "the column total is gone."),
        (["RENAME total TO gross"], "the column total is gone, and may have been renamed to gross."),
        (["ALTER total TYPE text"], "the column total has changed from numeric to text."),
        (["ALTER total TYPE float8", "ALTER store TYPE text", "ADD cup text"], None),
    ],
    ids=["dropped", "renamed", "retyped", "widened"],
)
def test_a_change_of_columns(project, postgres, statements, said):
    Orders(project, postgres)
    project.investigate()
    postgres.run(*(f"ALTER TABLE orders {each}" for each in statements))
    for result in (project.investigate(), project.investigate()):
        assert deciding(result) == (["schema_changed"] if said else [])
        assert not said or said in result["causes"][0]["summary"]


def test_a_loader_keeps_a_renamed_column_and_adds_the_new_one(project):
    orders = Orders(project)
    project.investigate()
    orders.database.run("ALTER TABLE orders ADD gross decimal")
    orders.columns["gross"] = "decimal"
    result = orders.load(lambda rows: [row | {"gross": row["total"], "total": None} for row in rows])
    assert deciding(result) == ["schema_changed"]
    assert result["causes"][0]["summary"].startswith("total seems to have been renamed to gross")


def test_a_fault_is_told_once_at_the_most_upstream_table(project):
    orders = Orders(project)
    project.pipeline["tables"].append({"name": "mart", "after": "orders"})

    def built():
        orders.database.run("DROP TABLE IF EXISTS mart", "CREATE TABLE mart AS SELECT * FROM orders")
        return project.investigate()

    built()
    orders.insert(SPOILERS["null_spike"](orders.next_rows()))
    result = built()
    assert [(each["id"], each["nodes"]) for each in result["causes"]] == [("null_spike", ["table:orders"])]
    assert result.check("content.nulls", "mart")["status"] == "FAIL"

    orders.database.run("UPDATE orders SET customer_id = id % 900 WHERE customer_id IS NULL")
    assert [each["nodes"] for each in project.investigate()["causes"]] == [["table:mart"]]


def test_a_segment_that_a_later_load_brings_is_mended_and_still_expected(project):
    orders = Orders(project)
    project.investigate()
    rows = orders.next_rows()
    orders.insert(SPOILERS["segment_missing"](rows))
    assert deciding(orders.load()) == ["segment_missing"]
    late = [row for row in rows if row["store"] == "Old Mill"]
    assert (
        orders.load(lambda new: new + setting("_fivetran_synced", new[0]["_fivetran_synced"])(late)).verdict
        == "Healthy"
    )
    assert deciding(orders.load(SPOILERS["segment_missing"])) == ["segment_missing"]


@pytest.mark.parametrize(("cause", "verdict"), [("partial_load", "Needs review"), ("value_shift", "Healthy")])
def test_deleting_a_load_mends_wrong_rows_but_not_missing_ones(project, cause, verdict):
    orders = Orders(project)
    orders.load(SPOILERS[cause])
    orders.database.run(f"DELETE FROM orders WHERE {orders.in_last_load}")
    assert orders.load().verdict == verdict


@pytest.mark.parametrize("later", [2 * HOUR, DAY], ids=["same day", "next day"])
@pytest.mark.parametrize("cause", ["duplicates", "null_spike", "segment_missing", "value_shift"])
def test_a_full_sync_clears_a_bad_load_only_if_it_mends_it(project, cause, later):
    orders = Orders(project, loads=40)
    project.investigate()
    rows = orders.next_rows()
    orders.insert(SPOILERS[cause](rows))
    assert deciding(project.investigate()) == [cause]

    assert [deciding(result) for result in (resynced(orders, later), orders.load())] == [[cause]] * 2
    orders.database.run(f"DELETE FROM orders WHERE id BETWEEN {rows[0]['id']} AND {rows[-1]['id']}")
    orders.insert(rows)
    assert resynced(orders, later).verdict == "Healthy"


@pytest.mark.parametrize("cause", ["duplicates", "null_spike", "value_shift"])
def test_a_bad_load_is_not_forgotten_partway_through_a_full_sync(project, cause):
    orders = Orders(project, loads=40)
    project.investigate()
    first = orders.last_id + 1
    assert deciding(orders.load(SPOILERS[cause])) == [cause]

    ended = orders.loaded_at
    orders.loaded_at += DAY
    orders.wait(HOUR / 2)
    orders.database.run(f"UPDATE orders SET {orders.in_last_load} WHERE id >= {first}")
    orders.database.run(f"UPDATE orders SET {orders.in_last_load} WHERE id % 4 = 0")
    project.fivetran.set(sync_state="syncing", succeeded_at=ended)
    project.investigate()
    assert deciding(resynced(orders, HOUR)) == [cause]


def resynced(orders, later=DAY):
    orders.loaded_at += later
    orders.wait(HOUR / 2)
    orders.database.run(f"UPDATE orders SET {orders.in_last_load}")
    return orders.project.investigate()


@pytest.mark.parametrize(
    ("cause", "fix"), [("value_shift", "total = total / 100"), ("null_spike", "customer_id = id")]
)
def test_a_bad_load_that_outlasts_a_full_sync_can_be_fixed_in_steps(project, cause, fix):
    orders = Orders(project, loads=40)
    orders.database.run("UPDATE orders SET customer_id = NULL WHERE id % 10 = 0")
    project.investigate()
    first = orders.last_id + 1
    orders.load(setting("customer_id", None) if cause == "null_spike" else SPOILERS[cause])
    found = [deciding(resynced(orders))]
    for third in range(3):
        orders.database.run(f"UPDATE orders SET {fix} WHERE id >= {first} AND id % 3 = {third}")
        found.append(deciding(project.investigate()))
    assert found == [[cause]] * 3 + [[]]


def test_many_ordinary_rows_in_a_full_sync_do_not_pass_for_a_fix_of_large_values(project):
    orders = Orders(project, loads=40)
    project.investigate()
    assert deciding(orders.load(SPOILERS["value_shift"], count=30)) == ["value_shift"]
    # Within the usual range, but below its middle.
    orders.insert([row | {"total": round(row["total"] * 0.9, 2)} for row in orders.next_rows(3000)])
    assert deciding(resynced(orders)) == ["value_shift"]


def test_a_failure_outlasts_a_clock_that_steps_back_and_edits_of_the_settings(project):
    orders = Orders(project)
    orders.load(SPOILERS["value_shift"])
    orders.load()
    orders.wait(-3 * DAY)
    project.investigate()
    orders.wait(HOUR)
    project.table |= {
        "name": "ORDERS",
        "loaded_at": "_FIVETRAN_SYNCED",
        "lookback": "12h",
        "content": {"key": ["id", "store"]},
    }
    project.restart()
    result = project.investigate()
    assert deciding(result) == ["value_shift"]
    assert "Once they are fixed, accept it." in gaps(result)["contents"]


def test_rows_that_are_stamped_again_when_they_are_filled_are_no_spike(project):
    orders = Orders(project, columns=COLUMNS | {"memo": "text"})
    orders.database.run("UPDATE orders SET memo = id")
    for _ in range(3):
        rows = orders.next_rows()
        orders.database.run(
            f"UPDATE orders SET memo = id, {orders.in_last_load} WHERE memo IS NULL OR id BETWEEN {rows[0]['id'] - 100} AND {rows[0]['id']}"
        )
        orders.insert(rows)
        assert project.investigate().verdict == "Healthy"


def test_a_time_that_is_often_empty_excuses_no_other_column(project):
    orders = Orders(project, columns=COLUMNS | {"cancelled_at": "timestamp"})
    assert deciding(orders.load(blank("customer_id", 4))) == ["null_spike"]


def test_a_new_table_of_snapshots_may_hold_each_id_once_a_day(project):
    orders = Orders(project, loads=0, columns=COLUMNS | {"snapshot_date": "date"})

    def snapshot(rows):
        return [
            row | {"id": place, "snapshot_date": orders.loaded_at.date()} for place, row in enumerate(rows)
        ]

    assert [orders.load(snapshot).verdict for _ in range(3)] == ["Healthy"] * 3
    assert deciding(orders.load(lambda rows: snapshot(rows) * 2)) == ["duplicates"]


def test_values_that_are_no_numbers_do_not_hide_a_change_of_unit(project, postgres):
    orders = Orders(project, postgres, columns=COLUMNS | {"total": "float8"})
    result = orders.load(lambda rows: [rows[0] | {"total": "NaN"}, *SPOILERS["value_shift"](rows[1:])])
    assert deciding(result) == ["value_shift"]
