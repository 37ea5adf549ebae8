"""A table's and a job's page, from real rows and real investigations."""

import re
from datetime import timedelta
from html import unescape

import pytest

from rescue_app.core.trails import tables
from rescue_app.services.investigate.sharing import Shared
from rescue_app.store import StoreError
from rescue_app.store.trails import TrailStore
from rescue_app.warehouse import Warehouse
from tests.support.orders import COLUMNS, DAY, SPOILERS, Orders, setting

HOUR = timedelta(hours=1)


def page(project, node="table:orders", **query):
    assert project.client
    project.app.store.writer.settle("trails of orders")
    reply = project.client.get("/nodes", query_string={"id": node, **query})
    assert reply.status_code == 200, reply.text
    return reply.text


def figure(html, key):
    return re.search(rf'<figure[^>]*data-key="{re.escape(key)}".*?</figure>', html, re.S)[0]


def table_of(chart):
    """Its text equivalent, newest first."""
    rows = re.findall(r"<tr>(.*?)</tr>", chart.partition("<tbody>")[2], re.S)
    return [list(map(unescape, re.findall(r"<t[hd]>(.*?)</t[hd]>", row))) for row in rows]


def test_the_first_read_charts_the_tables_own_history_and_later_ones_add_to_it(project):
    orders = Orders(project, loads=40, rows=(50, 50))
    project.investigate()
    assert [len(table_of(figure(page(project, days=days), "Rows per day"))) for days in (7, 30, 91)] == [
        7,
        30,
        40,
    ]
    project.restart()
    orders.load(count=61)
    days = table_of(figure(page(project, days=91), "Rows per day"))
    assert (len(days), days[0], days[-1][:2]) == (41, ["Sat 11 Apr", "61", "50", ""], ["Mon 2 Mar", "50"])


@pytest.mark.parametrize(
    ("cause", "chart", "value"),
    [
        ("duplicates", "Repeated id", "23.1%"),
        ("null_spike", "NULLs in customer_id", "50%"),
        ("partial_load", "Rows per day", "9"),
    ],
)
def test_a_bad_load_and_its_incident_are_marked(project, cause, chart, value):
    orders = Orders(project)
    orders.load(SPOILERS[cause], count=100)
    orders.wait(HOUR)
    project.investigate()
    drawn = figure(page(project), chart)
    newest, *earlier = table_of(drawn)
    assert (newest[1], newest[3], {day[3] for day in earlier}) == (value, "Failed a check", {""})
    assert (drawn.count('class="mark wrong"'), drawn.count("<title>Incident: ")) == (1, 1)


def test_a_missing_segment_comes_first_until_its_rows_arrive(project):
    orders = Orders(project)
    rows = orders.next_rows()
    orders.insert(SPOILERS["segment_missing"](rows))
    project.investigate()
    html = page(project)
    assert html.index("Rows by store") < html.index("Rows per day")
    assert re.search(r"<b>(.*?)</b> <small>Mon 16 Mar: (\d+) rows", html).groups() == ("Old Mill", "0")
    orders.insert([row for row in rows if row["store"] == "Old Mill"])
    project.investigate()
    html = page(project)
    assert "mark wrong" not in html
    assert sum(map(int, table_of(figure(html, "segment:store"))[0][1:])) == len(rows)


def test_hours_that_brought_nothing_are_shown_against_what_is_usual(project):
    orders = Orders(project, loads=24 * 9, every=HOUR, rows=(4, 4))
    project.investigate()
    orders.wait(3.5 * HOUR)
    project.investigate()
    assert [each[1:3] for each in table_of(figure(page(project), "Rows per hour"))[:3]] == [
        ["0", "4"],
        ["0", "4"],
        ["4", "4"],
    ]


def test_of_150_columns_a_few_are_drawn_and_any_can_be_asked_for(project):
    wide = COLUMNS | {f"extra_{n}": "int" for n in range(143)}
    Orders(project, columns=wide, rows=(20, 20)).load()
    html = page(project)
    assert (html.count('data-key="NULLs in '), html.count('class="type"'), len(html) < 150_000) == (
        4,
        150,
        True,
    )
    assert table_of(figure(page(project, column="extra_142"), "NULLs in extra_142"))[0][1] == "100%"
    assert table_of(figure(page(project, column="total"), "NULLs in total"))[0][1] == "0%"


