"""Keeps the store in bounds. One replica does it each hour."""

import logging
from datetime import datetime, timedelta
from functools import partial

from rescue_app.config import Settings
from rescue_app.core import format
from rescue_app.core.clock_faults import witnessed_ago
from rescue_app.services.baselines.learning import SAMPLE_LIFE
from rescue_app.services.dbt.runs import DbtRuns
from rescue_app.store import Store
from rescue_app.store.retention import Cutoffs
from rescue_app.store.uptime import TIDY

_EVERY = timedelta(hours=1)
# Long enough to notice that a pipeline was left out of the settings by mistake.
_REMOVED_FOR = timedelta(days=1)
_SIGNED_OUT_FOR = timedelta(days=1)  # well past the 12 hours for which a session's cookie is accepted

log = logging.getLogger(__name__)


def tidy(store: Store, dbt_runs: DbtRuns, settings: Settings, now: datetime) -> None:
    uptime = store.retention.note_clock(now)
    if uptime.jump:
        _log_jump(uptime.jump)
    if store.schedule.take_chore(TIDY, now, _EVERY):
        kept, ago = settings.retention, partial(witnessed_ago, now=now, gaps=uptime.gaps)
        store.incidents.drop_pipelines_other_than(
            settings.graph.pipelines, ago(_REMOVED_FOR), settings.incidents, now
        )
        store.incidents.give_up_on_unwatched(settings.watched, settings.incidents, now)
        store.outbox.abandon_other_than(settings.channels, ago(_EVERY), now)
        before = Cutoffs(
            routine=ago(kept.routine),
            investigations=ago(kept.investigations),
            records=ago(kept.records),
            samples=ago(SAMPLE_LIFE),
            ended_sessions=ago(_SIGNED_OUT_FOR),
        )
        store.retention.prune(before, now)
        dbt_runs.prune(before.records)


def _log_jump(jump: timedelta) -> None:
    if jump > timedelta(0):
        log.warning(
            "The clock has moved ahead by %s since it was last read. Either nothing was running, or the "
            "clock is wrong. That time does not count towards retention.",
            format.duration(jump),
        )
    else:
        log.warning(
            "The clock has gone back by %s since it was last read. Check the clock of every replica. "
            "No history is deleted because of it.",
            format.duration(-jump),
        )
