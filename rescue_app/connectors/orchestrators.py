"""What the connectors for Airflow, Dagster and dbt Cloud share.

A job's state follows from its newest runs.
"""

from collections.abc import Sequence
from dataclasses import replace

from rescue_app.core.facts import runs
from rescue_app.core.facts.jobs import Activity, JobFacts
from rescue_app.core.facts.runs import Run
from rescue_app.core.job_rules import StateRule, Word
from rescue_app.core.spec import Severity
from rescue_app.core.wording import Advice

_LONGEST_URL = 2000  # a link holds the id of a run, which anyone who starts one can choose

RUN_STATE = StateRule(
    "run_state",
    "Run state",
    "idle, queued or running",
    (
        Word("idle", "good", "There is no unfinished run."),
        Word("running", "good", "A run is in progress."),
        Word("queued", "good", "A run is queued, and has not begun."),
    ),
    role="activity",
    severity=Severity.WARNING,
)

RUN_ACTION = "Retry the failed part, or start the missed run"
RUN_RISK = (
    "A retry repeats only what failed and what follows it, with that run's own date and configuration. "
    "A missed run does every step, including any that publishes, sends or appends. "
    "Neither makes up for earlier periods."
)
ADVICE = (
    Advice(
        "sync_failed",
        action="Read the log of the step that failed, and fix it. Then run it again.",
        next_check="Open the run, and read the log of the step that failed.",
        risk_note="Running it again repeats whatever it publishes, sends or appends.",
    ),
    Advice(
        "hung_sync",
        action="See whether it waits for a pool, a worker, a lock or its input. Do not start another run.",
        next_check="Open the run, and see whether it still makes progress.",
        risk_note="Ending a run part of the way through can leave its tables half written.",
    ),
    Advice(
        "never_triggered",
        action="Find out why its schedule started no run, and fix that. Then run it once.",
        next_check="Look at its schedule, and for the missing run in the scheduler's log.",
    ),
)


def with_runs(facts: JobFacts, recent: Sequence[Run]) -> JobFacts:
    """Fill in the facts that follow from `recent`, which is newest first and reaches back to the last
    success.
    """
    later = runs.since_last_load(recent)
    succeeded_at, failed_at = runs.last_ends(recent)
    doing: tuple[Activity, ...] = ("unknown", "running", "queued")
    activity: Activity = next((each for each in doing if any(run.outcome == each for run in later)), "idle")
    return replace(
        facts,
        links=tuple(link for link in facts.links if len(link.url) <= _LONGEST_URL),
        reported={**facts.reported, RUN_STATE.id: activity},
        activity=activity,
        succeeded_at=succeeded_at,
        failed_at=failed_at,
        reports_failures=True,
        runs=tuple(recent[: runs.KEPT_RUNS]),
    )


def noting_aside(facts: JobFacts, which: str) -> JobFacts:
    """Explain why a success that the vendor shows as the newest is not the job's last success."""
    if facts.activity != "idle":
        return facts
    return replace(facts, details={**facts.details, RUN_STATE.id: f"{which} does not count"})


def last_line(text: str) -> str:
    """Return the last line of a stack trace, which is the error itself."""
    return next((line.strip() for line in reversed(text.splitlines()) if line.strip()), "")
