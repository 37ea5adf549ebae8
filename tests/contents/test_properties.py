"""The pure core, on random histories."""

from datetime import UTC, datetime, timedelta

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from rescue_app.core.content import learning, loads, rules, wording
from rescue_app.core.content.row_counts import Counts
from rescue_app.core.facts.contents import (
    Clock,
    ColumnProfile,
    ContentMemory,
    ContentReading,
    Grain,
    Key,
    KeyBasis,
    Plan,
    Profile,
    RowsSql,
)
from rescue_app.core.spec import ContentRule

START = datetime(2026, 1, 5, tzinfo=UTC)
PLAN = Plan(Clock(), (Key(("id",), KeyBasis.OWN_ID),), ("store",), {"total": 0.1})
quick = settings(max_examples=80, phases=[Phase.generate], derandomize=True, deadline=None, database=None)


@st.composite
def histories(draw):
    """Mostly alike, so that there are invariants to break."""
    at, gap, found = START, draw(st.sampled_from([1, 5, 24])), []

    def mostly(usual, *others):
        return draw(st.sampled_from([usual] * 12 + list(others)))

    for _ in range(draw(st.integers(1, 30))):
        at += timedelta(hours=mostly(gap, 1, 100))
        rows = mostly(100, 1, 12, 5000)
        filled = mostly(rows, 0, rows // 2)
        total = ColumnProfile(
            rows - filled, mostly(None, 0) if filled else None, filled, filled * mostly(3, -9, 9)
        )
        stores = {
            name: count for name, count in (("a", rows - rows // 2), ("b", mostly(rows // 2, 0))) if count
        }
        found.append(
            Profile(
                rows, {"total": total}, {"id": mostly(0, rows // 2)}, {"store": stores}, at, at, ("1", "2")
            )
        )
    return found


def judged(memory, hours):
    reading = ContentReading(
        PLAN, RowsSql("t", '"', "at"), START, hours[-1].last, tuple(hours), Profile(0, {})
    )
    return loads.set_beside(reading, memory, ContentRule(), loads.Progress())


def breaks(memory):
    return {(each.what, each.grain, each.load.start) for each in rules.faults(memory.facts)}


@quick
@given(histories())
def test_reading_the_same_rows_again_clears_nothing_and_accepting_clears_what_was_found(hours):
    memory = ContentMemory()
    for count in range(1, len(hours) + 1):
        now = hours[count - 1].last
        memory = learning.after_judging(judged(memory, hours[:count]), now)
        assert breaks(judged(memory, hours[:count])) >= breaks(memory)
        for fault in rules.faults(memory.facts):
            assert wording.described("t", memory.facts, [fault])[1].sql.startswith("SELECT")
    assert breaks(judged(learning.accepted(memory, now), hours)).isdisjoint(breaks(memory))


@quick
@given(st.lists(st.integers(1, 16), min_size=14, max_size=40))
def test_no_load_is_expected_to_be_larger_than_any_so_far(sizes):
    counts = [(START + timedelta(days=day), rows) for day, rows in enumerate(sizes)]
    for ahead in range(7):
        usual = Counts(counts, Grain.DAY, 0).usual_at(START + timedelta(days=len(sizes) + ahead))
        assert usual.expected <= max(sizes)
