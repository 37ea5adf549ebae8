"""A model against its inputs. Times are in hours before now, and max_lag is three hours."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from rescue_app.core.checks.builds import seen_inputs
from rescue_app.core.checks.lag import judged_lag
from rescue_app.core.evidence import CLOCK_SKEW
from rescue_app.core.facts.tables import TimeValue
from rescue_app.core.follow_ups import follow_ups
from rescue_app.core.judgement import judge
from rescue_app.core.recovery.brief_writing import write_brief
from rescue_app.core.situation import Situation
from tests.support.graphs import graph_of, live, rows

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)
RAW = {"loaded_at": "synced", "max_age": "30d"}
CURRENT, WAITING = ("PASS", "up to date"), ("PASS", "a load is waiting")
UNSURE, UNTIMED = ("UNKNOWN", "may be behind"), ("UNKNOWN", "build time not known")


def ago(hours):
    return NOW - timedelta(hours=hours)


def built(hours):
    return rows(ago(hours), column="built_at")


def carrying(hours, **facts):
    return rows(ago(hours), column="synced", **facts)


def catalogue(created, changed=None):
    return {"built_at": ago(created), "unchanged_since": changed and ago(changed)}


def behind(hours):
    return "FAIL", f"{hours} hours behind"


def scope_of(folder, *, through=False, raw=RAW, **rules):
    mart = {"name": "mart", "after": ["stage" if through else "orders", "payments"], "max_lag": "3h"}
    tables = [{"name": "orders"} | raw, {"name": "payments"} | raw, {"name": "stage", "after": ["orders"]}]
    mart = {key: value for key, value in (mart | rules).items() if value}
    return graph_of(folder, {"p": {"tables": [*tables, mart]}}).scope("table:mart")


def investigated(scope, now=NOW, **tables):
    """A table is given by its facts, or by the loads whose rows it still has."""
    loads = {name: [ago(h) for h in each] for name, each in tables.items() if isinstance(each, list)}
    facts = tables | {name: rows(max(times)) for name, times in loads.items()}
    evidence = {table.probe.key: live(facts[table.name], now) for table in scope.tables}
    for read in list(follow_ups(Situation(scope, evidence, now))):
        older = [at for at in loads.get(read.probe.table, ()) if at <= read.probe.until + CLOCK_SKEW]
        evidence[read.key] = live(rows(max(older, default=None)), now)
    return Situation(scope, evidence, now)


def lag(situation):
    check = judged_lag(situation, situation.scope.tables[-1])
    return check and (check.status, check.observed)


@pytest.mark.parametrize(
    ("mart", "orders", "payments", "expected"),
    [
        pytest.param(built(1), [2], [5], CURRENT, id="built after every load"),
        pytest.param(built(200), [201], [300], CURRENT, id="quiet inputs"),
        pytest.param(built(2), [1], [5], WAITING, id="a load since a recent build"),
        pytest.param(built(23), [24, 1], [30], WAITING, id="a daily load, just in"),
        pytest.param(built(5), [4], [9], behind(4), id="missed the only load"),
        pytest.param(built(5), [6, 4, 1], [9], behind(4), id="missed a load behind a newer one"),
        pytest.param(built(9), [4], [6], behind(6), id="the longest wait is named"),
        pytest.param(built(23), [1], [30], UNSURE, id="an input that each load rewrites"),
        pytest.param(carrying(1), [1], [5], CURRENT, id="carries the newest load"),
        pytest.param(carrying(9), [9, 5], [9, 4], behind(5), id="carries an old load of both"),
        pytest.param(carrying(9), [9, 5], [20], behind(5), id="its time cannot be the quiet input's"),
        pytest.param(carrying(9), [9], [5], UNSURE, id="its time may be the quiet input's"),
        pytest.param(carrying(9, **catalogue(4)), [9], [5], CURRENT, id="the catalogue clears that"),
        pytest.param(carrying(9, **catalogue(8, 8)), [9], [5], behind(5), id="or confirms it"),
        pytest.param(carrying(9, **catalogue(1, 1)), [9, 5], [20], behind(5), id="rebuilt without a load"),
        pytest.param(rows(**catalogue(1)), [2], [5], CURRENT, id="replaced after every load"),
        pytest.param(rows(**catalogue(23)), [24, 1], [30], WAITING, id="replaced daily"),
        pytest.param(rows(**catalogue(9, 8)), [5], [20], behind(5), id="untouched since a load"),
        pytest.param(rows(**catalogue(9, 1)), [5], [20], UNSURE, id="perhaps only relabelled"),
        pytest.param(rows(**catalogue(9)), [5], [20], UNSURE, id="later writes do not show"),
        pytest.param(rows(), [2], [5], UNTIMED, id="no time at all"),
        pytest.param(rows(is_view=True), [9], [9], None, id="a view"),
    ],
)
def test_a_model_against_two_inputs(tmp_path, mart, orders, payments, expected):
    situation = investigated(scope_of(tmp_path), mart=mart, orders=orders, payments=payments)
    assert lag(situation) == expected
    assert (judge(situation).verdict == "Healthy") == (expected in (CURRENT, WAITING, None))


@pytest.mark.parametrize(
    ("mart", "stage", "expected"),
    [
        pytest.param(built(9), rows(is_view=True), behind(8), id="through a view"),
        pytest.param(built(9), rows(), behind(8), id="through a model with no time"),
        pytest.param(built(7), built(6), behind(6), id="the model between was rebuilt"),
        pytest.param(built(7), carrying(8, **catalogue(6)), behind(6), id="and only the catalogue says so"),
        pytest.param(carrying(8), built(7), CURRENT, id="carries a load past a later build"),
        pytest.param(carrying(8), carrying(8, **catalogue(7)), CURRENT, id="carried twice"),
        pytest.param(carrying(12), built(7), behind(8), id="carries an older load"),
    ],
)
def test_a_model_built_on_a_model(tmp_path, mart, stage, expected):
    scope = scope_of(tmp_path, through=True)
    assert lag(investigated(scope, mart=mart, stage=stage, orders=[12, 8], payments=[20])) == expected


def test_a_build_time_copied_from_an_input_is_not_the_models_own(tmp_path):
    scope = scope_of(tmp_path, through=True)
    assert lag(investigated(scope, mart=built(7), stage=built(7), orders=[8], payments=[5])) == UNSURE


@pytest.mark.parametrize(
    ("whole_day", "mart", "load", "status"),
    [
        (True, 12, 12, "PASS"),
        (True, 36, 12, "UNKNOWN"),
        (True, 156, 60, "FAIL"),
        (False, 5, 6, "PASS"),
        (False, 6, 5, "UNKNOWN"),
        (False, 90, 40, "FAIL"),
    ],
)
def test_dates_and_times_with_no_zone_decide_only_if_every_reading_agrees(
    tmp_path, whole_day, mart, load, status
):
    mart, load = (rows(TimeValue(ago(each).replace(tzinfo=None), whole_day)) for each in (mart, load))
    scope = scope_of(tmp_path, loaded_at="made")
    assert lag(investigated(scope, mart=mart, orders=load, payments=load))[0] == status


@pytest.mark.parametrize(
    ("rules", "mart", "verdict", "gaps"),
    [
        ({"max_lag": "none"}, rows(), "Healthy", ["age"]),
        ({"max_lag": None}, built(40), "Healthy", []),
        ({"max_lag": "19h"}, built(40), "Needs review", []),
        ({}, rows(), "Needs review", ["lag"]),
        ({"raw": {"max_age": "none"}}, rows(), "Healthy", ["lag"]),
    ],
)
def test_limits_and_gaps(tmp_path, rules, mart, verdict, gaps):
    loads = rows() if "raw" in rules else [41, 20]
    found = judge(investigated(scope_of(tmp_path, **rules), mart=mart, orders=loads, payments=loads))
    assert found.verdict == verdict
    assert [gap.what for gap in found.coverage.gaps if gap.node == "table:mart"] == gaps


def test_a_green_ends_when_the_first_missed_load_could_be_overdue(tmp_path):
    scope, tables = scope_of(tmp_path), {"mart": built(2.9), "orders": [2.8, 0.1], "payments": [9]}
    ends = judge(investigated(scope, **tables)).valid_until
    assert NOW < ends <= ago(-0.2)
    assert lag(investigated(scope, ago(-0.25), **tables))[0] == "FAIL"


def test_the_first_missed_load_of_a_rewritten_input_is_remembered(tmp_path):
    scope, seen, found = scope_of(tmp_path), {}, []
    model = scope.tables[-1]
    for now, load in [(4.2, 24), (3.9, 4), (2, 2.5), (0, 0.5)]:
        situation = investigated(scope, ago(now), mart=built(23), orders=[load], payments=[30])
        seen = seen_inputs(situation, model, seen)
        mart = replace(built(23), seen_inputs=seen)
        found.append(lag(investigated(scope, ago(now), mart=mart, orders=[load], payments=[30])))
    assert found == [CURRENT, WAITING, WAITING, behind(4)]


@pytest.mark.parametrize(
    ("hours", "orders", "expected"),
    [
        pytest.param(9, [10, 5, 1], behind(5), id="put back to before a load"),
        pytest.param(9, [1], UNSURE, id="put back, over an input that each load rewrites"),
        pytest.param(2, [10, 5, 1], WAITING, id="put back by less than its limit"),
    ],
)
def test_a_model_that_is_put_back_gets_no_credit_for_a_later_build(tmp_path, hours, orders, expected):
    scope, inputs = scope_of(tmp_path), {"orders": orders, "payments": [30]}
    seen = seen_inputs(investigated(scope, ago(0.2), mart=built(0.5), **inputs), scope.tables[-1], {})
    seen = seen_inputs(investigated(scope, mart=built(hours), **inputs), scope.tables[-1], seen)
    assert lag(investigated(scope, mart=replace(built(hours), seen_inputs=seen), **inputs)) == expected


def test_an_input_that_was_not_read_live_clears_nothing(tmp_path):
    situation = investigated(scope_of(tmp_path), mart=built(1), orders=[2], payments=[5])
    key = situation.scope.tables[0].probe.key
    evidence = {**situation.evidence, key: situation.evidence[key].as_cached("It is down.")}
    assert lag(replace(situation, evidence=evidence))[0] == "UNKNOWN"


@pytest.mark.parametrize(
    ("mart", "first", "rest"),
    [
        (built(9), "mart0 is not up to date: 5 hours behind", "We cannot vouch for 2 other tables either."),
        (rows(), "We cannot confirm that mart0 is right", "We cannot vouch for 2 other tables either."),
        (built(1), "9 tables passed", "9 tables passed every required check."),
    ],
)
def test_a_brief_gives_a_models_lag_and_counts_only_what_passed(tmp_path, mart, first, rest):
    marts = {f"mart{number}": mart for number in range(8)}
    tables = [{"name": name, "after": ["orders"], "max_lag": "3h"} for name in marts]
    scope = graph_of(tmp_path, {"p": {"tables": [{"name": "orders"} | RAW, *tables]}}).scope("p")
    brief = write_brief(investigated(scope, orders=[5], **marts), (), (), ())
    known = dict(brief.sections)["What we know"]
    assert any(line.startswith(first) for line in known)
    assert known[-1] == rest
