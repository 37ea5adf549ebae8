"""The rules and wording for a dbt Cloud job."""

from rescue_app.connectors import orchestrators
from rescue_app.core.job_rules import AlertRule, JobRule, StateRule, Word
from rescue_app.core.spec import Severity
from rescue_app.core.wording import Advice, Wording


def _alert(code: str, title: str, noun: str, cause: str, *, doubts: bool = False) -> AlertRule:
    return AlertRule(code, title, noun, cause, acceptable=True, severity=Severity.WARNING, only_doubts=doubts)


# Each is named after the one code that it lists.
ALERTS = (
    _alert("step_failed", "Failed steps", "failed step", "sync_failed"),
    _alert("sources_stale", "Source freshness", "failed freshness step", "upstream_stopped"),
    _alert("nothing_selected", "Empty steps", "empty step", "transform_late"),
    _alert("tests_warned", "Test warnings", "test warning", "data_quality"),
    _alert("models_reused", "Reused models", "doubt about what was rebuilt", "not_checked", doubts=True),
    _alert("results_unread", "Artifacts", "unread artifact", "cannot_observe", doubts=True),
)
# dbt's evidence judges these model by model, where a pipeline has the project.
OF_SINGLE_MODELS = ("tests_warned", "models_reused")

CHECKS: tuple[JobRule, ...] = (
    StateRule(
        "enabled",
        "Enabled",
        "active",
        (
            Word("active", "good", "The job is active."),
            Word("deleted", "bad", "The job has been deleted.", cause="connection_broken"),
            Word(
                "deactivated",
                "bad",
                "dbt Cloud deactivated the job, as it does after 100 failures.",
            ),
            Word(
                "unscheduled",
                "bad",
                "The job's schedule, which started its last run, has been turned off.",
                shown_as="schedule off",
            ),
            Word(
                "ci",
                "pending",
                "This job builds pull requests in temporary schemas, so it says nothing about production.",
                "not_checked",
                "confirmed",
            ),
        ),
        cause="paused",
        role="ready",
    ),
    "last_sync",
    "sync_age",
    orchestrators.RUN_STATE,
    "not_stuck",
    StateRule(
        "queue",
        "Queue",
        "moving",
        (
            Word("moving", "good", "No run is stuck in the queue."),
            Word("stuck", "bad", "Nothing of this job is running, and a run has been queued for"),
        ),
        cause="sync_queued",
    ),
    *ALERTS,
)

WORDING = Wording(
    job="job",
    run="run",
    run_risk="It runs every step of the job, with no override. It rebuilds tables, at their usual cost.",
    advice=(
        *orchestrators.ADVICE,
        Advice(
            "connection_broken",
            title="The job has been deleted",
            action="Find the job that replaces it, and put that one's id in `connection`.",
            next_check="Look at the project's jobs in dbt Cloud.",
            risk_note="It changes only which job we watch.",
            done_when="The new job's checks pass.",
        ),
        Advice(
            "paused",
            title="The job is no longer started",
            action="Find out why. Fix any failure, then turn its schedule on and save the job in dbt Cloud.",
            next_check="Open the job's settings and its last runs.",
            done_when="The job is active, and its next run succeeds.",
        ),
        Advice(
            "sync_queued",
            action="See which runs hold the account's run slots. Do not start another.",
            next_check="Look at the account's queued and running runs.",
        ),
        Advice(
            "upstream_stopped",
            title="dbt found a source stale",
            action="Look at what loads that source. The run went on regardless, so its models lack new rows.",
            next_check="Open the run's source freshness step.",
            done_when="The next run's freshness step passes.",
        ),
        Advice(
            "transform_late",
            title="A step of the job selects nothing",
            action="Correct the step's selector, or accept `nothing_selected` in `accept_warnings`.",
            next_check="Run `dbt ls` with that selector.",
            done_when="The next run builds or tests something in that step.",
        ),
        Advice(
            "data_quality",
            title="A dbt test warns",
            action=(
                "Look at the test's rows. Give the pipeline its `dbt` project, so that a warning is shown on "
                "its own table, or accept `tests_warned` in `accept_warnings`."
            ),
        ),
        Advice(
            "not_checked",
            title="The job's success does not show that production was built",
            action="Name the job that builds production, and give the pipeline its `dbt` project.",
            next_check=(
                "Give the pipeline its `dbt` project, so that each model is checked, "
                "or accept `models_reused` in `accept_warnings`."
            ),
        ),
    ),
)
