"""From a manifest and the settings that point at it, to the graph."""

import json
from datetime import timedelta

import pytest

from rescue_app.config import ConfigError, load_rules
from rescue_app.core.spec import Severity
from rescue_app.dbt.manifest import ManifestError, parse_manifest
from tests.support.manifests import FakeManifest

FIVETRAN = {"connector": "fivetran", "connection": "calm_otter", "warehouse": "w"}


class Shop(FakeManifest):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.settings = folder, {}
        self.source("raw.orders", "synced", hours=6, meta={"owner": "ingest"})
        self.source("raw.stores")
        self.seed("countries")
        self.model("stg_orders", "select synced as loaded from {{ source('raw', 'orders') }}", "view")
        self.model("cleaned", "select * from {{ ref('stg_orders') }}", "ephemeral")
        self.model("revenue", "select * from {{ ref('cleaned') }}, {{ ref('countries') }}", tags=["finance"])
        self.model("sites", "select * from {{ source('raw', 'stores') }}", schema="geo")
        self.exposure(
            "board", "revenue", label="Board", owner={"name": "CFO"}, url="https://bi.example.com/1"
        )

    def graph(self, tables=(), others=None, **dbt):
        self.write(self.folder / "target")
        own = {
            "warehouse": "w",
            "dbt": {"artifacts": "target", "builds_in": "warehouse.marts"} | dbt,
            "tables": list(tables),
        }
        settings = {
            "connectors": {"fivetran": {"kind": "fivetran"}},
            "warehouses": {"w": {"url": "postgresql://127.0.0.1/warehouse"}},
            "pipelines": {"shop": own} | (others or {}),
        }
        (self.folder / "rescue.yml").write_text(json.dumps(settings | self.settings))
        return load_rules(self.folder / "rescue.yml", {})


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setattr("rescue_app.dbt.manifest_file._PAUSES", ())
    return Shop(tmp_path)


def table(graph, name):
    (found,) = graph.members(f"table:{name}")
    return found


def names(nodes):
    return {node.name for node in nodes}


def test_reads_takes_a_models_dbt_name(shop):
    shop.model("orders", "select * from {{ ref('stg_orders') }}")
    shop.settings["dashboards"] = {"Own": {"reads": ["Sites", "orders", "raw.stores"]}}
    graph = shop.graph()
    (own,) = graph.members("dashboard:Own")
    assert names(graph.nodes[key] for key in own.inputs) == {"geo.sites", "marts.orders", "raw.stores"}
    shop.settings["dashboards"] = {"Own": {"reads": ["order"]}}
    with pytest.raises(ConfigError, match="Did you mean orders"):
        shop.graph()


def test_every_node_comes_from_the_manifest(shop):
    graph = shop.graph()
    assert names(graph.upstream("dashboard:Board")) == {"Board", "marts.revenue", "marts.countries", "marts.stg_orders", "raw.orders"}  # fmt: skip
    (board,) = graph.dashboards
    assert (board.owner, board.url, graph.pipelines["shop"].owner) == (
        "CFO",
        "https://bi.example.com/1",
        "ingest",
    )
    assert table(graph, "raw.orders").freshness.limit == timedelta(hours=6)
    view, seed, model = (table(graph, f"marts.{name}") for name in ("stg_orders", "countries", "revenue"))
    assert (view.probe.exists_only, view.probe.count_to, view.lag) == (True, (), None)
    assert (seed.lag, seed.freshness.limit) == (None, None)
    assert (model.lag.carried, model.lag.renamed, model.dbt.selector) == (("loaded",), (("loaded", "synced"),), "revenue")  # fmt: skip


def test_each_test_belongs_to_the_table_that_it_is_about(shop):
    shop.test("relationship", "sites", "revenue", severity="warn")
    shop.test("singular", "sites", "revenue", attached=False)
    shop.unit_test("unit", "sites")
    shop.test("of_ephemeral", "cleaned")
    shop.test("of_source", "sites", "raw.stores", attached=False, file_key_name="sources.raw")
    graph = shop.graph()
    tests = {node.name: {t.name: t.severity for t in node.dbt.tests} for node in graph.members("shop")}
    assert {name: found for name, found in tests.items() if found} == {
        "marts.revenue": {"of_ephemeral": "error", "relationship": "warn", "singular": "error"},
        "geo.sites": {"singular": "error", "unit": "error"},
        "raw.stores": {"of_source": "error"},
    }


