"""Hostile text in every field that users or vendors fill, followed to wherever it is shown or run."""

import json
from datetime import timedelta
from urllib.parse import quote as url_quoted

import pytest
from click.testing import CliRunner

from rescue_app.cli import rescue
from rescue_app.config import ConfigError, load_settings
from rescue_app.store.packing import as_base
from tests.support import hostile
from tests.support.airbyte import FakeAirbyte, job
from tests.support.databases import ago
from tests.support.hostile import MARK, TEXTS, assert_plain, follow, reached
from tests.support.model import FakeModel, completion
from tests.support.programs import eventually
from tests.support.recovery import SIGNED, decide, failed_sync, step
from tests.support.servers import answer
from tests.support.watching import incidents

pytestmark = pytest.mark.slow  # each case crawls every page

every_text = pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
# Only some texts could mean anything to a database.
every_text_and_store = pytest.mark.parametrize(
    ("store", "text"),
    [
        pytest.param(engine, TEXTS[name], id=f"{engine}-{name}")
        for engine, names in {"sqlite": TEXTS, "postgres": ("SQL", "formats", "NUL", "surrogate")}.items()
        for name in names
    ],
    indirect=["store"],
)
# Settings refuse the others, and a database has no such names.
printable_text = pytest.mark.parametrize("name", ["markup", "SQL", "formats", "Markdown", "mentions"])


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@every_text_and_store
def test_in_every_field_of_a_fivetran_connection(project, store, inbox, caplog, text):
    error = f'column "{MARK}" {text}'  # a name is all of an error that is not hidden as a value
    fivetran, alerts = project.fivetran, [{"code": text, "message": error}]
    fivetran.tables = {"orders": True}
    project.investigate()  # so that the hostile values are also cited as differences
    words = "sync_state update_state schema_status service schema group_id schedule_type daily_sync_time"
    fields = dict.fromkeys(words.split(), text) | {"tasks": alerts, "warnings": alerts}
    fivetran.set(**fields, setup_state="broken", failed_at=ago(minutes=1))
    fivetran.set(**fields, setup_state=text, id=text)
    fivetran.tables = {text: True, "orders": False}
    times = {"start": ago(minutes=3).isoformat(), "end": ago(minutes=1).isoformat()}
    fivetran.syncs = [times | {"status": status, "reason": error} for status in ("FAILURE", text)]
    project.database.table("orders", ago(days=2))
    assert reached(follow(project, inbox, caplog)) >= {"pages", "notices", "post-mortem", "terminal"}


@every_text
def test_in_every_field_of_an_airbyte_connection(project, inbox, caplog, text):
    with FakeAirbyte().attach(project) as airbyte:
        project.investigate()
        airbyte.set(
            name=text,
            status=text,
            destinationId=text,
            schedule={"scheduleType": "cron", "cronExpression": text, "basicTiming": text},
            configurations={"streams": [{"name": text, "namespace": text}]},
            prefix=text,
        )
        airbyte.jobs += [job(5, text), job(4, "failed", kind=text)]
        project.database.table("orders", ago(days=2), column="_airbyte_extracted_at")
        assert reached(follow(project, inbox, caplog)) >= {"pages", "terminal"}


@every_text
@pytest.mark.parametrize("place", ["error message", "status line"])
def test_in_a_vendors_failure(project, inbox, caplog, text, place):
    project.fivetran.fault = {
        "error message": answer(400, {"message": text}),
        "status line": lambda http: http.wfile.write(text.encode(errors="surrogatepass") + b"\r\n\r\n"),
    }[place]
    assert reached(follow(project, inbox, caplog)) >= {"pages", "terminal"}


@every_text
def test_in_a_field_that_we_do_not_read_it_costs_no_green(project, text):
    project.fivetran.set(config={"note": text})
    result = project.investigate()
    assert result.verdict == "Healthy"
    assert MARK not in json.dumps(result)


@every_text_and_store
def test_in_the_reply_to_an_action(project, store, inbox, caplog, text):
    plan = failed_sync(project, setup_state="broken")
    tests = [dict.fromkeys(("title", "status", "message"), text)]
    project.fivetran.on_action = answer(200, {"code": "Success", "data": {"setup_tests": tests}})
    assert MARK in step(project, decide(project, plan, "test"))["note"]
    assert reached(follow(project, inbox, caplog)) >= {"pages", "post-mortem"}


@every_text
def test_in_a_models_draft(project, inbox, caplog, text):
    with FakeModel(completion({"causes": ["cause1"], "steps": ["step1"], "explanation": text})) as model:
        project.settings["model"] = {"name": "tiny", "base_url": f"{model.url}/v1"}
        plan = f"/api/investigations/{failed_sync(project)['id']}/plan"
        eventually(lambda: project.client.get(plan).json["modelDraft"]["state"] != "pending")
        follow(project, inbox, caplog)
        assert model.asked


