"""How nodes open, join, leave and resolve incidents, and what is announced."""

import random
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest

from rescue_app.core.incidents import changes, responses
from rescue_app.core.incidents.model import IncidentState
from rescue_app.core.incidents.signals import Mark, RulesUsed, Signal
from rescue_app.core.spec import Severity
from tests.support.incident_history import ALIKE, KNOWN_OUTAGE, LATE, RULES, History, fault

OWN = fault("orders")


def outage(*names, group=ALIKE):
    cause = ("shared_outage", "sync_failed") if group is KNOWN_OUTAGE else ()
    return {name: fault(name, *cause, group=group) for name in names}


def quieten(history, how):
    (incident,) = history.unresolved
    until = [history.now + timedelta(days=30)] * (how == "snoozed")
    return history.apply(getattr(responses, how)(incident, "Ada", "", *until, history.now))


def play(history, letters):
    for letter in letters:
        history.see("orders", *[OWN] * (letter == "F"))
    return history


def test_an_incident_opens_once_and_dates_from_the_first_failure():
    history = History().see("orders", OWN)
    first = history.now
    [incident] = history.see("orders", OWN, times=3).unresolved
    assert (incident.began_at, incident.updated_at, history.kinds) == (first, history.now, ["opened"])


@pytest.mark.parametrize(
    ("mark", "proof"),
    [
        (Mark.FAIL, "Its checks passed on live evidence 2 times in a row."),
        (Mark.UNCLEAR, "Its checks gave a clear result 2 times in a row."),
        (Mark.BLIND, "Live evidence was available 2 times in a row."),
    ],
)
def test_enough_passes_resolve_it_and_it_keeps_its_reason(mark, proof):
    history = History().see("orders", replace(OWN, mark=mark), times=2)
    assert history.see("orders").unresolved
    [incident] = history.see("orders").listed
    assert (incident.resolved_at, incident.ending, incident.summary) == (
        history.now,
        proof,
        "It is sync_failed.",
    )


@pytest.mark.parametrize("recalled", [False, True])
def test_one_shared_reading_counts_once_unless_it_is_recalled_in_place_of_a_costly_one(recalled):
    history = History()
    same = replace(OWN, sighting=replace(OWN.sighting, evidence_at=history.now, recalled=recalled))
    assert bool(history.see("orders", same, times=3).incidents) is recalled


def test_losing_sight_of_a_failure_does_not_resolve_it():
    assert History().see("orders", OWN, times=2).see("orders", mark=Mark.BLIND, times=5).unresolved


def test_removing_a_pipeline_claims_no_recovery():
    history = History().see("orders", OWN, times=2)
    ledger = history.ledger()
    ledger.remove(list(history.tracks), history.now)
    history.keep(ledger)
    assert history.listed[0].ending == "orders was removed from the settings. Nothing was verified."


def test_each_broken_node_has_its_own_incident_and_owner_and_ends_alone():
    a, b = fault("a", owner="sales"), fault("b", owner="finance")
    history = History().see("dbt", a, b, times=2)
    assert [each.owners for each in history.unresolved] == [("sales",), ("finance",)]
    assert [each.resource for each in history.see("dbt", b, times=2).unresolved] == ["connection b"]


@pytest.mark.parametrize("how", ["acknowledged", "snoozed"])
@pytest.mark.parametrize(
    ("after", "notice"),
    [
        ([fault("a", group=LATE), fault("b", "table_emptied")], "opened"),
        ([fault("a", group=LATE), fault("b", group=LATE)], "update"),
        ([fault("a", "sync_failed", "connection_broken", group=LATE)], "update"),
        ([fault("a", group=LATE, severity=Severity.CRITICAL)], "update"),
    ],
    ids=["another node", "another node alike", "another cause", "a worse severity"],
)
def test_a_response_covers_only_what_the_person_saw(how, after, notice):
    history = quieten(History().see("p", fault("a", group=LATE), times=2), how)
    assert history.see("p", fault("a", group=LATE), times=3).kinds == ["opened"]
    assert history.see("p", *after, times=5).kinds == ["opened", notice]
    assert not history.unresolved[-1].is_quiet