def test_a_value_stays_text_and_a_personal_one_is_never_shown(project):
    orders = Orders(project)
    orders.load(lambda rows: setting("store", '<video class=x>"')(rows[:20]) + rows[20:])
    html = page(project)
    assert ("&lt;video class" in html, "<video class" in html, "example.com" in html) == (True, False, False)


def test_with_no_history_the_pages_say_why_and_call_no_source(project, monkeypatch):
    assert project.client
    monkeypatch.setattr(Warehouse, "contents", None)
    calls = len(project.fivetran.requests)
    assert "Nothing is charted yet" in page(project)
    assert "No run has been seen yet" in page(project, "job:fivetran/calm_otter")
    assert len(project.fivetran.requests) == calls
    assert project.client.get("/nodes?id=table:orders&days=8").status_code == 400


def test_turning_content_checks_off_hides_what_was_kept(project):
    Orders(project).load()
    assert "Old Mill" in page(project)
    project.table["content"] = False
    project.restart()
    assert "Old Mill" not in page(project)


def test_a_job_lists_each_run_once(project):
    orders = Orders(project)
    for _ in range(3):
        orders.load()
        project.investigate()
    assert page(project, "job:fivetran/calm_otter").count("Length not reported") == 3


def test_a_sweep_that_reads_nothing_leaves_the_trails_alone(project, monkeypatch):
    Orders(project).load()
    page(project)
    written = []
    monkeypatch.setattr(TrailStore, "extend", lambda _, news, now: written.append(news))
    answer = project.app.investigator.investigate("orders", shared=Shared(by_watcher=True))
    page(project)
    assert written == []
    assert "day_starts" not in project.app.store.investigations.get(answer.id).inputs


def test_a_first_read_that_the_store_refused_is_saved_with_the_next(project, monkeypatch):
    def refuse(*_):
        raise StoreError("it is locked")

    orders = Orders(project)
    with monkeypatch.context() as patch:
        patch.setattr(TrailStore, "extend", refuse)
        orders.load()
        assert "<figure" not in page(project)
    orders.load()
    assert len(table_of(figure(page(project), "Rows per day"))) == 16


def test_a_fault_in_the_trails_costs_no_verdict(project, monkeypatch):
    monkeypatch.setattr(tables, "trail_of", None)
    assert Orders(project).load().verdict == "Healthy"


def test_a_change_is_accepted_and_undone_on_the_tables_page(project):
    Orders(project).load(SPOILERS["null_spike"])
    for button, verdict in (("acceptances", "Healthy"), ("undo", "Needs review")):
        project.frozen += timedelta(minutes=1)
        action = unescape(re.search(rf'action="([^"]+/{button}\?[^"]+)"', page(project))[1])
        reply = project.client.post(action, data={"who": "Ana", "why": "Guests may now order"})
        assert reply.location == "/nodes?id=table:orders"
        assert "Guests may now order" in page(project)
        assert project.investigate().verdict == verdict


def test_an_emptied_table_is_not_drawn_with_its_rows(project):
    Orders(project)
    project.investigate()
    assert "Rows per day" in page(project)
    project.database.run("DELETE FROM orders")
    project.investigate()
    assert "Rows per day" not in page(project)
    assert "It had no rows when we last read it" in page(project)


def test_two_reads_of_sound_contents_compare_as_unchanged(project):
    Orders(project)
    project.restart()
    read, recalled = (
        project.app.investigator.investigate("orders", shared=Shared(by_watcher=True)).id for _ in range(2)
    )
    assert re.search(r">0 of \d+ changed", project.client.get(f"/compare?id={read}&id={recalled}").text)


def test_a_chart_dates_a_fault_as_its_check_does_even_from_before_the_days_shown(project):
    orders = Orders(project)
    for _ in range(9):
        result = orders.load(SPOILERS["null_spike"])
    began = re.search(r"since (\S+ \S+ UTC)", result.decision["decisionSummary"])[1]
    assert f"Failed a check since {began}." in figure(page(project, days=7), "NULLs in customer_id")


def test_days_whose_rows_were_deleted_are_drawn_empty(project):
    orders = Orders(project)
    project.investigate()
    before = table_of(figure(page(project), "Rows per day"))
    newest = "(SELECT max(_fivetran_synced) FROM orders)"
    project.database.run(f"DELETE FROM orders WHERE date(_fivetran_synced) = date({newest})")
    orders.wait(DAY)
    project.investigate()
    after = {day[0]: day[1] for day in table_of(figure(page(project), "Rows per day"))}
    assert (after[before[0][0]], after[before[1][0]]) == ("0", before[1][1])
