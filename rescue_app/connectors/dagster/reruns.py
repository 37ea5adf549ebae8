"""The `sync` action: retry a failed run from its failure, or else launch what the schedule would have."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from rescue_app.connectors.dagster import schedules
from rescue_app.connectors.dagster.graphql import Client, Enum, field
from rescue_app.connectors.dagster.launch_replies import DryRun, Launch, RunRequest
from rescue_app.connectors.dagster.reading import Reading
from rescue_app.connectors.dagster.replies import SCHEDULE_TAG, Reply, RunRow
from rescue_app.connectors.dagster.workspace import Definition
from rescue_app.connectors.parsing import Model
from rescue_app.core.actions import Delivery, Receipt
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.redaction import Redactor

M = TypeVar("M", bound=Model)

_LAUNCHPAD = "Launch it from Dagster's launchpad."
# After any other reply, such as a PythonError, the run may exist.
_NOT_LAUNCHED = {
    "RunConfigValidationInvalid": f"The job needs run configuration. {_LAUNCHPAD}",
    "UnauthorizedError": "The webserver is read-only, or the token may not launch runs.",
    "PipelineNotFoundError": "The job is no longer there.",
    "InvalidSubsetError": "The job's selection is not valid.",
}


def can_help(reading: Reading, due_at: datetime | None, now: datetime) -> bool:
    if (job := reading.definition) is None:
        return False
    if _failure(reading):
        return True
    # A second run of a period that was done would publish it twice.
    is_done = reading.finished and due_at and due_at > now
    return not is_done and (bool(job.schedules) or not _needs_input(reading, job))


def _failure(reading: Reading) -> RunRow | None:
    last = reading.finished
    return last if last and last.status != "SUCCESS" else next(iter(reading.other_failures), None)


def _needs_input(reading: Reading, job: Definition) -> bool:
    usual = [row for row in reading.runs if row.is_automatic] or reading.runs
    return job.is_partitioned or (usual[0].has_config if usual else bool(job.schedules))


@dataclass(frozen=True)
class Launcher:
    client: Client
    redact: Redactor
    now: datetime
    deadline: Deadline

    def start(self, reading: Reading) -> Receipt:
        if (job := reading.definition) is None:
            return Receipt(Delivery.REFUSED, "The job is not loaded.")
        tags = [{"key": "pipeline_rescue/approved_at", "value": self.now.isoformat()}]
        if failure := _failure(reading):
            steps = reading.steps.get(failure.run_id)
            has_begun = failure.parent_run_id or (steps and steps.step_stats)
            strategy = Enum("FROM_FAILURE" if has_begun else "ALL_STEPS")
            retry = {"parentRunId": failure.run_id, "strategy": strategy, "extraTags": tags}
            return self._launch(field("launchRunReexecution", Launch.FIELDS, reexecutionParams=retry))
        run: dict[str, Any] = {"selector": job.selector("jobName"), "executionMetadata": {"tags": tags}}
        if _needs_input(reading, job):
            if isinstance(request := self._as_scheduled(job), Receipt):
                return request
            tags += [each.model_dump() for each in request.tags if each.key != SCHEDULE_TAG]
            run["runConfigData"] = request.run_config_yaml
            if request.asset_selection:
                run["selector"] |= {"assetSelection": [each.model_dump() for each in request.asset_selection]}
        return self._launch(field("launchRun", Launch.FIELDS, executionParams=run))

    def _as_scheduled(self, job: Definition) -> RunRequest | Receipt:
        """Have Dagster work out the schedule's newest tick. That launches nothing."""
        if (tick := schedules.last_tick(job.schedules, self.now)) is None:
            return Receipt(Delivery.REFUSED, f"The job needs a partition or configuration. {_LAUNCHPAD}")
        when, name = tick
        which = {"selectorData": job.selector("scheduleName", name), "timestamp": when.timestamp() - 1}
        reply = self.client.change(field("scheduleDryRun", DryRun.FIELDS, **which), self.deadline)
        found = None if isinstance(reply, Receipt) else _result(DryRun, reply)
        if found is None or (requests := found.evaluation_result.run_requests) is None:
            return Receipt(
                Delivery.REFUSED, f"Dagster could not say what its schedule would run. {_LAUNCHPAD}"
            )
        if len(requests) != 1:
            asked = f"{len(requests)} runs" if requests else "no run"
            return Receipt(
                Delivery.REFUSED, f"Its schedule asks for {asked} at its newest tick. {_LAUNCHPAD}"
            )
        return requests[0]

    def _launch(self, mutation: str) -> Receipt:
        reply = self.client.change(mutation, self.deadline)
        if isinstance(reply, Receipt):
            return reply
        if (launch := _result(Launch, reply)) is None:
            return Receipt(Delivery.UNKNOWN, "Dagster's reply does not say whether it launched a run.")
        if launch.kind == "LaunchRunSuccess" and launch.run:
            return Receipt(
                Delivery.ACCEPTED, f"Dagster launched the run {self.redact.name(launch.run.run_id, 80)}."
            )
        if launch.kind in _NOT_LAUNCHED:
            return Receipt(Delivery.REFUSED, _NOT_LAUNCHED[launch.kind])
        return Receipt(Delivery.UNKNOWN, f"Dagster answered with {self.redact.line(launch.kind, 80)}.")


def _result(model: type[M], body: bytes) -> M | None:
    try:
        return model.model_validate(next(iter((Reply.model_validate_json(body).data or {}).values()), None))
    except ValueError:
        return None
