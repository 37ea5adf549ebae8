"""A kind of job needs only its own module and a line in the registry, however unlike a sync it is."""

from typing import ClassVar

import pytest

from rescue_app.connectors import KINDS
from rescue_app.connectors.base import Connector, ConnectorSettings
from rescue_app.core.causes.catalogue import CAUSES, REMEDIES
from rescue_app.core.evidence import Evidence, Mode
from rescue_app.core.facts.jobs import Alert, JobFacts
from rescue_app.core.job_rules import AlertRule, StateRule, Word
from rescue_app.core.recovery.brief_writing import write_brief
from rescue_app.runtime.errors import SourceError
from rescue_app.services.replay import diff
from rescue_app.services.replay.export import replay
from tests.support.databases import ago

FLOWING = {"reported": {"flow": "flowing"}, "alerts": {"leaks": ()}}


class Pump(Connector):
    """It has no runs, no schedule and no load column."""

    says: ClassVar[dict | None] = FLOWING

    def __init__(self, settings, tools):
        self._clock = tools.clock

    def connection(self, connection_id, deadline):
        if self.says is None:
            raise SourceError("The pump does not answer.")
        return Evidence("pump", Mode.LIVE, self._clock(), JobFacts(id=connection_id, **self.says))


class PumpSettings(ConnectorSettings):
    connector: ClassVar = Pump
    vendor: ClassVar = "Pump"
    checks: ClassVar = (
        StateRule(
            "flow",
            "Flow",
            "flowing",
            (
                Word("flowing", "good", "Changes are flowing."),
                Word("jammed", "bad", "The pump is jammed."),
                Word("priming", "pending", "The first copy is under way.", cause="initial_sync"),
            ),
            cause="connection_broken",
            role="ready",
        ),
        AlertRule("leaks", "Leaks", "leak", "sync_failed"),
    )

    @property
    def account(self):
        return "pump"

    @property
    def secrets(self):
        return []


@pytest.fixture
def says(project, monkeypatch):
    monkeypatch.setitem(KINDS, "pump", PumpSettings)
    project.settings["connectors"] = {"pump": {"kind": "pump"}}
    project.settings["pipelines"] = {"orders": {"connector": "pump", "connection": "main"}}
    return lambda facts: monkeypatch.setattr(Pump, "says", facts)


def exported(project, result, edit=str):
    path = project.folder / "export.json"
    path.write_text(edit(project.client.get(f"/api/investigations/{result['id']}/export").text))
    return replay(path)


@pytest.mark.parametrize(
    ("facts", "kind", "causes", "sentence"),
    [
        ({}, None, [], "Changes are flowing."),
        (
            {"reported": {"flow": "jammed"}, "details": {"flow": "at valve 3"}},
            "broken",
            [("connection_broken", "confirmed")],
            "The pump is jammed at valve 3.",
        ),
        ({"alerts": {"leaks": (Alert("drip"),)}}, "broken", [("sync_failed", "confirmed")], "1 leak: drip"),
        ({"reported": {"flow": "priming"}}, "cannot_tell", [("initial_sync", "possible")], "first copy"),
        ({"reported": {"flow": "odd"}}, "cannot_tell", [("cannot_observe", "confirmed")], "known to be good"),
        ({"reported": {}}, "cannot_tell", [("cannot_observe", "confirmed")], "has no flow"),
        ({"alerts": {}}, "cannot_tell", [("cannot_observe", "confirmed")], "no list of leaks"),
    ],
    ids=["good", "bad", "alert", "pending", "unlisted", "no word", "no list"],
)
def test_it_is_judged_shown_and_replayed_by_its_own_rules(project, says, facts, kind, causes, sentence):
    says(FLOWING | facts)
    result = project.investigate()
    assert result.verdict == ("Needs review" if kind else "Healthy")
    assert (result.decision["reviewKind"], result.causes) == (kind, causes)
    assert sentence in project.client.get(f"/investigations/{result['id']}").text
    assert {project.client.get(page).status_code for page in ("/", "/pipelines/orders")} == {200}
    again = exported(project, result)
    assert diff.changed_by_replay(again.export.result, again.answer) == []
    *of_the_fault, age = dict(write_brief(again.export.situation, (), (), ()).sections)["What we know"]
    assert (len(of_the_fault), age) == (len(causes), "We cannot tell how recent the data is.")


def test_replay_judges_the_words_again(project, says):
    again = exported(
        project, project.investigate(), lambda text: text.replace('"flow": "flowing"', '"flow": "jammed"')
    )
    assert [cause.id for cause in again.answer.causes] == ["connection_broken"]


def test_its_last_word_is_only_context_in_an_outage(project, says):
    assert project.investigate().verdict == "Healthy"
    says(None)
    project.restart()
    result = project.investigate()
    assert (result.verdict, result.connector["mode"]) == ("Needs review", "cached_pump_evidence")
    assert (result.check("flow")["status"], result.check("flow")["observed"]) == (
        "UNKNOWN",
        "last known: flowing",
    )
    assert result.causes == [("cannot_observe", "confirmed")]


def test_a_stale_table_behind_it_has_a_cause(project, says):
    table = project.table | {"loaded_at": "_fivetran_synced"}
    project.settings["pipelines"]["orders"] |= {"warehouse": "analytics", "tables": [table]}
    assert project.investigate().verdict == "Healthy"
    project.database.table("orders", ago(days=2))
    assert ("not_landing", "possible") in project.investigate().causes


@pytest.mark.parametrize("kind", KINDS)
def test_every_rule_names_causes_from_the_catalogue(kind):
    rules = [rule for rule in (*KINDS[kind].checks, KINDS[kind].table_rule) if hasattr(rule, "cause")]
    parts = [each for rule in rules for each in (rule, *getattr(rule, "words", ()))]
    named = {each.cause for each in parts}
    assert {getattr(each, "remedy", None) for each in parts} - {None} <= set(REMEDIES)
    assert KINDS[kind].checks
    assert named - {None} <= set(CAUSES)
