"""Snowflake's own driver and dialect, against a simulator. No live account is involved."""

import os
import re
from datetime import UTC, datetime, timedelta

import pytest

from rescue_app import databases
from tests.support import servers
from tests.support.cloud import pem
from tests.support.databases import ago
from tests.support.manifests import FakeManifest
from tests.support.programs import eventually
from tests.support.snowflake import PASSWORD, failure


@pytest.fixture
def warehouse(project, snowflake):
    yield project.use(snowflake).settings["warehouses"]["analytics"]
    project.close()  # while there is still a server to sign out from


def test_the_session_is_timed_and_uncached(project, snowflake, warehouse):
    assert [project.investigate().verdict for _ in range(2)] == ["Healthy"] * 2
    assert project.app.settings.warehouses["analytics"].deadline == timedelta(seconds=60)
    [login] = snowflake.logins
    session = login["SESSION_PARAMETERS"]
    assert (session["USE_CACHED_RESULT"], session["STATEMENT_TIMEOUT_IN_SECONDS"]) == ("false", "60")
    assert "warehouse=checks" in snowflake.server.requests[0].path
    ours = [
        query
        for query in snowflake.queries
        if query["sqlText"].startswith("SHOW") or re.match("SELECT .*FROM", query["sqlText"])
    ]
    assert [query["sqlText"] for query in ours[:3]] == [
        "SHOW OBJECTS LIKE 'orders' IN DATABASE",
        'SHOW COLUMNS IN TABLE "ANALYTICS"."SHOP"."ORDERS"',
        """SELECT count(*), TO_CHAR(max("_FIVETRAN_SYNCED"), 'YYYY-MM-DD HH24:MI:SS.FF6TZH:TZM') FROM "ANALYTICS"."SHOP"."ORDERS\"""",
    ]
    assert all(0 < query["parameters"]["STATEMENT_TIMEOUT_IN_SECONDS"] <= 60 for query in ours)


def test_a_row_access_policy_is_unknown_until_it_is_allowed(project, snowflake, warehouse):
    snowflake.row_policies.add("orders")
    project.table["checks"] = [
        {"id": "some", "sql": "select count(*) from orders", "op": ">", "threshold": 0}
    ]
    result = project.investigate()
    assert [result.check(each)["status"] for each in ("freshness", "some")] == ["UNKNOWN"] * 2
    assert "`allow_hidden_rows: true`" in result.check("freshness")["reason"]
    warehouse["allow_hidden_rows"] = True
    project.restart()
    assert project.investigate().verdict == "Healthy"


def test_instants_are_grouped_by_their_hour_in_utc(project, snowflake, warehouse):
    assert project.investigate().verdict == "Healthy"
    hours = [each["sqlText"] for each in snowflake.queries if "AS hour_of" in each["sqlText"]]
    assert {"""CONVERT_TIMEZONE('UTC', "_FIVETRAN_SYNCED")""" in each for each in hours} == {True}


@pytest.mark.parametrize("kind", ["timestamp", "text"])
def test_an_expression_with_no_zone_is_read_in_the_warehouses(project, snowflake, warehouse, kind):
    in_tokyo = datetime.now(UTC).replace(tzinfo=None) + timedelta(hours=9 - 3, minutes=-1)
    snowflake.run(
        f"CREATE TABLE sales (a {kind}, b {kind})", f"INSERT INTO sales VALUES (NULL, '{in_tokyo}')"
    )
    manifest, warehouse["timezone"] = FakeManifest(), "Asia/Tokyo"
    manifest.source("shop.sales", "coalesce(a, b)", hours=2, schema=None)
    manifest.write(project.folder)
    project.settings["pipelines"] = {"orders": {"warehouse": "analytics", "dbt": {"artifacts": "."}}}
    assert project.investigate().check("freshness")["observed"].startswith("3 h")
    assert "TZH" not in snowflake.logins[0]["SESSION_PARAMETERS"]["TIMESTAMP_NTZ_OUTPUT_FORMAT"]


def test_the_driver_reports_nothing_about_us(project, snowflake, warehouse):
    project.investigate()
    project.close()
    assert snowflake.logins[0]["SESSION_PARAMETERS"]["CLIENT_TELEMETRY_ENABLED"] == "false"
    assert [seen.path for seen in snowflake.server.requests if "telemetry" in seen.path] == []


