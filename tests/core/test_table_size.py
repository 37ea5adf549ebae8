"""The rules for a table that is empty, gone, shrunk or barely loaded."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from rescue_app.core.baselines import learning
from rescue_app.core.baselines.measures import volume
from rescue_app.core.baselines.model import Baseline, Baselines, Confidence, Kind, Origin, Sample
from rescue_app.core.checks import size_memory
from rescue_app.core.evidence import WAREHOUSE, Evidence, Mode, unavailable
from rescue_app.core.facts.tables import ColumnFacts, ColumnState, KnownSize, Size, TimeValue
from rescue_app.core.judgement import judge
from rescue_app.core.situation import Situation
from rescue_app.core.spec import AgeRule, CheckMode, ColumnProbe, SizeRule, VolumeRule
from tests.support import graphs

NOW = datetime(2026, 6, 3, 14, tzinfo=UTC)
HOUR = timedelta(hours=1)
PROBE = ColumnProbe("loaded_at", "w", "orders", "at", "UTC")
REQUIRED = graphs.table("orders", AgeRule(PROBE, 6 * HOUR), size=SizeRule())
ADVISORY = replace(REQUIRED, freshness=AgeRule(PROBE, 6 * HOUR, mode=CheckMode.ADVISORY))
AGELESS = replace(REQUIRED, freshness=AgeRule(PROBE, None))
EMPTY, MISSING = ColumnFacts(ColumnState.EMPTY, size=Size(0)), ColumnFacts(ColumnState.NO_TABLE)


def holding(rows, age=HOUR, **more):
    size = Size(rows) if isinstance(rows, int) else rows
    return ColumnFacts(ColumnState.READ, TimeValue(NOW - age), size=size, **more)


def situation(table, facts, had=None, **known):
    """Beside a second table that is sound."""
    other = graphs.table("other", AgeRule(replace(PROBE, table="other"), 6 * HOUR))
    facts = replace(facts, known_size=None if had is None else KnownSize(Size(had), NOW - HOUR, **known))
    found = {PROBE.key: facts, other.freshness.probe.key: holding(1)}
    evidence = {key: Evidence(WAREHOUSE, Mode.LIVE, NOW, each) for key, each in found.items()}
    return Situation(graphs.one_pipeline(table, other, ttl=HOUR), evidence, NOW)


def deciding(situation):
    judgement = judge(situation)
    causes = [cause.id for cause in judgement.diagnosis.causes if not cause.advisory]
    assert (judgement.verdict == "Healthy") == (not causes)
    return causes


@pytest.mark.parametrize("facts", [EMPTY, MISSING, holding(0), holding(0, 99 * HOUR)])
@pytest.mark.parametrize("table", [REQUIRED, ADVISORY, AGELESS])
def test_no_rows_is_one_cause_that_only_an_advisory_table_with_no_history_is_spared(table, facts):
    assert deciding(situation(table, facts, had=3)) == ["table_emptied"]
    assert deciding(situation(table, facts)) == ([] if table is ADVISORY else ["table_emptied"])


@pytest.mark.parametrize("table", [REQUIRED, ADVISORY, AGELESS])
def test_a_table_that_is_not_read_live_is_never_cleared(table):
    read = situation(table, holding(100))
    for evidence in (unavailable(WAREHOUSE, "Down."), read.evidence[PROBE.key].as_cached("Down.")):
        assert deciding(replace(read, evidence={**read.evidence, PROBE.key: evidence})) == ["cannot_observe"]


@pytest.mark.parametrize("table", [REQUIRED, ADVISORY, AGELESS])
def test_emptiness_can_be_allowed_for_good_or_until_the_first_rows(table):
    waiting = replace(table, size=SizeRule(empty_until_filled=True))
    assert deciding(situation(replace(table, allow_empty=True), EMPTY, had=500)) == []
    assert deciding(situation(waiting, EMPTY)) == deciding(situation(waiting, EMPTY, had=0)) == []
    assert deciding(situation(waiting, EMPTY, had=1)) == ["table_emptied"]


@pytest.mark.parametrize("table", [REQUIRED, ADVISORY, AGELESS])
@pytest.mark.parametrize(
    ("had", "has", "shrunk"),
    [
        (15_000, 1, True),
        (2_000_000, 300_000, True),
        (1000, 249, True),
        (1000, 250, False),
        (30, 3, True),
        (12, 1, True),
        (4, 1, False),
        (None, 1, False),
        (2_000_000, Size(100_000, at_least=True), False),
        (2_000_000, None, False),
    ],
)
def test_a_table_fails_below_a_quarter_of_its_size(table, had, has, shrunk):
    assert deciding(situation(table, holding(has), had)) == (["partial_load"] if shrunk else [])
    assert deciding(situation(replace(table, size=SizeRule(allow_shrink=True)), holding(has), had)) == []


@pytest.mark.parametrize("has", [None, Size(100_000, at_least=True)])
def test_a_count_that_ran_out_of_time_does_not_clear_a_table_that_had_shrunk(has):
    assert deciding(situation(REQUIRED, holding(has), 2_000_000, fell_short_at=NOW)) == ["cannot_observe"]


@pytest.mark.parametrize(
    ("daily_sizes", "has", "shrunk"),
    [
        ([40] * 5, 15, True),
        ([40] * 5, 25, False),
        ([40, 40], 15, False),
        ([6] * 9 + [7] * 9, 1, True),
        ([0, 30, 30], 3, True),
        ([10] + [30] * 60, 3, True),
        (range(1, 32), 1, False),
        ([24, 30, 37], 4, False),
        ([40, 60, 75, 45], 6, False),
        ([40, 60, 75, 150], 6, True),
        ([20, 35, 28, 28, 28, 28, 28], 5, False),
    ],
)
def test_a_small_table_is_judged_by_how_steady_it_has_been(daily_sizes, has, shrunk):
    known = None
    for day, rows in enumerate(daily_sizes, -len(daily_sizes)):
        known = size_memory.moved_to(known, Size(rows), NOW + day * 24 * HOUR + 23 * HOUR)
    seen = situation(REQUIRED, holding(has), known.size.rows, held_since=known.held_since, churn=known.churn)
    assert deciding(seen) == (["partial_load"] if shrunk else [])


def test_a_table_with_no_limit_is_never_stale_and_hides_no_stale_one():
    assert judge(situation(AGELESS, holding(5, 9999 * HOUR))).data_status == "Fresh"
    late = situation(AGELESS, holding(5))
    assert (
        judge(replace(late, now=NOW + 9 * HOUR, scope=replace(late.scope, verdict_ttl=99 * HOUR))).data_status
        == "Stale"
    )


def test_a_large_table_is_recounted_hourly_and_a_short_count_never_lowers_its_size():
    known = KnownSize(Size(8_000_000), NOW)
    facts = holding(Size(100_000, at_least=True), known_size=known)
    assert size_memory.further_counts(facts, NOW) == (2_000_000,)
    assert max(size_memory.further_counts(facts, NOW + HOUR)) > 8_000_000
    assert size_memory.to_remember(facts, NOW + HOUR, loading=False) == known.size
    assert size_memory.to_remember(holding(3_000_000, known_size=known), NOW, loading=True) is None


def after_loads(history, rows, age=HOUR, rule=VolumeRule(required_when_clear=True)):  # noqa: B008
    seen = situation(replace(REQUIRED, volume=rule), holding(10**6, age, load_rows=rows))
    series = volume(seen, seen.scope.tables[0]).series
    weeks = [NOW - age - timedelta(weeks=back) for back in range(len(history), -1, -1)]
    samples = [Sample(series, at, at, value) for at, value in zip(weeks, [*history, rows], strict=True)]
    bands = tuple(learning.learn(samples, {}, seen.scope.pipelines[0].comparison).values())
    learnt = Baseline(
        Kind.METRICS, "p", 1, NOW, NOW + HOUR, NOW, Origin.AUTOMATIC, Confidence.LOW, bands=bands
    )
    return replace(seen, baselines={"p": Baselines((learnt,))})


def test_a_collapsed_load_decides_and_a_slow_day_does_not():
    dice = random.Random(1)
    for _ in range(100):
        history = [dice.randint(149, 274) for _ in range(dice.randint(5, 40))]
        assert deciding(after_loads(history, 14)) == ["partial_load"]
        assert deciding(after_loads(history, dice.randint(65, 2000))) == []


@pytest.mark.parametrize(
    "doubtful",
    [
        after_loads([200] * 3, 14),
        after_loads([15] * 9, 1),
        after_loads([200, 200, 200, 3, 200] * 3, 3),
        after_loads([200] * 9, 14, age=timedelta(seconds=20)),
        after_loads([200] * 9, 14, rule=VolumeRule()),
    ],
    ids=["no band", "small counts", "it often dips", "still arriving", "set to advisory"],
)
def test_a_small_load_that_may_be_ordinary_blocks_nothing(doubtful):
    assert deciding(doubtful) == []
