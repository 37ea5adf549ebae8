"""What we advise when a check is blind, for each reason why it is."""

from datetime import UTC, datetime, timedelta
from itertools import combinations

import pytest

from rescue_app.core.evidence import WAREHOUSE, Evidence, Mode, Obstacle
from rescue_app.core.incidents.roots import findings_by_pipeline
from rescue_app.core.judgement import judge
from rescue_app.core.situation import Situation
from rescue_app.core.spec import AgeRule, ColumnProbe
from tests.support import graphs

NOW = datetime(2026, 6, 1, 14, tzinfo=UTC)
ADVICE = {
    None: ("restore our access", "Warehouse access"),
    Obstacle.VENDOR_DOWN: ("status page", "Connector health"),
    Obstacle.RATE_LIMITED: ("API quota", "Connector health"),
    Obstacle.TOO_SLOW: ("index the column", "Warehouse access"),
    Obstacle.BAD_QUERY: ("Correct the SQL", "Data quality"),
    Obstacle.GAVE_WAY: ("once the load is over", "Warehouse access"),
    Obstacle.HIDDEN_ROWS: ("read every row", "Warehouse access"),
    Obstacle.REPLICA_BEHIND: ("following its primary", "Warehouse access"),
}


def blind(*obstacles):
    """One table for each obstacle. Returns the judgement, and the signal that a notice is written from."""
    probes = [ColumnProbe("loaded_at", "dw", f"t{number}", "at") for number in range(len(obstacles))]
    tables = tuple(graphs.table(probe.table, AgeRule(probe, timedelta(hours=6))) for probe in probes)
    evidence = {
        probe.key: Evidence(
            WAREHOUSE, Mode.UNAVAILABLE, fallback_reason=f"{why}.", source_answered=bool(why), obstacle=why
        )
        for probe, why in zip(probes, obstacles, strict=True)
    }
    situation = Situation(graphs.one_pipeline(*tables), evidence, NOW)
    judged = judge(situation)
    (reading,) = findings_by_pipeline(situation, judged, "i", {})
    return judged, reading.signals[-1]


@pytest.mark.parametrize("obstacle", [None, *Obstacle])
def test_the_cause_the_plan_and_the_notice_give_the_obstacles_remedy(obstacle):
    judged, signal = blind(obstacle)
    (cause,), (remedy, issue) = judged.diagnosis.causes, ADVICE[obstacle]
    assert (cause.id, signal.cause, judged.diagnosis.likely_issue) == (*["cannot_observe"] * 2, issue)
    assert signal.title == cause.title
    for text in (
        cause.action,
        judged.plan.recommended_action,
        judged.plan.steps[0].text,
        signal.sighting.action,
    ):
        assert remedy in text
    assert ("our access" in repr((judged.plan, cause, signal))) == (obstacle is None)


@pytest.mark.parametrize("obstacle", [None, *Obstacle])
def test_an_obstacle_that_passes_by_itself_needs_review_at_once_but_pages_only_if_it_lasts(obstacle):
    judged, signal = blind(obstacle)
    passes = obstacle in (Obstacle.REPLICA_BEHIND, Obstacle.GAVE_WAY)
    assert (judged.verdict, signal.patience) == ("Needs review", timedelta(minutes=30 if passes else 0))


@pytest.mark.parametrize(("one", "other"), list(combinations([None, *Obstacle], 2)))
def test_only_checks_with_the_same_obstacle_share_a_cause(one, other):
    judged, _ = blind(one, other, one)
    assert {cause.blind_spot: cause.checks for cause in judged.diagnosis.causes} == {
        one: ("freshness:t0", "freshness:t2"),
        other: ("freshness:t1",),
    }
    assert len(judged.plan.steps) == 2


def test_an_outage_is_not_announced_as_one_slow_query():
    judged, signal = blind(Obstacle.TOO_SLOW, None)
    assert signal.group.resource == "warehouse dw"
    assert signal.sighting.action == judged.plan.recommended_action
    assert "restore our access" in signal.sighting.action
