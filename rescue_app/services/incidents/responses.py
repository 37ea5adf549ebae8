"""What people do with incidents."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from rescue_app.config import Settings
from rescue_app.core.incidents import responses
from rescue_app.core.incidents.model import Change, Incident
from rescue_app.core.refusal import Refused
from rescue_app.runtime.clock import Clock
from rescue_app.services import targets
from rescue_app.services.watch.watcher import Watcher
from rescue_app.store import Store


@dataclass(frozen=True)
class Incidents:
    """Each method raises Refused or StoreError."""

    settings: Settings
    store: Store
    watcher: Watcher
    clock: Clock

    def subjects(self) -> list[str]:
        """What the page offers to report as looking wrong."""
        graph = self.settings.graph
        return sorted(map(responses.subject_of, (*graph.pipelines, *(each.id for each in graph.dashboards))))

    def report(self, subject: str, who: str, why: str) -> Incident:
        """Open an incident. `subject` is a target id, or the same with a space in place of its colon."""
        graph, rules = self.settings.graph, self.settings.incidents
        spelt = next((name for name in graph.targets if responses.subject_of(name) == subject), subject)
        try:
            target = targets.find_target(graph, spelt)
        except targets.UnknownTarget as error:
            raise Refused(str(error)) from None
        incident = self.store.incidents.report(
            responses.reported(graph, target, who, why, rules, self.clock()), rules
        )
        self.watcher.nudge(incident.pipelines)
        return incident

    def respond(
        self, incident: Incident, response: str, who: str, why: str, snooze: timedelta, *, may_be_retry: bool
    ) -> Incident:
        """With `may_be_retry`, words that this person has only just sent are not saved again."""
        now = self.clock()
        ways: dict[str, Callable[[Incident], Change]] = {
            "acknowledge": lambda found: responses.acknowledged(found, who, why, now),
            "snooze": lambda found: responses.snoozed(found, who, why, now + snooze, now),
            "note": lambda found: responses.noted(found, who, why, now),
            "resolve": lambda found: responses.resolved_by_hand(found, self.settings.graph, who, why, now),
        }
        return (
            self.store.incidents.respond(incident.id, ways[response], may_be_retry=may_be_retry) or incident
        )
