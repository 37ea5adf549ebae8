"""In a pipeline with two faults, each link shows the evidence for what was clicked."""

import html
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import urlencode

import pytest

from rescue_app.core import format
from rescue_app.services.investigate.stored import stored_situation
from rescue_app.store import StoreError
from tests.support.databases import ago
from tests.support.reading import cards, read, rows, words
from tests.support.recovery import SIGNED
from tests.support.watching import incidents

FOLLOW = {"Rescue-Follow": "1"}


@pytest.fixture(autouse=True)
def _two_faults(project):
    """`orders` is stale, `refunds` is empty and `stock` is sound. Each has a dashboard."""
    project.without_connector()
    del project.pipeline["dashboards"]
    project.pipeline["tables"] += [project.table | {"name": name} for name in ("refunds", "stock")]
    project.settings["dashboards"] = {n.title(): {"reads": [n]} for n in ("orders", "refunds", "stock")}
    project.database.table("orders", ago(days=2))
    project.database.table("refunds")
    project.database.table("stock", ago(minutes=5))


def link(markup, text):
    return html.unescape(re.search(f'href="([^"]+)"[^>]*>{text}', markup)[1])


def opened(project, url, **headers):
    reply = project.client.get(url, follow_redirects=True, headers=headers)
    assert reply.status_code == 200, reply.text
    return reply


def node_page(project, node):
    return project.client.get("/nodes", query_string={"id": node}).text


def evidence_for(project, dashboard):
    return opened(project, link(node_page(project, f"dashboard:{dashboard}"), "See the evidence"))


def tables_in(reply):
    """Those that the verdict and the plan name."""
    parts = re.findall(
        r'(?s)<section class="card verdict.*?</section>|id="plan-title".*?</section>', reply.text
    )
    return set(re.findall("(?<!Sales )(?:orders|refunds|stock)", words(" ".join(parts))))


def test_each_link_shows_its_own_fault(project):
    for _ in range(2):
        project.investigate()
    home = {re.search("orders|refunds", words(card).partition("At ")[2])[0]: card for card in cards(project)}
    by_table = {each["nodes"][0]: each["id"] for each in incidents(project)}
    for table in ("orders", "refunds"):
        incident = project.client.get(f"/incidents/{by_table[f'table:{table}']}").text
        links = [
            link(node_page(project, f"dashboard:{table.title()}"), "See the evidence"),
            link(node_page(project, f"table:{table}"), "See the cause and the plan"),
            link(home[table].partition("<a ")[2], ""),
            link(incident, "See the evidence and the plan"),
        ]
        for page in (opened(project, each) for each in links):
            assert tables_in(page) == {table}
            assert 'class="lapsed"' not in page.text


def test_an_excerpt_calls_no_source_and_its_forms_are_its_own(project):
    whole = project.investigate()
    project.database.table("refunds", ago(minutes=1))
    page = evidence_for(project, "Refunds")
    name = page.request.path.rpartition("/")[2]
    stored = project.app.store.investigations.get(name)
    assert (stored.outcome.target, stored.outcome.review_kind) == ("dashboard:Refunds", "broken")
    assert not any("orders" in key for key in stored_situation(stored).evidence)
    assert f'action="/investigations/{name}/fixes"' in page.text
    assert link(page.text, "Part of a wider investigation") == f"/investigations/{whole['id']}"
    assert evidence_for(project, "Refunds").request.path == page.request.path


def test_an_excerpt_is_shown_even_if_it_cannot_be_saved(project, monkeypatch):
    def refuse(*_):
        raise StoreError("disk full")

    project.investigate()
    monkeypatch.setattr(project.app.store.results, "save_excerpt", refuse)
    page = evidence_for(project, "Refunds")
    assert tables_in(page) == {"refunds"}
    assert "disk full" in page.text


def test_a_fixed_table_does_not_stay_the_shown_cause(project):
    project.database.table("refunds", ago(minutes=5))
    project.settings["dashboards"]["Both"] = {"reads": ["orders", "refunds"]}
    project.client.post("/nodes", query_string={"id": "dashboard:Both"})
    first = evidence_for(project, "Both")
    project.database.table("orders", ago(minutes=5))
    project.database.table("refunds", ago(days=2))
    project.investigate()
    assert "refunds" in rows(project)["dashboard:Both"]
    assert "Newer evidence about refunds" in words(opened(project, first.request.path).text)
    verdict = words(evidence_for(project, "Both").text).partition("Likely issue")[0]
    assert ("refunds" in verdict, "orders" in verdict) == (True, False)


@pytest.mark.parametrize("is_excerpt", [False, True])
def test_an_open_page_stays_current_while_the_fault_is_the_same(project, is_excerpt):
    path = f"/investigations/{project.investigate()['id']}"
    path = evidence_for(project, "Refunds").request.path if is_excerpt else path
    project.shift += timedelta(minutes=20)
    project.investigate()
    assert 'class="lapsed"' not in opened(project, path).text
    project.shift += timedelta(minutes=20)
    assert 'class="lapsed"' in opened(project, path).text
    assert 'class="lapsed"' not in opened(project, path, **FOLLOW).text
    project.database.table("refunds", ago(days=3))
    project.investigate()
    assert 'class="lapsed"' in opened(project, path, **FOLLOW).text


