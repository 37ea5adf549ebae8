"""The rules and wording for a Dagster job."""

from rescue_app.connectors.orchestrators import ADVICE, RUN_ACTION, RUN_RISK, RUN_STATE
from rescue_app.connectors.periods import OTHER_RUNS
from rescue_app.core.job_rules import AlertRule, JobRule, StateRule, Word
from rescue_app.core.spec import Severity
from rescue_app.core.wording import Advice, Wording

_RUN_THE_CHECKS = "Run the asset's checks in Dagster."
_OF_ASSETS = (
    Advice("transform_late", title="An asset was not rebuilt in time"),
    Advice(
        "test_failed",
        title="An asset check failed",
        next_check="Open the check in Dagster, and look at what it found.",
        done_when="The check runs again and passes.",
    ),
    Advice(
        "not_checked",
        title="An asset has no result from its check",
        action=_RUN_THE_CHECKS,
        next_check=_RUN_THE_CHECKS,
    ),
)
WORDING = Wording("job", "run", "step", (*ADVICE, *_OF_ASSETS), RUN_RISK, RUN_ACTION)

CHECKS: tuple[JobRule, ...] = (
    StateRule(
        "scheduler",
        "Daemons",
        "a recent heartbeat",
        (
            Word("alive", "good", "Each daemon that the job relies on has a recent heartbeat."),
            Word("down", "bad", "No run can start, because the daemon is not running:"),
            Word(
                "not reported",
                "pending",
                "Dagster does not report its daemons.",
                "cannot_observe",
                "confirmed",
            ),
        ),
        cause="scheduler_down",
        role="ready",
        if_absent="Dagster+ runs the daemons, and does not report them.",
        of_account=True,
    ),
    StateRule(
        "code",
        "Code location",
        "loads",
        (
            Word("loads", "good", "Its code location has loaded."),
            Word("broken", "bad", "Dagster cannot load the job's code location", remedy="mend_code"),
            Word(
                "not found",
                "bad",
                "The job is in no code location that loads, and Dagster cannot load",
                certainty="likely",
                remedy="mend_code",
            ),
            Word(
                "gone",
                "bad",
                "The job has run before, and no code location defines it now.",
                remedy="mend_code",
            ),
            Word("loading", "pending", "The job may be in a code location that is still loading:"),
        ),
        cause="scheduler_down",
        role="ready",
    ),
    StateRule(
        "enabled",
        "Enabled",
        "not stopped",
        (
            Word("running", "good", "It is started by"),
            Word("stopped", "bad", "Nothing will start the job, because Dagster has stopped"),
        ),
        cause="paused",
        role="ready",
        if_absent="It has no schedule or sensor that is loaded.",
    ),
    StateRule(
        "tick",
        "Newest tick",
        "not failed",
        (
            Word("succeeded", "good", "The newest tick asked for a run."),
            Word("skipped", "good", "No run was asked for at the newest tick of"),
            Word("failed", "bad", "No run was started, because of an error in", "never_triggered"),
        ),
        role="activity",
        if_absent="It has no schedule or sensor that has ticked.",
    ),
    "last_sync",
    OTHER_RUNS,
    AlertRule("outputs", "Outputs", "missing output", "sync_failed", acceptable=True),
    AlertRule("asset_checks", "Asset checks", "failed check", "test_failed", acceptable=True),
    AlertRule("freshness_policies", "Freshness policies", "stale asset", "transform_late", acceptable=True),
    AlertRule("warnings", "Warnings", "warning", "data_quality", acceptable=True, severity=Severity.WARNING),
    AlertRule(
        "checks_run", "Checks run", "outdated check", "not_checked", True, Severity.WARNING, only_doubts=True
    ),
    "sync_age",
    "not_stuck",
    RUN_STATE,
)
