"""Names the causes that a loader's own load records show."""

from collections.abc import Iterable

from rescue_app.core.causes.catalogue import Certainty, Stage
from rescue_app.core.causes.notes import Notes
from rescue_app.core.checks.loads import LOADING, MAY_BE_UNWRITTEN, NOT_WRITTEN, RETRIED, UNFINISHED
from rescue_app.core.checks.model import Check

# Maps the code of a check that did not pass to the causes that it suggests.
_SHOWN_BY_CODE = {
    LOADING: {"duplicates": Certainty.POSSIBLE},
    UNFINISHED: {"duplicates": Certainty.LIKELY, "sync_failed": Certainty.POSSIBLE},
    RETRIED: {"duplicates": Certainty.CONFIRMED},
    NOT_WRITTEN: {"not_landing": Certainty.LIKELY},
    MAY_BE_UNWRITTEN: {"not_landing": Certainty.POSSIBLE},
}


def diagnose_load_records(checks: Iterable[Check], notes: Notes) -> None:
    for check in checks:
        if check.id in ("load_finished", "load_written") and not check.of_job:
            for cause, certainty in _SHOWN_BY_CODE.get(check.code, {}).items():
                notes.suspect(cause, certainty, Stage.LOAD, check.reason, check)
