"""The cause cannot_observe, with specific advice for each reason why evidence can be missing."""

from dataclasses import replace

from rescue_app.core.causes.kinds import CHANGES_NOTHING, CHANGES_SETTINGS, CauseKind, Issue
from rescue_app.core.checks.dbt import NO_BUILD_RECORD, RECORDS_UNREAD
from rescue_app.core.checks.model import UNRECOGNISED
from rescue_app.core.checks.volume import NO_BASELINE
from rescue_app.core.evidence import Obstacle
from rescue_app.core.spec import Risk

CANNOT_OBSERVE = CauseKind(
    title="We cannot see the evidence",
    issue=Issue.WAREHOUSE,
    action=(
        "Find out whether the system is down, or only refuses us. Tell its owner, or restore our access. "
        "Do not restart or re-sync anything on this evidence."
    ),
    next_check="Run `rescue check`, and look at the system's own dashboard in the meantime.",
    for_stakeholders="we cannot see the state of one of the systems involved",
    risk=Risk.LOW,
    risk_note="It changes only our own access.",
    done_when="Every check has live evidence.",
    helped_by=None,
    blocks_sync=False,
    differences=("columns.",),
    lies_in_connection=False,
    follows_outage=False,
    spoils_load_gaps=False,
)

# In each of these we do have access. The key is the evidence's obstacle, or else the check's code.
BLIND_SPOTS: dict[str, CauseKind] = {
    Obstacle.VENDOR_DOWN: replace(
        CANNOT_OBSERVE,
        title="The service answers with a server error",
        issue=Issue.CONNECTOR,
        action=(
            "Check the service's status page, or its server's log if you host it, and wait for it to return. "
            "Until then, go by the tables' own checks. Do not change credentials or re-sync anything."
        ),
        next_check="See whether the service's own pages load.",
        for_stakeholders="the tool that updates the data is not answering",
        risk_note=CHANGES_NOTHING,
        done_when="The service answers again.",
    ),
    Obstacle.RATE_LIMITED: replace(
        CANNOT_OBSERVE,
        title="The service has asked us to wait",
        issue=Issue.CONNECTOR,
        action=(
            "Wait, then investigate again. If it keeps happening, check the service's status page, and find "
            "what else uses this account's API quota. Do not change credentials or re-sync anything."
        ),
        next_check="Look at the account's API usage.",
        for_stakeholders="the tool that updates the data is too busy to answer us",
        risk_note=CHANGES_NOTHING,
        done_when="The service answers again.",
    ),
    Obstacle.REPLICA_BEHIND: replace(
        CANNOT_OBSERVE,
        title="The replica that we read is behind its primary",
        issue=Issue.WAREHOUSE,
        action="Get the replica following its primary again, or point the warehouse's `url` at the primary.",
        next_check="Check on the replica whether replication is running, and how far behind it is.",
        for_stakeholders="the copy of the database that we check is running behind",
        risk=Risk.MEDIUM,
        risk_note="Other readers may depend on this replica.",
        done_when="The replica has caught up, and every check has live evidence.",
    ),
    Obstacle.GAVE_WAY: replace(
        CANNOT_OBSERVE,
        title="Our read gave way to other sessions",
        action="Investigate again once the load is over. If this keeps happening, make the read shorter with "
        "an index or a `lookback`, or raise `deadline`.",
        next_check="See whether a load or a migration is running on the table.",
        for_stakeholders="the data was being worked on when we tried to check it",
        risk_note="Waiting changes nothing.",
        done_when="The table's checks have live evidence.",
    ),
    Obstacle.HIDDEN_ROWS: replace(
        CANNOT_OBSERVE,
        title="Row-level security may hide rows from us",
        issue=Issue.WAREHOUSE,
        action="Ask the table's owner to let our role read every row. Do not reload anything.",
        next_check="Count the table's rows as our role and as its owner, and compare.",
        for_stakeholders="our checks may not be allowed to see all of the data",
        risk=Risk.MEDIUM,
        risk_note="Our role will be able to read rows that were hidden from it.",
        done_when="Our role sees every row, and the table's checks have live evidence.",
    ),
    Obstacle.TOO_SLOW: replace(
        CANNOT_OBSERVE,
        title="A query ran past the deadline",
        issue=Issue.WAREHOUSE,
        action="Look for a lock. If there is none, index the column, set `lookback` or raise `deadline`.",
        next_check="Run the check's SQL by hand with EXPLAIN, and look for sessions that block it.",
        for_stakeholders="one of our checks took too long to finish",
        risk=Risk.MEDIUM,
        risk_note="Building an index can block writes to the table.",
        done_when="The query finishes within the deadline.",
    ),
    Obstacle.BAD_QUERY: replace(
        CANNOT_OBSERVE,
        title="The database rejects a check's SQL",
        issue=Issue.QUALITY,
        action="Correct the SQL in rescue.yml, or restore the table or column that it names.",
        next_check="Run the SQL by hand, and see whether a table or column was renamed or dropped.",
        for_stakeholders="one of our checks no longer fits the data's structure",
        risk=Risk.LOW,
        risk_note=CHANGES_SETTINGS,
        done_when="The query runs, and its check passes.",
    ),
    RECORDS_UNREAD: replace(
        CANNOT_OBSERVE,
        title="dbt's results cannot be read",
        issue=Issue.TRANSFORMATION,
        action="Restore the store or the file that the check names. Do not rebuild anything yet.",
        next_check="Open dbt's last run in its scheduler, and see whether anything failed.",
        for_stakeholders="we cannot see whether the tables behind the reports were built correctly",
        done_when="dbt's results can be read.",
    ),
    NO_BUILD_RECORD: replace(
        CANNOT_OBSERVE,
        title="We have not seen dbt build this model yet",
        issue=Issue.TRANSFORMATION,
        action=(
            "Nothing is known to be broken. Run `rescue dbt -- build`, or wait for the next build with "
            "`rescue serve` running. If dbt runs on another machine, upload its results after each command."
        ),
        next_check="Open dbt's last build in its scheduler, and see whether anything failed.",
        for_stakeholders="we have not yet seen the tables behind the reports being built",
        risk=Risk.MEDIUM,
        risk_note="A build replaces what dashboards read.",
        done_when="A build of the model is on record.",
    ),
    "no_limit": replace(
        CANNOT_OBSERVE,
        title="There is no limit on how late a {run} may be",
        issue=Issue.CONNECTOR,
        action="Set `max_sync_age` on this pipeline.",
        next_check="Find out how often its {run}s are meant to be started.",
        for_stakeholders="we cannot tell whether the copy of the data is late",
        risk=Risk.LOW,
        risk_note=CHANGES_SETTINGS,
        done_when="The {run} age check passes.",
    ),
    UNRECOGNISED: replace(
        CANNOT_OBSERVE,
        title="The connector reports a state that we do not recognise",
        issue=Issue.CONNECTOR,
        action="Look up what this state means in the tool's own documentation. Do not restart anything yet.",
        next_check="Open the {job} in the tool that runs it.",
        for_stakeholders="the tool that copies the data reports a state that we do not know",
        risk=Risk.LOW,
        risk_note=CHANGES_NOTHING,
        done_when="The connector reports a state that we know.",
    ),
    "no_value": replace(
        CANNOT_OBSERVE,
        title="A check gave no number",
        issue=Issue.QUALITY,
        action="Make the check's query return one number, or find out why the data gives none.",
        next_check="Run the check's SQL by hand.",
        for_stakeholders="one of our checks gave no result",
        risk=Risk.LOW,
        risk_note=CHANGES_SETTINGS,
        done_when="The check's query returns one number.",
    ),
    NO_BASELINE: replace(
        CANNOT_OBSERVE,
        title="There is no baseline to compare with yet",
        issue=Issue.QUALITY,
        action="Wait until enough loads have been seen, or make the volume check advisory.",
        next_check="Open this pipeline's baselines.",
        for_stakeholders="we have not yet seen enough loads to know what is normal",
        risk=Risk.LOW,
        risk_note="An advisory check no longer decides the verdict.",
        done_when="The volume check has a baseline, or is advisory.",
    ),
}
