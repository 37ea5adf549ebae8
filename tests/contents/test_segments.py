"""Every segment is judged, and only values that name nobody are kept. The right answers are model-labelled."""

import json
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import NullPool, create_engine, text

from rescue_app.core.content import columns, privacy
from rescue_app.services.replay.export import replay
from rescue_app.store.released_values import hide_remembered_values
from tests.contents.test_accepting import accept
from tests.contents.test_catching import deciding, gaps
from tests.released.test_recorded_stores import restore
from tests.support.orders import COLUMNS, DAY, SPOILERS, START, Orders

COURIERS = ("Zoë Brandt", "Sean O''Neill", "Ian McKay", "josé", "Ann Lee")
TRACES = ("Brandt", "Neill", "McKay", "josé", "jos\\u00e9", "Ann Lee")


class Labelled(Orders):
    """Orders with one more column, whose values take turns."""

    def __init__(self, project, column, values):
        self.column, self.values = column, values
        super().__init__(project, columns=COLUMNS | {column: "text"})

    def next_rows(self, count=None):
        rows = super().next_rows(count)
        return [row | {self.column: self.values[row["id"] % len(self.values)]} for row in rows]

    def without(self, value):
        return lambda rows: [row for row in rows if row[self.column] != value]

    def age(self, **later):
        for value, successor in later.items():
            change = f"SET {self.column} = {successor} WHERE {self.column} = '{value}'"
            self.database.run(f"UPDATE orders {change}")


def stored(project):
    project.close()
    with closing(sqlite3.connect(project.folder / "rescue.db")) as store:
        return "\n".join(store.iterdump())


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("store", "Old Mill"),
        ("HomeStoreName", "Harbour"),
        ("store", "San José (North)"),
        ("country", "Jordan"),
        ("zone", "Zone B"),
        ("status", "PartiallyRefunded"),
        ("customer_country_code", "GB"),
        ("order_status", "in transit"),
        ("tenant_id", "17"),
        ("tenant", "tenant_17"),
        ("fulfilment", "pending"),
    ],
)
def test_these_name_nobody(column, value):
    assert privacy.label_of(column, value, "key") == value


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("courier", "ann"),
        ("store_manager", "Old Mill"),
        ("store", "Ann Lee"),
        ("store", "josé"),
        ("store", "JS"),
        ("store", "Summer Hill"),
        ("store", "J. Hill"),
        ("store", "Zoë Mill"),
        ("branch", "Jordan West"),
        ("category", "佐藤"),
        ("city", "O'Neill"),
        ("status", "assigned to Ian"),
        ("courier", "North"),
        ("tenant", "Ann Lee"),
        ("team_name", "Lee"),
        ("customer_id", "17"),
        ("channel", "ann@example.com"),
        ("region", "+44 20 7946 0000"),
        ("diagnosis_category", "C"),
        ("担当者", "佐藤"),
    ],
)
def test_these_are_hidden_under_the_key(column, value):
    labels = {privacy.label_of(column, value, key) for key in ("one", "other")}
    assert [privacy.is_hidden(each) for each in labels] == [True, True]


@pytest.mark.parametrize("column", ["courier", "category"])
def test_a_missing_person_is_found_but_named_only_by_the_offered_sql(project, column):
    orders = Labelled(project, column, COURIERS)
    assert project.investigate().verdict == "Healthy"
    project.restart()
    assert orders.load().verdict == "Healthy"
    project.restart()
    result = orders.load(orders.without("Ian McKay"))
    assert deciding(result) == ["segment_missing"]
    assert orders.database.run(result["causes"][0]["details"][0]["sql"])[0][:2] == ("Ian McKay", 0)

    get, export = project.client.get, project.folder / "export.json"
    export.write_text(get(f"/api/investigations/{result['id']}/export").text)
    assert [cause.id for cause in replay(export).answer.causes] == ["segment_missing"]
    project.app.store.writer.settle("trails of orders", 10)
    pages = [get(page).text for page in ("/", f"/investigations/{result['id']}", "/nodes?id=table:orders")]
    assert "Hidden value #" in pages[-1]
    shown, kept = "".join([json.dumps(result), export.read_text(), *pages]), stored(project)
    assert [each for each in TRACES if each in shown + kept] == []
    assert kept.partition('"digest_key":"')[2][:32] not in shown


def test_the_headline_and_home_name_a_value_that_names_nobody(project):
    result = Orders(project).load(SPOILERS["segment_missing"])
    home, page = (project.client.get(each).text for each in ("/", f"/investigations/{result['id']}"))
    assert (home.count("store = Old Mill is missing"), "One value of" in home) == (2, False)
    assert "store = Old Mill is missing" in page.partition('class="verdict-why"')[2].partition("</p>")[0]
    assert "Old Mill" not in project.client.get("/api/pipelines").text + json.dumps(result["agentRun"])


def test_values_that_were_stored_in_plain_text_are_hidden_and_still_judged(project, monkeypatch):
    with monkeypatch.context() as released:
        released.setattr(privacy, "with_key", lambda memory, _: memory)
        released.setattr(privacy, "label_of", lambda _column, value, _key: value)
        orders = Labelled(project, "courier", COURIERS)
        project.investigate()
        result = orders.load(orders.without("Ann Lee"))
        assert accept(project, result).status_code < 300
        orders.values = COURIERS[:-1]
        assert orders.load().verdict == "Healthy"
        project.close()

    def remembered():
        both = "SELECT value FROM evidence_cache UNION ALL SELECT value FROM acceptances"
        with store.connect() as connection:
            return sum("McKay" in value for value in connection.scalars(text(both)))

    store = create_engine(f"sqlite:///{project.folder}/rescue.db", poolclass=NullPool)
    assert remembered() == 4
    with store.begin() as connection:
        hide_remembered_values(connection)
    project.restart()
    assert (remembered(), orders.load().verdict) == (0, "Healthy")
    assert deciding(orders.load(orders.without("Ian McKay"))) == ["segment_missing"]


