"""`rescue check`: can every source be read and understood? It gives no verdict and stores nothing."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from rescue_app.core.checks.freshness import BAD_TIME
from rescue_app.core.checks.lag import LAG
from rescue_app.core.checks.model import NOT_CHECKED, NOT_LIVE
from rescue_app.core.checks.nodes import checks_by_node, flattened, why_not_checked
from rescue_app.core.checks.reconcile import RECONCILED, gap_in_counts
from rescue_app.core.checks.size import INTACT
from rescue_app.core.evidence import Cost, unavailable
from rescue_app.core.facts.tables import ColumnFacts, ColumnState
from rescue_app.core.nodes import Job
from rescue_app.core.situation import Situation
from rescue_app.services.application import Application
from rescue_app.services.check.contents import try_contents
from rescue_app.services.check.trial import Trial
from rescue_app.services.investigate.fetching import Gathering
from rescue_app.store import StoreError
from rescue_app.store.threads import PAGE_SECONDS
from rescue_app.warehouse.reconcile import Order

# These codes mean that the settings are wrong or incomplete, not the data.
_SETTINGS_FAULTS = (NOT_LIVE, BAD_TIME, "no_limit", "no_value")
_UNMATCHED = ("override ", "selector ")  # gaps that a mistyped name of a dbt node leaves


def try_connections(app: Application) -> list[Trial]:
    try:
        app.store.writer.within(PAGE_SECONDS, app.store.check_writable)
        trials = [Trial("store", None)]
    except StoreError as error:
        trials = [Trial("store", f"It cannot be written: {error}.")]
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(lambda name: list(_try_pipeline(app, name)), app.settings.graph.pipelines):
            trials += found
    unchecked = (each for each in app.settings.graph.dashboards if not each.is_checked)
    return trials + [
        Trial(each.id, f"It can never be Healthy. {why_not_checked(each)}") for each in unchecked
    ]


def _unseen_codes(job: Job | None) -> set[tuple[str, str]]:
    """Return the check ids and codes by which a job that answered says that part of it could not be read."""
    words = ((rule, word) for rule in (job.states() if job else ()) for word in rule.words)
    return {(rule.id, word.shown_as or word.word) for rule, word in words if word.cause == "cannot_observe"}


def _try_pipeline(app: Application, pipeline: str) -> Iterator[Trial]:
    scope = app.settings.graph.scope(pipeline)
    gathering = Gathering(app.telemetry.report)
    # One by one, so that each has a time of its own.
    gathering.start(
        [
            replace(each, together=None)
            for read, each in app.sources.first_requests(scope)
            if read.node.pipeline == pipeline
        ]
    )
    counted = (table.reconcile for table in scope.tables if table.pipeline == pipeline)
    gathering.start([app.sources.counts(Order(rule)) for rule in counted if rule])
    gathering.wait(gathering.attempts)
    evidence = {
        key: attempt.evidence or unavailable(attempt.request.lane.kind, attempt.failure)
        for key, attempt in gathering.attempts.items()
    }
    situation = Situation(scope, evidence, app.clock())
    problems: dict[str, str | None] = {}
    costs: dict[str, Cost | None] = {}
    unseen = _unseen_codes(scope.job_of(pipeline))
    for check in flattened(checks_by_node(situation)):
        if check.pipeline != pipeline or check.id in ("future_rows", "volume", INTACT, LAG):
            continue
        subject = f"connection {check.subject}" if check.of_job else f"{check.subject} ({check.id})"
        facts = situation.live(check.evidence, ColumnFacts)
        faulty = (
            check.code in _SETTINGS_FAULTS
            or (check.of_job and (check.id, check.code) in unseen)
            or check.id == NOT_CHECKED
            or (facts and facts.state is ColumnState.NO_TABLE)
        )
        problems[subject] = problems.get(subject) or (check.reason if faulty else None)
        costs[subject] = found.cost if (found := evidence.get(check.evidence or "")) else None
    yield from (
        Trial(f"{pipeline}: {gap.what}", gap.why)
        for gap in scope.pipeline(pipeline).gaps
        if gap.what.startswith(_UNMATCHED)
    )
    for table in (table for table in scope.tables if table.pipeline == pipeline):
        if why := gap_in_counts(situation, table):
            yield Trial(f"{pipeline}: {table.name} ({RECONCILED})", why)
    for subject, problem in problems.items():
        yield Trial(f"{pipeline}: {subject}", problem, costs[subject])
    yield from try_contents(app, pipeline, situation)