def test_a_dashboards_history_has_what_its_pipeline_found_of_it(project):
    project.investigate()
    project.database.table("refunds", ago(minutes=1))
    fixed = project.investigate()
    page = project.client.get("/targets/history", query_string={"target": "dashboard:Refunds"}).text
    assert re.findall("Healthy|Needs review", words(page.partition('class="card past"')[2])) == [
        "Healthy",
        "Needs review",
    ]
    assert "orders" not in words(page)
    moment = format.moment(project.app.store.investigations.get(fixed["id"]).outcome.evaluated_at)
    assert "<title>Healthy: Refunds" in opened(project, link(page, moment)).text
    assert "Compare: Refunds" in opened(project, link(page, "What changed")).text
    assert "Found 2 times in a row" in read(project, "/targets/history", target="dashboard:Stock")


def test_one_pipelines_pass_is_not_a_dashboards_healthy_in_its_history(project):
    project.settings["pipelines"]["stock"] = project.pipeline | {"tables": [project.pipeline["tables"].pop()]}
    project.settings["dashboards"]["Both"] = {"reads": ["refunds", "stock"]}
    for pipeline in ("stock", "orders", "stock"):
        project.investigate(pipeline)
    page = read(project, "/targets/history", target="dashboard:Both")
    assert "Healthy" not in page
    assert "It starts at refunds" in page
    assert "No current check covered all of its data" in page
    assert tables_in(evidence_for(project, "Both")) == {"refunds"}


def test_a_fix_recorded_on_an_excerpt_is_verified_although_the_other_fault_lasts(project):
    project.investigate()
    plan = evidence_for(project, "Refunds").request.path
    recovery = project.client.post(f"{plan}/fixes", data=SIGNED).location
    assert "Under way" not in evidence_for(project, "Orders").text
    project.database.table("refunds", ago(minutes=1))
    for _ in range(3):
        project.shift += timedelta(minutes=2)
        project.app.recoverer.turn(lambda work: work())
    assert "Recovery verified" in read(project, recovery)


def history_of(project, target):
    page = project.client.get("/targets/history", query_string={"target": target}).text
    return words(page.partition('class="card past"')[2])


def about(project, investigation, node):
    return opened(project, f"/investigations/{investigation['id']}/about?{urlencode({'node': node})}")


def test_excerpts_change_no_status_history_incident_or_baseline(project):
    nodes = [
        f"{kind}:{name}" for kind, name in [("table", "stock"), ("dashboard", "Stock"), ("table", "orders")]
    ]
    project.database.table("refunds", ago(minutes=5))
    before = project.investigate()
    project.database.table("stock")
    wholes = [
        before,
        project.investigate(),
        project.client.post("/api/investigate", json={"target": "dashboard:Stock"}).json,
    ]

    def state():
        listed = project.client.get("/api/dashboards").json["dashboards"]
        return (
            [(each["id"], each["status"]) for each in listed],
            [history_of(project, each) for each in nodes],
            [(each["id"], each["state"]) for each in incidents(project)],
            project.app.store.investigations.counters(),
            project.app.baselines.versions("orders"),
        )

    unread = state()
    for whole in reversed(wholes):
        for node in nodes:
            assert "<title>Healthy" not in about(project, whole, node).text
    assert state() == unread


def test_two_clicks_at_once_lead_to_one_excerpt(project):
    whole = project.investigate()
    url = f"/investigations/{whole['id']}/about?node=dashboard:Refunds"
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(project.client.application.test_client().get, [url] * 4))
    (place,) = {each.location for each in replies}
    assert tables_in(opened(project, place)) == {"refunds"}


def test_a_link_keeps_to_its_own_fault_after_the_settings_change(project):
    whole = project.investigate()
    project.pipeline["tables"].append(project.table | {"name": "returns"})
    project.settings["dashboards"]["Returns"] = {"reads": ["returns"]}
    project.restart()
    page = evidence_for(project, "Refunds")
    assert tables_in(page) == {"refunds"}
    assert 'class="lapsed"' in page.text
    assert "<title>Healthy" not in about(project, whole, "dashboard:Stock").text
    assert "what it found may not concern Returns" in words(about(project, whole, "dashboard:Returns").text)
    assert history_of(project, "dashboard:Returns").count("No fault found") == 1
    assert "Healthy" not in history_of(project, "dashboard:Returns")


def test_a_link_stays_current_when_another_table_of_its_investigation_breaks(project):
    project.database.table("orders", ago(minutes=5))
    project.investigate()
    project.database.table("orders", ago(days=2))
    project.client.post("/nodes", query_string={"id": "dashboard:Orders"})
    page = opened(project, link(node_page(project, "table:refunds"), "See the cause and the plan"))
    assert tables_in(page) == {"refunds"}
    assert 'class="lapsed"' not in page.text


def test_a_table_is_compared_only_with_itself(project):
    project.database.table("orders", ago(minutes=5))
    ids = [project.investigate()["id"]]
    project.database.table("refunds", ago(minutes=1))
    ids.append(project.investigate()["id"])
    assert "stock" not in read(project, "/compare", id=ids, node="table:refunds")


def test_a_dashboards_history_is_known_in_an_outage_of_many_tables(project):
    project.pipeline["tables"] += [project.table | {"name": f"gone_{n}"} for n in range(101)]
    project.investigate()
    assert "Healthy" in history_of(project, "dashboard:Stock")
    assert "It starts at refunds" in history_of(project, "dashboard:Refunds")