@pytest.mark.parametrize(("own", "hours"), [({}, 6), ({"max_age": "2h"}, 2)])
def test_a_source_that_a_connection_lists_is_that_pipelines_table(shop, own, hours):
    graph = shop.graph(others={"sync": FIVETRAN | {"tables": [{"name": "Orders"} | own]}})
    orders = table(graph, "Orders")
    assert (orders.pipeline, orders.dbt.project, orders.freshness.limit) == (
        "sync",
        "shop",
        timedelta(hours=hours),
    )
    assert "calm_otter" in names(graph.upstream("dashboard:Board"))
    assert "table:raw.orders" not in graph.targets


@pytest.mark.parametrize(
    "name", ["revenue", "Marts.Revenue", "warehouse.marts.revenue", "model.shop.revenue"]
)
def test_an_entry_overrides_a_node_by_any_of_its_names(shop, name):
    model = table(shop.graph([{"name": name, "max_lag": "3h"}]), "marts.revenue")
    assert (model.lag.limit, len(model.after)) == (timedelta(hours=3), 2)


def test_a_view_with_rules_of_its_own_is_read(shop):
    view = table(
        shop.graph([{"name": "stg_orders", "loaded_at": "loaded", "max_age": "1d"}]), "marts.stg_orders"
    )
    assert (view.probe.exists_only, view.probe.column) == (False, "loaded")


def test_an_entry_or_selector_that_matches_nothing_is_a_gap(shop):
    graph = shop.graph([{"name": "revenu", "max_lag": "3h"}], exclude="gone")
    selector, entry = graph.pipelines["shop"].gaps
    assert (selector.what, "Did you mean marts.revenue?" in entry.why) == ("selector gone", True)


@pytest.mark.parametrize(
    ("dbt", "watched"),
    [
        ({"select": "tag:finance"}, {"marts.revenue", "marts.countries", "marts.stg_orders", "raw.orders", "Board"}),
        ({"select": ["geo"]}, {"geo.sites", "raw.stores"}),
        ({"select": "path:models/geo,config.materialized:table"}, {"geo.sites", "raw.stores"}),
        *(({"select": typed}, {"geo.sites", "raw.stores"}) for typed in ("./models/geo/", "models\\geo", "sites.sql", "file:sites", "sites , geo")),
        ({"select": "source:raw.orders+1"}, {"marts.stg_orders", "raw.orders"}),
        ({"exclude": ["+exposure:board", "sit*"]}, {"raw.stores"}),
        ({"exclude": "countries+ source:raw.stores+"}, {"marts.stg_orders", "raw.orders"}),
    ],
)  # fmt: skip
def test_selectors(shop, dbt, watched):
    assert names(shop.graph(**dbt).nodes.values()) == watched


def test_an_excluded_input_stays_in_the_graph_unchecked(shop):
    graph = shop.graph(exclude=["countries", "stg_orders"])
    assert "Remove it from `exclude`" in table(graph, "marts.countries").unchecked
    assert names(graph.scope("shop").built_from(table(graph, "marts.revenue"))) == {
        "marts.countries",
        "raw.orders",
    }
    assert [gap.what for gap in graph.pipelines["shop"].gaps] == ["view stg_orders"]


def test_a_source_may_name_a_table_that_the_project_builds(shop):
    shop.source("marts.ledger")
    shop.model("entries", "select * from {{ source('marts', 'ledger') }}")
    shop.model("ledger", "select * from {{ ref('entries') }}, {{ source('marts', 'ledger') }}")
    shop.model("report", "select * from {{ source('marts', 'ledger') }}")
    graph = shop.graph()
    assert table(graph, "marts.ledger").dbt.resource_type == "model"
    assert names(graph.upstream("table:marts.report")) == {"marts.report", "marts.ledger", "marts.entries"}


def test_one_projects_source_may_be_anothers_model(shop):
    finance = FakeManifest("finance")
    finance.source("marts.revenue")
    finance.model("forecast", "select * from {{ source('marts', 'revenue') }}")
    finance.write(shop.folder / "finance")
    graph = shop.graph(
        others={
            "finance": {"warehouse": "w", "dbt": {"artifacts": "finance", "builds_in": "warehouse.marts"}}
        }
    )
    assert "raw.orders" in names(graph.upstream("finance"))


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_model_of_another_project_in_a_mesh_is_a_source_and_no_view(shop, is_watched):
    finance = FakeManifest("finance")
    finance.model("revenue", "", "view", package_name="shop", original_file_path="")
    finance.model("unread", "", "view", package_name="shop", original_file_path="")
    finance.model("forecast", "select * from {{ ref('revenue') }}", schema="plans")
    finance.write(shop.folder / "finance")
    other = {"finance": {"warehouse": "w", "dbt": {"artifacts": "finance", "builds_in": "warehouse.plans"}}}
    graph = shop.graph(others=other, select=[] if is_watched else ["sites"])
    revenue = table(graph, "marts.revenue")
    assert table(graph, "plans.forecast").after == (revenue.key,)
    assert not revenue.probe.exists_only
    assert not [key for key in graph.nodes if "unread" in key]
    assert (revenue.pipeline, revenue.dbt.is_source) == (("shop", False) if is_watched else ("finance", True))