def test_a_node_that_was_well_for_long_and_fails_again_ends_the_acknowledgement():
    a, b = fault("a", group=LATE), fault("b", group=LATE)
    history = quieten(History().see("p", a, b, times=2), "acknowledged").see("p", a, times=RULES.steady_after)
    assert history.see("p", a, b, times=3).kinds == ["opened", "update"]


@pytest.mark.parametrize("acknowledged", [False, True])
def test_the_particulars_of_an_outages_nodes_are_news_only_to_someone_who_has_responded(acknowledged):
    def failing(*alerts):
        signals = outage("a", "b", "c")
        return {k: replace(v, particulars={k + each: each for each in alerts}) for k, v in signals.items()}

    history = History().sweep(failing("first"), times=3)
    told = history.kinds
    if acknowledged:
        quieten(history, "acknowledged")
    assert history.sweep(failing("first"), times=3).kinds == told
    assert history.sweep(failing("first", "second"), times=3).kinds == told + ["update"] * acknowledged


def test_a_cause_that_is_seen_once_is_no_news_and_one_that_returns_is_told_once():
    both = fault("orders", "sync_failed", "paused")
    history = History().see("orders", OWN, times=2).see("orders", both).see("orders", OWN)
    assert history.kinds == ["opened"]
    for _ in range(3):
        history.see("orders", both, times=2).see("orders", OWN, times=2)
    assert history.kinds == ["opened", "update"]


@pytest.mark.parametrize("step", [3, 4, 7, 20])
@pytest.mark.parametrize("sweeps", [1, 2, 3])
def test_twenty_that_fail_and_recover_in_stages_are_one_incident_and_at_most_four_notices(step, sweeps):
    names, history = [f"c{number}" for number in range(20)], History()
    counts = [*range(step, 20, step), 20, 20, *range(20 - step, 0, -step), 0, 0]
    for count in counts:
        failing = outage(*names[:count], group=KNOWN_OUTAGE if count > 10 else ALIKE)
        history.sweep(failing, names[count:], times=sweeps)
    assert [(each.cause, len(each.nodes)) for each in history.listed] == [("shared_outage", 20)]
    assert history.kinds[-1] == "resolved"
    assert len(history.notices) <= 4


def test_incidents_that_turn_out_to_be_one_outage_are_merged_into_the_first():
    history = History().sweep(outage("a"), times=2).sweep(outage("a", "b"), times=2)
    first, second = history.unresolved
    history.sweep(outage("a", "b", "c"), times=2)
    assert [(each.id, each.resource, len(each.nodes)) for each in history.listed] == [
        (first.id, "destination d", 3)
    ]
    assert history.incidents[second.id].merged_into == first.id
    assert Counter(history.kinds) == {"opened": 2, "update": 1, "merged": 1}


def test_faults_that_are_alike_but_began_days_apart_are_no_outage():
    history, failing = History(), {}
    for name in "abc":
        history.now += timedelta(days=1)
        history.sweep(failing := failing | outage(name), times=2)
    assert len(history.unresolved) == 3


def test_a_small_spread_is_told_by_an_early_reminder():
    history = History().sweep(outage(*"abc"), times=2).sweep(outage(*"abcd"), times=2)
    assert history.kinds == ["opened"]
    assert changes.reminded(history.unresolved[0], RULES, history.now + timedelta(hours=1)).notices


def test_a_node_that_fails_in_another_way_after_an_outage_gets_its_own_incident():
    history = quieten(History().sweep(outage(*"abc"), times=2), "acknowledged")
    assert history.sweep({"a": fault("a", "paused")}, "bc").kinds == ["opened"]
    (own,) = history.sweep({"a": fault("a", "paused")}, "bc").unresolved
    assert (own.resource, own.state) == ("connection a", IncidentState.OPEN)


def test_the_last_of_an_outage_stays_in_it_and_is_announced_once_when_it_is_left_behind():
    history = quieten(History().sweep(outage(*"abc"), times=2), "acknowledged")
    assert history.sweep(outage("a"), "bc", times=4).kinds == ["opened"]
    assert history.sweep(outage("a"), "bc").unresolved[0].news.endswith("Still failing: a.")
    quieten(history, "acknowledged").sweep(outage("a"), "bc", times=20)
    assert (len(history.listed), history.kinds) == (1, ["opened", "update"])