@every_text_and_store
def test_in_what_people_type(project, store, inbox, caplog, text):
    plan, client = [failed_sync(project) for _ in range(2)][-1], project.client
    incident, typed = incidents(project)[0]["id"], {"who": text[:100], "why": text[:1000]}
    forms = {
        "/incidents": {"subject": "pipeline orders"},
        f"/incidents/{incident}": {"response": "note"},
        "/maintenance": {"targets": "orders", "from": "2100-01-01", "duration": "1h"},
        f"/investigations/{plan['id']}/actions/sync": {"decision": "reject"},
        f"/investigations/{plan['id']}/fixes": {},
    }
    for path, fields in forms.items():
        pairs = (
            f"{key}={url_quoted(value, errors='surrogatepass')}" for key, value in (typed | fields).items()
        )
        reply = client.post(path, data="&".join(pairs), content_type="application/x-www-form-urlencoded")
        assert reply.status_code in ((303, 422) if "\ud83d" in text else (303,)), reply.text
    for response in ("acknowledge", "snooze"):
        reply = client.post(f"/api/incidents/{incident}/responses", json=typed | {"response": response})
        assert reply.status_code == (400 if "\ud83d" in text else 200)
    shown = follow(project, inbox, caplog, who=typed["who"].encode(errors="replace").decode())
    assert reached(shown) >= {"pages", "notices", "post-mortem", "brief"}


@every_text_and_store
def test_in_addresses_keys_and_headers(project, store, caplog, text):
    failed_sync(project)
    failed_sync(project)
    client, incident = project.client, incidents(project)[0]["id"]
    part, html = url_quoted(text, safe="", errors="surrogatepass"), {"Accept": "text/html"}
    query = "&".join(
        f"{key}={part}" for key in ("q", "start", "dashboards_start", "id", "id", "before", "next", "target")
    )
    real = {
        "pipeline_id": "orders",
        "incident_id": incident,
        "kind": "metrics",
        "action": "sync",
        "version": 1,
        "part": "checks",
    }
    real["investigation_id"] = project.status()["investigationId"]
    for rule in client.application.url_map.iter_rules():
        for spoilt in (None, *rule.arguments - {"kind", "action", "version", "part"}):
            path = rule.build(
                dict.fromkeys(rule.arguments, "0") | real | ({spoilt: "SPOILT"} if spoilt else {}), False
            )
            path = path[1].replace("SPOILT", part)
            if "POST" in rule.methods:
                bodies = [
                    {text: text},
                    {"pipeline": text},
                    {"target": text},
                    SIGNED | {"subject": text},
                    {"response": text},
                ]
                replies = [client.post(path, json=body, headers={"traceparent": part}) for body in bodies]
                form = {"data": f"{part}=1&response=note&subject={part}&digest={part}", "headers": html}
                replies.append(client.post(path, content_type="application/x-www-form-urlencoded", **form))
            else:
                replies = [client.get(f"{path}?{query}", headers=html)]
            for reply in replies:
                assert reply.status_code < 500, (rule, caplog.text)
                if reply.mimetype == "text/html":
                    hostile.Page(reply.text, rule)
                elif reply.status_code >= 400:
                    assert_plain(reply.json["error"], rule)
    assert_plain(caplog.text, "log")


@printable_text
def test_in_the_words_of_the_settings(project, store, inbox, caplog, name):
    text = TEXTS[name]
    project.pipeline |= {"title": text, "owner": text, "dashboards": [text], "accept_warnings": [text]}
    project.pipeline["runbook"] = f"https://wiki.invalid/{text.replace(' ', '')}"
    project.fivetran.set(paused=True)
    assert project.client.post("/api/incidents", json=SIGNED | {"subject": f"dashboard {text}"}).json[
        "incident"
    ]
    assert reached(follow(project, inbox, caplog)) >= {"pages", "notices", "brief", "post-mortem", "metrics"}


@printable_text
def test_in_a_dashboards_name_owner_and_address(project, inbox, caplog, name):
    text = TEXTS[name]
    url = f"https://bi.invalid/{text.replace(' ', '')}"
    project.settings["dashboards"] = {text: {"reads": ["orders"], "owner": text, "url": url}}
    project.fivetran.set(paused=True)
    for _ in range(2):
        reply = project.client.post("/targets/investigate", query_string={"target": f"dashboard:{text}"})
    assert url in hostile.Page(project.client.get(reply.location).text, name).links
    assert reached(follow(project, inbox, caplog)) >= {"pages", "brief"}


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
@pytest.mark.parametrize("url", ["javascript:alert(1)", "data:text/html,a", "//zq7", "file:///zq7"])
def test_a_dashboard_links_only_to_the_web(project, store, url):
    dashboard = {"reads": ["orders"], "url": url}
    project.settings["dashboards"] = {"Sales": dashboard}
    with pytest.raises(ConfigError, match=r"dashboards\.Sales\.url"):
        load_settings(project.write())

    dashboard["url"] = "https://bi.invalid/1"
    project.fivetran.set(paused=True)
    found = project.investigate()["id"]
    page, stored = f"/investigations/{found}", project.app.store.investigations.get(found)
    assert dashboard["url"] in project.client.get(page).text
    packed = as_base(stored.inputs, stored.answer.replace(dashboard["url"], url))
    store.run(f"UPDATE investigation_bases SET packed = x'{packed.hex()}'")
    assert url not in hostile.Page(project.client.get(page).text, url).links


