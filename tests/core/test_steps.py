"""Every cause's steps, in the words of every kind of job."""

import re

import pytest

from rescue_app.connectors import KINDS
from rescue_app.core.causes.catalogue import CAUSES, REMEDIES, kind_of
from rescue_app.core.causes.kinds import CHANGES_NOTHING
from rescue_app.core.spec import Risk
from tests.support.databases import ago
from tests.support.orders import SPOILERS, Orders
from tests.support.servers import answer

# An order to change something, at the start of a sentence or after "then".
CHANGES = re.compile(
    r"(^|\. |then )(retry|trigger|run (one|it)|resume|restore|fix|backfill|rebuild|enable|load)\b", re.I
)


def worded(kind):
    wording = KINDS[kind].wording
    yield from (kind_of(cause, None, wording) for cause in CAUSES)
    yield from (kind_of("sync_failed", None, wording, remedy) for remedy in REMEDIES)


@pytest.mark.parametrize("kind", KINDS)
def test_no_step_that_changes_something_says_that_it_changes_nothing(kind):
    changing = [each for each in worded(kind) if CHANGES.search(each.action)]
    assert len(changing) > 10
    assert [each.action for each in changing if each.risk_note == CHANGES_NOTHING] == []


@pytest.mark.parametrize("kind", ["airflow", "dagster"])
def test_running_a_whole_job_again_is_no_low_risk(kind):
    for cause in "sync_failed", "never_triggered", "partial_load":
        assert kind_of(cause, None, KINDS[kind].wording).risk is Risk.MEDIUM


@pytest.mark.parametrize("kind", ["airflow", "dagster", "dlt", "postgres_subscription"])
def test_no_step_cites_a_page_that_the_tool_lacks(kind):
    reviewed = kind_of("schema_blocked", None, KINDS[kind].wording)  # only a hosted loader reports it
    texts = [f"{each.action} {each.next_check}" for each in worded(kind) if each != reviewed]
    assert [each for each in texts if re.search("schema tab|vendor's dashboard|at the vendor", each)] == []


@pytest.mark.parametrize(
    ("status", "advice"), [(503, "status page"), (429, "API quota"), (401, "our access")]
)
def test_the_step_fits_the_vendors_answer(project, status, advice):
    project.fivetran.fault = answer(status)
    [step] = project.investigate()["recoveryPlan"]["steps"]
    assert advice in step["text"]
    assert ("our access" in step["text"]) == (status == 401)


def test_the_next_step_and_the_plan_agree_on_a_partial_load(project):
    plan = Orders(project).load(SPOILERS["partial_load"])["recoveryPlan"]
    assert [each["action"] for each in plan["steps"]] == [None, "sync"]
    for text in plan["recommendedAction"], plan["steps"][0]["text"]:
        assert text.startswith("Compare the last load's row count")


def test_a_schedule_that_is_too_slow_is_mended_as_well_as_run_once(project):
    project.table["max_age"] = "1h"
    project.fivetran.set(succeeded_at=ago(hours=2), sync_frequency=360)
    project.database.table("orders", ago(hours=2))
    plan = project.investigate()["recoveryPlan"]
    assert [each["text"] for each in plan["steps"]] == [plan["recommendedAction"], "Trigger one plain sync."]
