"""The cause that follows a repair: a model still holds what it took from the bad rows."""

from rescue_app.core.causes.kinds import CauseKind, Issue
from rescue_app.core.checks.rebuilds import AWAITING_REBUILD
from rescue_app.core.spec import Risk

FULL_REFRESH_RISK = (
    Risk.HIGH,
    "A full refresh can be costly, and loses any history that a model's inputs no longer hold. "
    "If you correct an incremental model another way, accept it as it is afterwards.",
)
REBUILD = CauseKind(
    title="A model was built from rows that have since been repaired",
    issue=Issue.TRANSFORMATION,
    action="Rebuild it, and then every model that is built from it.",
    next_check="Compare the model's figures for the affected days with its repaired input.",
    for_stakeholders="the data has been corrected, but the reports still show the earlier figures",
    risk=Risk.MEDIUM,
    risk_note="A rebuild replaces what dashboards read.",
    done_when="Each model has been rebuilt after its inputs, and its checks pass.",
    helped_by=None,
    blocks_sync=False,
    differences=(),
    lies_in_connection=False,
    follows_outage=True,
    spoils_load_gaps=False,
)
REBUILD_CAUSES = {AWAITING_REBUILD: REBUILD}