def test_fusions_limit_in_seconds_is_read(shop):
    shop.source("raw.clicks", "at", freshness={"error_after": {"count": 7200, "period": "second"}})
    assert table(shop.graph(), "raw.clicks").freshness.limit == timedelta(hours=2)


@pytest.mark.parametrize(
    "old",
    [
        {"nodes": {}, "macros": {}, "generated_at": "2020-01-01T00:00:00Z", "metadata": {"project_id": "a"}},
        {"nodes": {"a": {}}, "metadata": {"dbt_schema_version": "/dbt/manifest/v1", "dbt_version": "0.19.0"}},
    ],
)
def test_a_manifest_from_before_dbt_1_is_called_too_old(old):
    with pytest.raises(ManifestError, match="too old"):
        parse_manifest(json.dumps(old).encode())


@pytest.mark.parametrize(
    ("values", "column", "only"),
    [
        ({"loaded_at_field": "cast(at as timestamp)"}, "at", None),
        ({"loaded_at_field": "coalesce(a, b)"}, "COALESCE(a, b)", None),
        ({"loaded_at_query": "select max(at) from {{ this }} where ok"}, "at", "ok"),
        (
            {"loaded_at_query": "select min(at) from stores;"},
            '(SELECT MIN(at) FROM "warehouse"."raw"."stores"\n)',
            None,
        ),
        ({"loader": "Fivetran"}, "_fivetran_synced", None),
    ],
)
def test_dbts_limit_is_kept_however_it_reads_the_time(shop, values, column, only):
    shop.source("raw.stores", freshness={"warn_after": {"count": 2, "period": "day"}}, **values)
    rule = table(shop.graph(), "raw.stores").freshness
    assert (rule.probe.column, rule.probe.filter) == (column, only)
    assert (rule.limit, rule.severity) == (timedelta(days=2), Severity.WARNING)


@pytest.mark.parametrize(
    "values", [{}, {"loaded_at_field": "a; drop table x"}, {"loaded_at_query": "{{ newest() }}"}]
)
def test_a_limit_that_cannot_be_applied_is_a_gap(shop, values):
    shop.source("raw.stores", hours=1, **values)
    graph = shop.graph()
    (gap,) = graph.pipelines["shop"].gaps
    assert (gap.node, table(graph, "raw.stores").freshness.limit) == ("table:raw.stores", None)


def test_an_exposures_label_keeps_its_joiners(shop):
    shop.exposure("board", "revenue", label="Art \U0001f468\u200d\U0001f3a8")
    assert [each.name for each in shop.graph().dashboards] == ["Art \U0001f468\u200d\U0001f3a8"]


def test_an_exposures_text_stays_text(shop):
    shop.exposure("board", "revenue", label="Two\nlines", url="javascript:alert(1)")
    shop.settings = {"dashboards": {"Two lines": {"owner": "finance"}}}
    (board,) = shop.graph().dashboards
    assert (board.name, board.url, board.owner, len(board.inputs)) == ("Two lines", None, "finance", 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"select": "state:modified"}, "The method 'state' is not supported"),
        ({"select": "revenue\xa0+"}, "is not a selector"),
        ({"builds_in": None}, "add `builds_in: warehouse.marts`"),
        ({"builds_in": "production.marts"}, "no model in production.marts, only in warehouse.marts"),
        ({"builds_in": "marts"}, "no model in marts, only in warehouse.marts"),
        ({"artifacts": "elsewhere"}, "manifest.json: Cannot read it: No such file"),
        ({"tables": [{"name": "revenue"}, {"name": "marts.revenue"}]}, "listed twice"),
    ],
)
def test_bad_settings_name_the_cause(shop, arguments, message):
    with pytest.raises(ConfigError, match=message):
        shop.graph(**arguments)
