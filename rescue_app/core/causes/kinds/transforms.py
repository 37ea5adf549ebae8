"""Causes in the building of a model."""

from rescue_app.core.causes.kinds import CauseKind, Issue
from rescue_app.core.spec import Risk

_REPLACES = "A rebuild replaces what dashboards read."

TRANSFORM_CAUSES = {
    "transform_failed": CauseKind(
        title="A model failed to build",
        issue=Issue.TRANSFORMATION,
        action="Fix what dbt reports, then rebuild from there.",
        next_check="Read dbt's log of that run, and look at what changed in the model or its inputs.",
        for_stakeholders="a step that prepares the data for the reports failed",
        risk=Risk.MEDIUM,
        risk_note=_REPLACES,
        done_when="dbt builds the model, and those that it skipped.",
        helped_by=None,
        blocks_sync=False,
        differences=("columns.",),
        lies_in_connection=False,
        follows_outage=False,
        spoils_load_gaps=True,
    ),
    "transform_stuck": CauseKind(
        title="A model's builds succeed but add no rows",
        issue=Issue.TRANSFORMATION,
        action=(
            "An ordinary run will not fix it. Correct the model's incremental filter, or the row that it is "
            "stuck behind and that row's source. Then rebuild it in full."
        ),
        next_check="Compare the model's newest rows with its input's, and read its incremental filter.",
        for_stakeholders="new records are not reaching the tables behind the reports",
        risk=Risk.HIGH,
        risk_note="A full refresh can be costly, and loses any history that its inputs no longer hold.",
        done_when="The model holds its inputs' newest rows.",
        helped_by=None,
        blocks_sync=False,
        differences=("load_gap.",),
        lies_in_connection=False,
        follows_outage=False,
        spoils_load_gaps=True,
    ),
    "transform_late": CauseKind(
        title="A model was not rebuilt",
        issue=Issue.TRANSFORMATION,
        action="Check the scheduler of the job that builds it, then rebuild it and all that depends on it.",
        next_check="Open the last run of the job that builds it.",
        for_stakeholders="the tables behind the reports were not rebuilt",
        risk=Risk.MEDIUM,
        risk_note=_REPLACES,
        done_when="The model holds its inputs' newest loads.",
        helped_by=None,
        blocks_sync=False,
        differences=("load_gap.", "rules."),
        lies_in_connection=False,
        follows_outage=True,
        spoils_load_gaps=True,
    ),
}
