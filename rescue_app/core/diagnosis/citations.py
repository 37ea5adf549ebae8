"""Which differences from a baseline bear on which cause."""

from collections.abc import Sequence
from dataclasses import replace

from rescue_app.core.baselines.differences import Difference
from rescue_app.core.diagnosis.catalogue import Cause

RETARGETED = ("connection.schema", "connection.destination", "connection.id")
_MOST = 5
_TIMING = ("connection.schedule", "sync_lag.", "state.update_state")
# By the start of a difference's path.
_BEARS_ON = {
    "cannot_observe": ("columns.",),
    "connection_broken": ("state.setup_state", "state.tasks"),
    "paused": ("state.paused",),
    "schema_blocked": ("state.schema_status",),
    "sync_failed": ("state.last_sync",),
    "hung_sync": _TIMING,
    "never_triggered": _TIMING,
    "table_emptied": ("columns.", *RETARGETED),
    "schedule_too_slow": ("connection.schedule", "rules."),
    "upstream_stopped": ("load_gap.",),
    "quiet_source": ("rules.",),
    "table_deselected": ("selection.",),
    "not_landing": ("load_gap.", *RETARGETED),
    "partial_load": ("volume.",),
    "transform_late": ("load_gap.", "rules."),
    "data_quality": ("columns.", "state.warnings"),
    "bad_time_column": ("columns.",),
}


def cite(cause: Cause, differences: Sequence[Difference]) -> Cause:
    subjects = {ref.partition(":")[2] for ref in cause.checks}
    cited = [
        each.citation
        for each in differences
        if not each.allowed
        and each.path.startswith(_BEARS_ON.get(cause.id, ()))
        and (each.table in subjects if each.table else not each.path.startswith("selection."))
    ]
    return replace(cause, differences=tuple(cited[:_MOST]))
