"""Finds problems in a job's assets and asset checks, which a run's status does not show."""

from collections.abc import Iterator

from rescue_app.connectors.dagster.reading import Reading
from rescue_app.connectors.dagster.replies import FINISHED, Materialization, RunRow


def missing_outputs(reading: Reading) -> Iterator[tuple[str, str]]:
    """Yield the name of each missing output, with what is wrong."""
    attempts = {each.asset_key.name: each.latest_run for each in reading.attempts}
    for asset in (each for each in reading.assets if each.is_materializable):
        name, built = asset.asset_key.name, next(iter(asset.asset_materializations), None)
        if problem := _problem(reading, built, attempts.get(name)):
            yield name, problem
    if (last := reading.finished) and last.status == "SUCCESS":
        failed = {
            key
            for row in reading.ancestors(last)
            if (steps := reading.steps.get(row.run_id))
            for key in steps.keys("FAILURE")
        }
        for step in sorted(reading.steps_left(last), key=lambda key: (key not in failed, key)):
            yield (
                step,
                f"{'failed' if step in failed else 'did not run'}, and the retry that succeeded left it out",
            )


def _problem(reading: Reading, built: Materialization | None, attempt: RunRow | None) -> str | None:
    if built and not built.run_id:
        return "was last reported by hand, and not built by a run"
    last = reading.finished
    if attempt and (
        attempt.status not in FINISHED or attempt.is_backfill or reading.is_past(attempt.partition)
    ):
        # An unfinished run or one for the past proves nothing, so use the job's own last run. A new asset was
        # not in that run.
        attempt = [last, *reading.ancestors(last)][-1] if last and built else None
    if attempt is None or (built and built.seconds >= attempt.creation_time):
        return None
    if attempt.status == "SUCCESS":
        return "was not produced, although its run succeeded"
    # The job's own failure has its own check.
    is_news = attempt.status == "FAILURE" and attempt not in (last, *reading.other_failures)
    return "was not built, because the latest run that tried failed" if is_news else None


def freshness_findings(reading: Reading) -> Iterator[tuple[str, str, str]]:
    for name, status in (reading.freshness or {}).items():
        if status == "DEGRADED":
            yield "freshness_policies", name, "is older than its freshness policy allows"
        elif status == "WARNING":
            yield "warnings", name, "is past the warning time of its freshness policy"
        elif status not in ("HEALTHY", "NOT_APPLICABLE"):
            yield "not_evaluated", name, ""


def check_findings(reading: Reading) -> Iterator[tuple[str, str, str]]:
    """Yield each finding as the alert list that it belongs in, the check's name, and what is wrong."""
    # Otherwise a run has yet to reach its checks, or has failed before them.
    succeeded = bool(reading.runs) and reading.runs[0].status == "SUCCESS"
    attempts = (
        each for each in reading.attempts if each.latest_run and each.latest_run.status not in FINISHED
    )
    being_built = {each.asset_key.name for each in attempts}
    for asset in reading.assets:
        settled = succeeded and asset.asset_key.name not in being_built
        for check in asset.asset_checks_or_error.checks or ():
            name, key = f"{asset.asset_key.name}:{check.name}", (asset.asset_key.name, check.name)
            earlier = reading.executions.get(key)
            result = next((e for e in (check.latest, *(earlier or ())) if e and e.has_result), None)
            if result and result.status != "FAILED" and reading.is_of_the_past(asset, result):
                current = (e for e in earlier or () if e.has_result and not reading.is_of_the_past(asset, e))
                result = (
                    failure if (failure := next(current, None)) and failure.status == "FAILED" else result
                )
            if result and result.status == "FAILED":
                only_warns = result.evaluation and result.evaluation.severity == "WARN"
                yield "warnings" if only_warns else "asset_checks", name, "failed the last time that it ran"
            elif check.latest and check.latest.status == "EXECUTION_FAILED" and settled:
                yield "checks_run", name, "crashed the last time that it ran"
            elif result is None and earlier == [] and check.latest is None:
                yield "never_run", name, ""
            elif (
                (result is None or result is not check.latest) and settled and reading.name in check.job_names
            ):
                yield "checks_run", name, "has no result for the asset as it is now"