def test_the_product_itself_switches_platform_detection_off(project, snowflake, warehouse, monkeypatch):
    monkeypatch.delenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION")
    project.restart()  # connects to nothing
    assert os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] == "true"
    assert snowflake.logins == []


@pytest.mark.parametrize("passphrase", [None, "planted-phrase"])
def test_key_pair_sign_in(project, snowflake, warehouse, passphrase):
    key = pem(passphrase)
    (project.folder / "rescue.p8").write_bytes(key)
    (project.folder / "rescue.p8").chmod(0o600)
    warehouse["url"] = snowflake.url.replace(f":{PASSWORD}", "") + "&private_key_file=rescue.p8"
    warehouse["url"] += f"&private_key_file_pwd={passphrase}" if passphrase else ""
    assert project.investigate().verdict == "Healthy"
    assert snowflake.logins[0]["claims"]["sub"] == "ACME.RESCUE"
    for secret in filter(None, (key.decode().splitlines()[2], passphrase)):
        assert project.app.redact(secret) == "[redacted]"
    assert "private_key" not in databases.identity_of(project.app.settings.warehouses["analytics"].url)


def test_a_wrong_password_is_told_and_not_shown(project, snowflake, warehouse):
    warehouse["url"] = snowflake.url.replace(PASSWORD, "planted-wrong")
    result = project.investigate()
    assert "Incorrect username or password" in result.check("freshness")["reason"]
    assert "planted" not in str(result)


def test_names_are_found_across_schemas_and_databases(project, snowflake, warehouse):
    snowflake.run("CREATE SCHEMA marts", "ATTACH ':memory:' AS landing", "CREATE SCHEMA landing.shop")
    snowflake.table("marts.orders", "2020-01-01")
    snowflake.table("landing.shop.orders")
    names = ["orders", "marts.orders", "landing.shop.orders", "other.orders", "order_"]
    project.pipeline["tables"] = [{"name": name, "max_age": "6h"} for name in names]
    result = project.investigate()
    checks = [result.check("freshness", name) for name in names]
    assert [check["status"] for check in checks[:2]] == ["PASS", "FAIL"]
    assert [check["observed"] for check in checks[2:]] == ["empty", "table missing", "table missing"]
    assert "ANALYTICS.MARTS.ORDERS" in checks[3]["reason"]
    assert "does not exist. Or our role has no grant on it" in checks[4]["reason"]


@pytest.mark.parametrize("name", ['"lake".s.t', "lake.s.t", '"lake"."S"."T"'])
def test_a_database_with_a_lower_case_name_is_found(project, snowflake, warehouse, name):
    snowflake.run("ATTACH ':memory:' AS lake", "CREATE SCHEMA lake.s")
    snowflake.quoted.add("lake")
    snowflake.table("lake.s.t", ago(minutes=5))
    project.table["name"] = name
    assert project.investigate().verdict == "Healthy"


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        (servers.hang, "did not answer within 2 s"),
        (servers.drip_body, "did not answer within 2 s"),
        (servers.answer(503), "Warehouse analytics"),
        (servers.answer(200, b"<html>"), "Warehouse analytics"),
        (servers.answer(200, failure("002003", "SQL compilation error:\nNo access.")), "No access"),
    ],
)
def test_trouble_is_unknown_and_keeps_no_worker(project, snowflake, warehouse, trouble, words):
    snowflake.trouble, warehouse["deadline"] = trouble, "2s"
    check = project.investigate().check("freshness")
    assert check["status"] == "UNKNOWN"
    assert words in check["reason"]
    assert "inside Pipeline Rescue" not in check["reason"]
    snowflake.trouble = None
    eventually(lambda: project.investigate().verdict == "Healthy")


def test_an_ended_session_costs_no_verdict(project, snowflake, warehouse):
    def once(http):
        snowflake.trouble = None
        http.reply(200, failure("390111", "Session no longer exists."))

    snowflake.trouble = once
    assert (project.investigate().verdict, len(snowflake.logins)) == ("Healthy", 2)
