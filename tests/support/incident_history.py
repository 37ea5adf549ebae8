"""The incident rules with no store: signals in, incidents and notices out."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from rescue_app.core.incidents.ledger import Ledger
from rescue_app.core.incidents.model import IncidentRules, Route, Sighting
from rescue_app.core.incidents.signals import Findings, Group, Mark, Signal
from rescue_app.core.spec import Severity

RULES = IncidentRules(2, 2, 8, timedelta(hours=4), (Route("pager", (), Severity.WARNING),))
ALIKE = Group("", "destination d", "the same error", 3, title="Several connections are failing together")
KNOWN_OUTAGE = replace(ALIKE, enough=1, title=None)
LATE = Group("late loads", "pipeline p", "late", 2)


def fault(node, *causes, group=None, mark=Mark.FAIL, **more):
    causes = causes or ("sync_failed",)
    signal = Signal(
        node=f"job:{node}",
        target=f"job:{node}",
        owner=None,
        mark=mark,
        cause=causes[0],
        title=causes[0],
        resource=f"connection {node}",
        group=group or Group("own", "account a", node, 5),
        severity=Severity.WARNING,
        checks=frozenset({f"check:{node}"}),
        sighting=Sighting(
            "", f"It is {causes[0]}.", "Look.", None, mark is not Mark.BLIND, node=f"job:{node}"
        ),
        faults={cause: cause for cause in causes if cause != "shared_outage" and mark is Mark.FAIL},
    )
    return replace(signal, **more)


class History:
    """Keeps what the store would. Each pipeline has a node of its own name, and any other that has failed."""

    def __init__(self, rules=RULES):
        self.rules, self.now = rules, datetime(2026, 6, 1, tzinfo=UTC)
        self.tracks, self.incidents, self.events, self.notices = {}, {}, [], []
        self._nodes = {}

    @property
    def unresolved(self):
        return [each for each in self.incidents.values() if not each.resolved_at]

    @property
    def listed(self):
        return [each for each in self.incidents.values() if not each.merged_into]

    @property
    def kinds(self):
        return [notice.kind for notice in self.notices]

    def see(self, pipeline, *signals, times=1, mark=Mark.PASS, minutes=15, **more):
        for _ in range(times):
            self.now += timedelta(minutes=minutes, seconds=1)
            name, nodes = self.now.isoformat(), self._nodes.setdefault(pipeline, {pipeline})
            nodes.update(each.node.removeprefix("job:") for each in signals)
            seen = tuple(replace(s, sighting=replace(s.sighting, investigation_id=name)) for s in signals)
            marks = dict.fromkeys(nodes, mark) | {each.node.removeprefix("job:"): each.mark for each in seen}
            by_check, by_node = ({f"{kind}:{k}": v for k, v in marks.items()} for kind in ("check", "job"))
            ledger = self.ledger()
            ledger.follow(
                [Findings(pipeline, name, self.now, self.now, seen, by_check, by_node, **more)], self.now
            )
            self.keep(ledger)
        return self

    def see_together(self, pipelines, signals, roots):
        """One investigation of several pipelines. Some have a signal, and some are another's symptom."""
        self.now += timedelta(minutes=15)
        found, name = [], self.now.isoformat()
        for each in pipelines:
            node, check, signal = f"job:{each}", f"check:{each}", signals.get(each)
            mark = signal.mark if signal else Mark.FAIL if each in roots else Mark.PASS
            seen = (
                (replace(signal, sighting=replace(signal.sighting, investigation_id=name)),) if signal else ()
            )
            findings = Findings(each, name, self.now, self.now, seen, {check: mark}, {node: mark})
            if each in roots:
                findings = replace(
                    findings, blamed={node: f"job:{roots[each]}"}, symptoms={node: {"late": check}}
                )
            found.append(findings)
        ledger = self.ledger()
        ledger.follow(found, self.now)
        self.keep(ledger)

    def sweep(self, failing, others=(), times=1):
        """`failing` has each pipeline's signal."""
        for _ in range(times):
            self.now += timedelta(minutes=15)
            for name in (*failing, *others):
                self.see(name, *filter(None, [failing.get(name)]), minutes=0)
        return self

    def ledger(self):
        return Ledger(self.tracks, self.incidents.values(), (), self.rules)

    def keep(self, ledger):
        self.tracks = ledger.tracks
        for change in ledger.changes.values():
            self.apply(change)

    def apply(self, change):
        self.incidents[change.incident.id] = change.incident
        self.events += [event.what for event in change.events]
        self.notices += change.notices
        return self