def test_a_column_that_a_release_never_compared_is_not_called_stuck(project, monkeypatch):
    def one_file(rows):
        return [row | {"file_name": f"{rows[0]['id']}.csv"} for row in rows]

    orders = Orders(project, columns=COLUMNS | {"file_name": "text"})
    orders.database.run("UPDATE orders SET file_name = _fivetran_synced")
    with monkeypatch.context() as released:
        released.setattr(privacy, "with_key", lambda memory, _: memory)
        released.setattr(privacy, "label_of", lambda _column, value, _key: value)
        released.setattr(columns, "is_load_mark", lambda name: name[0] == "_" or name == "file_name")
        assert project.investigate().verdict == "Healthy"
    assert [orders.load(one_file).verdict for _ in range(2)] == ["Healthy"] * 2


def test_opening_a_released_store_gives_each_memory_a_key(project, store):
    restore("0012", store)
    assert project.client
    names = [key for (key,) in store.run("SELECT key FROM evidence_cache") if key.endswith(":contents")]
    assert {bool(each.facts.digest_key) for each in project.app.store.cache.get(names).values()} == {True}


@pytest.mark.parametrize("column", ["status", "customer_name", "gender", "tenant"])
def test_a_column_is_judged_whatever_its_name_suggests(project, column):
    orders = Labelled(project, column, ("north", "south", "east"))
    assert deciding(orders.load(orders.without("east"))) == ["segment_missing"]


@pytest.mark.parametrize("renamed", ["PAID", "settled"])
def test_a_renamed_status_fails_until_it_is_mended(project, renamed):
    orders = Labelled(project, "status", ("paid", "paid", "shipped", "pending", "refunded"))
    assert project.investigate().verdict == "Healthy"
    result = orders.load(lambda rows: [r | {"status": r["status"].replace("paid", renamed)} for r in rows])
    assert result["causes"][0]["details"][0]["segment"] == "paid"
    assert deciding(orders.load()) == ["segment_missing"]
    orders.age(**{renamed: "'paid'"})
    assert project.investigate().verdict == "Healthy"


@pytest.mark.parametrize(
    ("column", "first", "aged_at_first"),
    [("status", ("open",), True), ("fulfilment", ("pending",), True), ("state", ("N", "K"), False)],
)
def test_a_status_that_matures_is_no_fault(project, column, first, aged_at_first):
    orders = Labelled(project, column, ("shipped", "shipped", "shipped", "returned"))
    last = dict.fromkeys(first, "CASE WHEN id % 4 = 3 THEN 'returned' ELSE 'shipped' END")
    orders.values = first
    causes = deciding(project.investigate()) if aged_at_first else []
    for _ in range(3):
        causes += deciding(orders.load())
        orders.age(**last)
        causes += deciding(project.investigate())
    assert causes == []


@pytest.mark.parametrize(("column", "causes"), [("status", []), ("billing_state", ["segment_missing"])])
def test_in_a_table_with_no_history_a_small_stage_may_empty(project, column, causes):
    orders = Labelled(project, column, ("a", "a", "b", "b", "c"))
    orders.database.run(f"UPDATE orders SET ordered_at = NULL, _fivetran_synced = '{orders.loaded_at}'")
    assert project.investigate().verdict == "Healthy"
    orders.age(c="'b'")
    assert deciding(project.investigate()) == causes


@pytest.mark.parametrize(
    ("days_off", "causes"),
    [
        ({"a": (1, 8, 15), "b": (3, 10, 17), "c": (3, 10, 17)}, ["segment_missing"]),
        ({"a": (9,), "b": (9,)}, ["segment_missing"]),
        ({"a": (9,), "b": (14, 15)}, []),
    ],
    ids=["weekly days off", "one holiday", "people take leave"],
)
def test_a_regular_may_be_absent_only_where_regulars_have_been_before(project, days_off, causes):
    orders = Labelled(project, "courier", "abcde")
    for _ in range(6):
        orders.insert(orders.next_rows())
    for courier, days in days_off.items():
        loads = ", ".join(f"'{(START + day * DAY).replace(tzinfo=None)}'" for day in days)
        orders.database.run(
            f"DELETE FROM orders WHERE courier = '{courier}' AND _fivetran_synced IN ({loads})"
        )
    assert project.investigate().verdict == "Healthy"
    project.restart()
    result = orders.load(orders.without("e"))
    assert (deciding(result), "unsteady segments" in gaps(result)) == (causes, not causes)


@pytest.mark.parametrize(("rows_left", "causes"), [(12, []), (None, ["segment_missing"])])
def test_a_version_may_go_only_after_it_has_faded(project, rows_left, causes):
    orders = Labelled(project, "app_version", ("1.0", "1.0", "1.1", "1.2"))
    if rows_left:
        fading = f"{orders.in_last_load} AND app_version = '1.0' AND id <= {orders.last_id - 2 * rows_left}"
        orders.database.run(f"UPDATE orders SET app_version = '1.2' WHERE {fading}")
    assert project.investigate().verdict == "Healthy"
    assert deciding(orders.load(orders.without("1.0"), count=200)) == causes


def test_segments_beyond_the_limit_are_a_gap(project):
    extra = {f"kind{number}": "text" for number in range(17)}
    orders = Orders(project, columns=COLUMNS | extra)
    orders.database.run(f"UPDATE orders SET {', '.join(f'{name} = id % 3' for name in extra)}")
    assert "kind15 and kind16" in gaps(project.investigate())["segments"]