def test_a_node_that_turns_out_to_be_a_symptom_is_merged_into_its_root():
    history = History().see("p", fault("mart"), times=2)
    history.see("p", fault("raw"), times=2, mark=Mark.FAIL, blamed={"job:mart": "job:raw"})
    mart, raw = history.incidents.values()
    assert (history.listed, mart.merged_into, raw.began_at) == ([raw], raw.id, mart.began_at)


@pytest.mark.parametrize("pattern", ["FP", "FFPP", "FFP", "FPP", "FFFPPP", "FFFFPPPP", "FFFFFFPP"])
def test_flapping_is_one_incident_that_says_so_and_ends_when_it_is_steady(pattern):
    history = play(History(), pattern * 12)
    assert [each.flapping for each in history.listed] == [True]
    assert len(history.notices) <= 5
    assert not play(history, "P" * 8).unresolved
    assert not history.tracks


@pytest.mark.parametrize("letters", ["FPFP", "FPPPPFPPPPFPPPPFPPPPF", ("F" + "P" * 8) * 10])
def test_scattered_blips_open_nothing(letters):
    assert not play(History(), letters).incidents


def test_a_fault_that_returns_after_a_steady_spell_is_a_new_incident():
    history = play(History(), ("FF" + "P" * 8) * 3)
    assert [each.flapping for each in history.listed] == [False] * 3


@pytest.mark.parametrize(("again", "resolves"), [(OWN, False), (fault("orders", "paused"), True)])
def test_only_the_same_fault_coming_back_needs_more_passes(again, resolves):
    history = play(play(History(), "FFPP").see("orders", again, times=2), "PP")
    assert (not history.unresolved) is resolves
    assert not play(history, "PP").unresolved


def test_flapping_can_be_switched_off():
    assert len(play(History(replace(RULES, steady_after=2)), "FFPP" * 4).listed) == 4


def test_a_cause_that_needs_no_repair_opens_nothing_until_its_time_is_up():
    waiting = fault("orders", "rate_limited", faults={}, patience=timedelta(hours=2))
    history = History().see("orders", waiting, times=8)
    assert not history.incidents
    assert history.see("orders", waiting, times=2).kinds == ["opened"]


def test_an_incident_that_turns_out_to_need_no_repair_sends_no_reminder():
    quiet = fault("orders", "quiet_source", faults={}, patience=timedelta(days=99))
    history = History().see("orders", OWN, times=2).see("orders", quiet, times=20)
    assert history.kinds == ["opened"]
    assert not changes.reminded(history.unresolved[0], RULES, history.now).notices


def test_passes_count_under_rules_loaded_since_the_fault_and_not_under_older_ones():
    history = History()
    old, new = (RulesUsed(version, history.now, timedelta(minutes=30)) for version in ("old", "new"))
    for _ in range(4):
        history.see("orders", OWN, rules=new).see("orders", times=2, rules=old)
    assert history.kinds == ["opened"]
    history.see("orders", times=2, rules=replace(old, loaded_at=history.now))
    assert history.kinds == ["opened", "resolved"]


def test_older_rules_count_once_the_newer_have_long_been_silent():
    history = History()
    old, new = (RulesUsed(version, history.now, timedelta(minutes=30)) for version in ("old", "new"))
    assert not history.see("orders", OWN, times=2, rules=new).see("orders", times=6, rules=old).unresolved


def test_a_note_sent_with_a_second_acknowledgement_is_kept():
    history = quieten(History().see("orders", OWN, times=2), "acknowledged")
    change = responses.acknowledged(history.unresolved[0], "Ada", "It is the VPN", history.now)
    assert [(each.who, each.detail) for each in change.events] == [("Ada", "It is the VPN")]
    assert change.incident.acknowledged_by == "Ada"


def any_signal(chance, name):
    return chance.choice(
        [
            None,
            None,
            fault(name, "paused"),
            fault(name, "quiet_source", faults={}, patience=timedelta(days=99)),
            fault(name, group=ALIKE),
            fault(name, "connection_broken", group=ALIKE, severity=Severity.CRITICAL),
            fault(name, "shared_outage", "sync_failed", group=KNOWN_OUTAGE),
            fault(name, "upstream_stopped", group=LATE),
            fault(name, "cannot_observe", mark=Mark.BLIND, group=replace(KNOWN_OUTAGE, likeness="down")),
        ]
    )


