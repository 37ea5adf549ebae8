"""Coverage ranks its gaps, and the setting that it offers really closes each."""

import html
import re

import pytest
from ruamel.yaml import YAML

from rescue_app.config import load_settings
from tests.support.airflow import FakeAirflow
from tests.support.branches import with_branches
from tests.support.databases import ago
from tests.support.hostile import crawl
from tests.support.reading import cards, read, words

FILLED_IN = {"COLUMN": "_fivetran_synced", "SCHEMA.TABLE": "orders", "WAREHOUSE": "analytics"}


def gaps(project):
    project.restart()
    project.client.post("/investigate")
    return cards(project, "/coverage")


def merge(into, added):
    for key, value in added.items():
        same = [each for each in into.get(key, []) if key == "tables" and each["name"] == value[0]["name"]]
        if same:
            same[0].update(value[0])
        elif isinstance(value, dict):
            merge(into.setdefault(key, {}), value)
        else:
            into[key] = value


def advisory(project):
    project.table["mode"] = "ADVISORY"


def no_tables(project):
    del project.pipeline["tables"], project.pipeline["warehouse"]


def reads_nothing(project):
    project.settings["dashboards"] = {"Q1: plan #2": {}}


def apply_setting(project, markup):
    setting = html.unescape(re.search("(?s)<pre[^>]*>(.*?)</pre>", markup)[1])
    for blank, value in FILLED_IN.items():
        setting = setting.replace(blank, value)
    merge(project.settings, YAML(typ="safe").load(setting))


@pytest.mark.parametrize("spoil", [advisory, no_tables, reads_nothing])
def test_the_setting_offered_closes_the_gap(project, spoil):
    spoil(project)
    (card,) = gaps(project)
    apply_setting(project, card)
    assert gaps(project) == []


def test_a_declared_lack_of_a_limit_is_no_gap_to_close_and_its_page_outlives_it(project):
    project.without_connector().table.update(max_age="none")
    del project.table["loaded_at"]
    assert gaps(project) == []
    link = re.search('href="([^"]+)">No age limit, by choice', project.client.get("/coverage").text)[1]
    apply_setting(project, project.client.get(link).text)
    assert gaps(project) == []
    assert "This gap is no longer listed" in read(project, link)


def test_a_limit_that_init_did_not_find_is_a_gap_to_close(project):
    project.without_connector().table.update(max_age="unknown")
    (card,) = gaps(project)
    assert "No age limit in" in words(card)
    assert "by choice" not in read(project, "/coverage")


def test_the_released_inits_none_is_no_choice_until_its_comment_is_deleted(tmp_path):
    (path := tmp_path / "rescue.yml").write_text(
        "# A table with `max_age: none` is never stale, but fails if it loses its rows. Set a limit where\n"
        "warehouses: {shop: {url: 'sqlite:///shop.db'}}\n"
        "pipelines:\n  shop:\n    warehouse: shop\n    tables:\n"
        "      - name: refunds\n        max_age: none  # no regular loads were seen\n"
        "      - name: countries\n        max_age: none\n"
    )
    tables = load_settings(path).graph.scope("shop").tables
    assert {each.name: each.freshness.is_waived for each in tables} == {"refunds": False, "countries": True}


def test_a_gap_that_nobody_can_close_is_listed_and_is_no_work_to_do(project):
    with FakeAirflow() as airflow:
        airflow.attach(project)
        assert gaps(project) == []
        page = read(project, "/coverage")
        assert all(each in page for each in ("0 gaps to close", "0 of 1", "Cannot be checked: marks by hand"))
        project.settings["connectors"]["airflow"]["audit_log"] = False
        assert ["marks by hand" in words(card) for card in gaps(project)] == [True]


def test_gaps_are_ranked_by_the_dashboards_that_depend_on_them(project):
    with_branches(project).settings["dashboards"] |= {f"Copy {n}": {"reads": ["payments"]} for n in range(3)}
    payments = project.settings["pipelines"]["payments"]["tables"]
    project.database.table("unused", ago(minutes=5))
    payments.insert(0, payments[0] | {"name": "unused", "mode": "ADVISORY"})
    project.table["mode"] = payments[1]["mode"] = "ADVISORY"
    first, second = map(words, gaps(project))
    assert re.match(".* advisory in Payments payments 4 dashboards .* unused 0 dashboards", first)
    assert re.match(".* advisory in Sales orders .* 2 dashboards depend on this", second)
    assert any("name: unused" in page for path, page in crawl(project.client).items() if "gap=" in path)


def test_what_was_never_read_is_not_said_to_have_no_gaps(project):
    assert "their gaps are not known yet" in read(project, "/coverage")