@printable_text
@pytest.mark.parametrize("engine", ["sqlite", "postgres", "duckdb"])
def test_as_the_name_of_a_real_table_and_column(request, project, inbox, caplog, engine, name):
    database, text = request.getfixturevalue(engine), quoted(TEXTS[name])
    project.use(database)
    database.table("canary", ago())
    database.table(text, ago(minutes=10), column=text)
    source = {"warehouse": "analytics", "name": text, "column": text}
    project.table |= {"name": text, "loaded_at": text, "lookback": "3d", "source": source, "timezone": "UTC"}
    project.table |= {"event": {"column": text, "max_age": "6h"}, "filter": f"{text} IS NOT NULL"}
    project.table["checks"] = [
        {"id": "rows", "sql": f"SELECT count(*) FROM {text}", "op": "=", "threshold": 1}
    ]
    assert project.investigate().verdict == "Healthy"
    project.shift = timedelta(hours=7)
    project.fivetran.set(succeeded_at=project.clock())
    assert reached(follow(project, inbox, caplog)) >= {"pages", "notices", "brief", "terminal"}
    assert database.run("SELECT count(*) FROM canary") == [(1,)]


@pytest.mark.parametrize("name", sorted(set(TEXTS) - {"NUL", "surrogate"}))
@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_in_a_warehouses_catalogue_values_and_errors(request, project, inbox, caplog, engine, name):
    database, text = request.getfixturevalue(engine), TEXTS[name]
    project.use(database)
    value = text.replace("'", "''")
    database.table("orders", ago(minutes=10), column=quoted(text))
    database.table("texts", value, type="text")
    odd_type = quoted(text)
    if engine == "postgres":
        database.run(f"CREATE TYPE {odd_type} AS ENUM ('a')", f"CREATE SCHEMA {quoted(text)}")
        database.table(f"{quoted(text)}.moved", ago())
    database.table("typed", "a", type=odd_type)
    sql = ["SELECT _fivetran_synced FROM texts", "SELECT CAST(_fivetran_synced AS integer) FROM texts"]
    checks = [{"id": f"c{n}", "sql": each, "op": "=", "threshold": 1} for n, each in enumerate(sql)]
    project.pipeline["tables"] += [
        {"name": each, "max_age": "6h"} for each in ("texts", "typed", "public.moved")
    ]
    project.table["checks"] = checks
    assert "pages" in reached(follow(project, inbox, caplog))


def _text_places(values):
    for key, value in values.items() if isinstance(values, dict) else enumerate(values):
        if isinstance(value, dict | list):
            yield from _text_places(value)
        else:
            yield values, key


@pytest.mark.parametrize(
    "name", ["newlines", "separators", "terminal", "direction", "NUL", "surrogate", "long"]
)
def test_settings_refuse_what_cannot_be_shown_and_say_where(project, name):
    project.pipeline |= {"owner": "data", "runbook": "https://wiki.invalid/", "accept_warnings": ["a"]}
    project.table |= {"loaded_at": "at", "timezone": "UTC", "event": {"column": "at", "max_age": "1h"}}
    project.table["checks"] = [{"id": "rows", "sql": "SELECT 1", "op": "=", "threshold": "1"}]
    project.table["filter"] = "a = 1"
    load_settings(project.write())
    for holder, key in list(_text_places(project.pipeline)):
        before = holder[key]
        holder[key] = f"{before} -- {TEXTS[name]}" if key in ("sql", "filter") else before + TEXTS[name]
        with pytest.raises(ConfigError, match=r"rescue\.yml:\d+: pipelines\.orders") as refusal:
            load_settings(project.write())
        assert_plain(str(refusal.value), key)
        holder[key] = before


def test_an_emoji_is_not_hostile(project):
    project.pipeline["title"] = "Orders \U0001f469\u200d\U0001f4bb"  # JSON writes each as two surrogates
    project.fivetran.set(warnings=[{"code": "Slow \U0001f422"}])
    assert "Slow \U0001f422" in str(project.investigate().check("warnings"))
    assert project.status()["title"] == project.pipeline["title"]


@every_text
def test_in_commands_and_exports(project, text):
    project.fivetran.set(paused=True)
    export = project.client.get(f"/api/investigations/{project.investigate()['id']}/export").json
    export["scope"]["target"]["id"] = export["result"]["checks"][0]["reason"] = text
    export["result"]["checks"][0]["status"] = "FAIL"  # so that the check is printed
    (file := project.folder / "export.json").write_text(json.dumps(export))
    (odd := project.folder / "odd.json").write_text(json.dumps(export | {text: 1}))
    config = ["--config", str(project.write())]
    for arguments in (["replay", str(file)], ["replay", str(odd)], ["investigate", text, *config]):
        ran = CliRunner().invoke(rescue, arguments, catch_exceptions=False, color=True)
        assert ran.exit_code in (1, 2)
        assert_plain(ran.output, arguments[0])