@pytest.mark.parametrize("seed", range(40))
def test_whatever_happens_no_lasting_fault_is_unannounced_and_every_alert_is_closed(seed):
    chance, names = random.Random(seed), "abcde"
    history = History(replace(RULES, open_after=chance.randint(1, 3), resolve_after=chance.randint(1, 3)))
    world, lasted, covered = dict.fromkeys(names), Counter(), {}
    for _ in range(300):
        name = chance.choice(names)
        if chance.random() < 0.25:
            world[name], lasted[name] = any_signal(chance, name), 0
        signal = world[name]
        history.see(name, *filter(None, [signal]), minutes=chance.choice([0, 3]))
        lasted[name] += 1

        assert {each.id for each in history.unresolved} == {
            t.incident_id for t in history.tracks.values()
        } - {None}
        assert len({each.key for each in history.unresolved}) == len(history.unresolved)
        covered = {
            key: seen for key, seen in covered.items() if history.incidents[key].state == "acknowledged"
        }
        for key, seen in covered.items():
            now = history.incidents[key]
            assert (now.nodes, now.announced, now.severity) == (seen.nodes, seen.announced, seen.severity)
        if signal and not signal.patience and lasted[name] >= 3 * history.rules.open_after:
            incident = history.incidents[history.tracks[name, signal.area].incident_id]
            assert signal.node in incident.nodes
            assert incident.channels
            assert set(signal.faults) <= set(incident.announced)
        if history.unresolved and chance.random() < 0.2:
            incident = chance.choice(history.unresolved)
            history.apply(responses.acknowledged(incident, "Ada", "", history.now))
            covered.setdefault(incident.id, incident)

    history.sweep({}, names, times=8)
    assert not history.tracks
    for key in history.incidents:
        told = [notice.kind for notice in history.notices if notice.incident_id == key]
        assert (told[0], set(told[1:-1]) - {"update"}) == ("opened", set())
        assert told[-1] in ("resolved", "merged")
    assert len({notice.id for notice in history.notices}) == len(history.notices)


@pytest.mark.parametrize("seed", range(20))
def test_whatever_is_blamed_on_what_every_lasting_fault_has_an_incident_and_every_incident_ends(seed):
    chance, names = random.Random(seed), "abcdef"
    history = History(replace(RULES, open_after=chance.randint(1, 3), resolve_after=chance.randint(1, 3)))
    service = replace(ALIKE, resource="service s")

    def any_state(name):
        """A signal, the name of an earlier node to blame, or None."""
        earlier, near = (
            names[: names.index(name)],
            replace(ALIKE, resource=f"destination {chance.choice('de')}"),
        )
        failing = fault(name, group=near, wider=(service,), errors=(chance.choice("xxy"),))
        late = fault(name, "transform_late", group=LATE, waits_for=tuple(f"job:{each}" for each in earlier))
        return chance.choice([None, failing, failing, late, any_signal(chance, name), *earlier[-2:]])

    world, lasted = dict.fromkeys(names), Counter()
    for _ in range(200):
        if chance.random() < 0.3:
            name = chance.choice(names)
            world[name], lasted[name] = any_state(name), 0
        seen = chance.sample(names, chance.randint(1, 3))
        signals = {name: world[name] for name in seen if isinstance(world[name], Signal)}
        roots = {name: world[name] for name in seen if isinstance(world[name], str)}
        history.see_together(seen, signals, roots)
        lasted.update(seen)

        held = {track.incident_id for track in history.tracks.values()} - {None}
        assert {each.id for each in history.unresolved} == held
        assert len({each.key for each in history.unresolved}) == len(history.unresolved)
        for name, signal in signals.items():
            if not signal.patience and lasted[name] >= 3 * history.rules.open_after:
                track = history.tracks[name, signal.area]
                incident = history.incidents[track.incident_id]
                assert signal.node in (incident.waiting if track.follows else incident.failing)
                assert incident.channels
                assert signal.waits_for or not track.follows

    history.sweep({}, names, times=8)
    assert (history.tracks, history.unresolved) == ({}, [])
