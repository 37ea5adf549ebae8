"""The rules and wording for an Airflow DAG."""

from rescue_app.connectors.orchestrators import ADVICE, RUN_ACTION, RUN_RISK, RUN_STATE
from rescue_app.connectors.periods import OTHER_RUNS
from rescue_app.core.job_rules import AlertRule, JobRule, StateRule, Word
from rescue_app.core.wording import Wording

WORDING = Wording("DAG", "run", "task", ADVICE, RUN_RISK, RUN_ACTION)

_NO_SUCCESS = "This applies only when the newest finished run succeeded."
_AUDIT_LOG = (
    "We may not read Airflow's audit log, so we cannot spot a success that was marked by hand. "
    "Grant access, or set `audit_log: false` on the connector."
)

CHECKS: tuple[JobRule, ...] = (
    StateRule(
        "scheduler",
        "Scheduler",
        "healthy",
        (
            Word("healthy", "good", "The scheduler and the DAG processor have recent heartbeats."),
            Word("database down", "bad", "Airflow cannot reach its own database."),
            Word("down", "bad", "No run can start or move on, because the scheduler is not running:"),
            Word(
                "DAG processor down",
                "bad",
                "A broken file would not show, because the DAG processor is not running:",
            ),
            Word("triggerer down", "bad", "A task is deferred to Airflow's triggerer, which is not running:"),
        ),
        cause="scheduler_down",
        role="ready",
        of_account=True,
    ),
    StateRule(
        "code",
        "DAG file",
        "loads",
        (
            Word("loads", "good", "The DAG's file loads."),
            Word("import error", "bad", "Airflow cannot import the DAG's file", remedy="mend_code"),
            Word("gone", "bad", "Airflow no longer finds the DAG in", remedy="mend_code"),
        ),
        cause="scheduler_down",
        role="ready",
    ),
    StateRule(
        "enabled",
        "Enabled",
        "not paused",
        (
            Word("no", "good", "The DAG is not paused.", shown_as="not paused"),
            Word("yes", "bad", "The DAG is paused.", shown_as="paused"),
        ),
        cause="paused",
        role="ready",
        reads="paused",
    ),
    "last_sync",
    OTHER_RUNS,
    AlertRule("tasks", "Tasks", "failed task", "sync_failed", acceptable=True),
    StateRule(
        "work_done",
        "Work done",
        "a task succeeded",
        (
            Word("yes", "good", "At least one task of the newest run did its work."),
            Word(
                "none", "bad", "The newest run counts as a success, but none of its tasks ran and succeeded."
            ),
        ),
        cause="sync_failed",
        if_absent=_NO_SUCCESS,
    ),
    StateRule(
        "marks",
        "Marks by hand",
        "none",
        (
            Word("none", "good", "Nobody marked the newest run, or a task of it, as a success."),
            Word("not read", "good", "The settings say not to read the audit log."),
            Word("marked", "bad", "The newest run counts as a success, but someone marked"),
            Word("forbidden", "pending", _AUDIT_LOG, "cannot_observe", "confirmed"),
        ),
        cause="sync_failed",
        if_absent=_NO_SUCCESS,
    ),
    "sync_age",
    "not_stuck",
    RUN_STATE,
)
