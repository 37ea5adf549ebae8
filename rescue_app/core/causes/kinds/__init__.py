"""`CauseKind` holds everything about one kind of cause. The other modules here define the causes."""

from dataclasses import asdict, dataclass, replace
from enum import StrEnum

from rescue_app.core.actions import Action
from rescue_app.core.spec import Risk
from rescue_app.core.wording import Wording

CHANGES_NOTHING = "It changes nothing."
STARTS_A_RUN = "A {run} writes to the warehouse, and uses some of the source's quota."
CHANGES_SETTINGS = "After a change to the settings, the pipeline needs a new investigation."
FRESH_AGAIN = "The table's freshness check passes."
_TEXTS = ("title", "action", "next_check", "risk_note", "done_when")


class Issue(StrEnum):
    CONNECTOR = "Connector health"
    UPSTREAM = "Upstream source freshness"
    NOT_LANDING = "Data not landing"
    TRANSFORMATION = "Transformation"
    QUALITY = "Data quality"
    WAREHOUSE = "Warehouse access"
    NO_REQUIRED_CHECK = "No required check"
    NONE = "No active freshness breach"


@dataclass(frozen=True, kw_only=True)
class CauseKind:
    """A kind of cause. No field has a default, so that whoever adds a cause must decide each one."""

    title: str
    issue: Issue
    action: str  # what a person does about it
    next_check: str  # how to confirm the cause
    for_stakeholders: str  # a clause with no jargon, to follow "Most likely, "
    risk: Risk  # of `action`
    risk_note: str
    done_when: str  # the proof that `action` worked
    helped_by: Action | None  # the action that we can take once a person approves
    blocks_sync: bool  # while it lasts, another run would fail, do nothing or do harm
    differences: tuple[str, ...]  # path prefixes of the baseline differences that are relevant
    lies_in_connection: bool  # pipelines that share the connection share one incident for it
    follows_outage: bool  # the last nodes to recover from an outage or a repair look like this
    spoils_load_gaps: bool  # the gap between loads is a fault, so it is not learnt as normal

    def worded(self, cause: str, wording: Wording) -> "CauseKind":
        """Fills in `{job}` and `{run}`, and takes the kind of job's own advice where it has any."""
        texts = {name: getattr(self, name) for name in _TEXTS}
        texts = {
            name: text.replace("{job}", wording.job).replace("{run}", wording.run)
            for name, text in texts.items()
        }
        risk = self.risk
        if self.risk_note == STARTS_A_RUN and wording.run_risk:
            risk, texts["risk_note"] = Risk.MEDIUM, wording.run_risk
        for advice in (each for each in wording.advice if each.cause == cause):
            texts |= {name: text for name, text in asdict(advice).items() if text and name in _TEXTS}
        return replace(self, risk=risk, **texts)
