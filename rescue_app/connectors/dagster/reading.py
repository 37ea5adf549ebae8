"""Reads everything about a batch of jobs in a few shared requests, once the workspace is known."""

from dataclasses import dataclass, field
from functools import partial

from rescue_app.connectors.dagster import graphql, partitions
from rescue_app.connectors.dagster.graphql import Enum, Query
from rescue_app.connectors.dagster.history import History
from rescue_app.connectors.dagster.replies import (
    SCHEDULE_TAG,
    Asset,
    AssetCheck,
    Attempt,
    Execution,
    Freshness,
    PartitionSet,
    RunRow,
    Runs,
    Snapshot,
    Steps,
    Ticked,
)
from rescue_app.connectors.dagster.workspace import Definition, split

_NEWEST, _SUCCESSES, _SCHEDULED = 25, 10, 3
_MOST_CHECK_HISTORIES, _EXECUTIONS = 50, 10


@dataclass(kw_only=True)
class Reading(History):
    id: str
    definition: Definition | None
    ticks: dict[str, Ticked] = field(default_factory=dict)  # by "schedule NAME" or "sensor NAME"
    attempts: list[Attempt] = field(default_factory=list)
    executions: dict[tuple[str, str], list[Execution]] = field(default_factory=dict)  # by asset and check
    errors: dict[str, str | None] = field(default_factory=dict)  # by failed run
    freshness: dict[str, str] | None = None  # by asset that has a policy. None: Dagster cannot tell

    @property
    def name(self) -> str:
        return split(self.id)[1]

    def is_of_the_past(self, asset: Asset, result: Execution | None) -> bool:
        """Whether a check's result is for an earlier partition than the job's newest."""
        runs = (self.rows.get(result.run_id or ""), *asset.asset_materializations) if result else ()
        return any(
            each and result and each.run_id == result.run_id and self.is_past(each.partition) for each in runs
        )

    def ask_first(self, query: Query) -> None:
        location, job = split(self.id)[0], self.definition
        tags = [{"key": "dagster/code_location", "value": location}] if location else []
        self._ask_runs(query, _NEWEST, tags=tags)
        # Backfills and runs of a few assets can fill that page.
        self._ask_runs(query, _SUCCESSES, tags=tags, statuses=[Enum("SUCCESS")])
        if job is None:
            return
        for each in job.schedules:
            self._ask_runs(query, _SCHEDULED, tags=[*tags, {"key": SCHEDULE_TAG, "value": each.name}])
        for starter in job.running:
            noun = starter.noun
            selector = {f"{noun}Selector": job.selector(f"{noun}Name", starter.name)}
            asked = graphql.field(f"{noun}OrError", Ticked.fields_of(noun), **selector)
            query.ask(asked, Ticked, partial(self.ticks.__setitem__, f"{noun} {starter.name}"))
        asked = graphql.field("assetNodes", Asset.FIELDS, pipeline=job.selector("pipelineName"))
        query.ask(asked, list[Asset], self.assets.extend)

    def ask_coverage(self, query: Query) -> None:
        """Ask what it takes to tell how much of the job the runs that people started have covered."""
        first_tries = (row for row in self.own_rows if row.may_leave_out_steps and not self.ancestors(row))
        for snapshot in sorted({row.pipeline_snapshot_id or "" for row in first_tries}):
            asked = graphql.field("pipelineSnapshotOrError", Snapshot.FIELDS, snapshotId=snapshot)
            query.ask(asked, Snapshot, partial(self._take_snapshot, snapshot))
        if not self.assets and (found := self.failure_with_sequels()):
            self._ask_steps(query, found[0], *self.ancestors(found[0]))
        dated = any(partitions.split(row.partition)[0] and not row.is_scheduled for row in self.own_rows)
        if dated and (job := self.definition) and job.partition_set:
            which = {"repositorySelector": job.place, "partitionSetName": job.partition_set}
            query.ask(
                graphql.field("partitionSetOrError", PartitionSet.FIELDS, **which),
                PartitionSet,
                self._take_keys,
            )

    def ask_freshness(self, query: Query) -> None:
        if self.assets and (job := self.definition):
            asked = graphql.field("assetNodes", Freshness.FIELDS, pipeline=job.selector("pipelineName"))
            query.ask(asked, list[Freshness], self._take_freshness)

    def ask_next(self, query: Query) -> None:
        """Ask for the follow-up details.

        Dagster reads a run's whole log to list its steps, so steps are requested only where they explain
        something.
        """
        last = self.finished
        retried = self.ancestors(last) if last and last.status == "SUCCESS" else []
        explained = [last] if last and (retried or last.status != "SUCCESS") else []
        self._ask_steps(query, *explained, *retried, *self.other_failures[:1], self.running)
        if keys := [{"path": each.asset_key.path} for each in self.assets if each.is_materializable]:
            query.ask(
                graphql.field("assetsLatestInfo", Attempt.FIELDS, assetKeys=keys),
                list[Attempt],
                self.attempts.extend,
            )
        unsettled = [
            (asset.asset_key, check.name)
            for asset in self.assets
            for check in asset.asset_checks_or_error.checks or ()
            if not self._is_settled(asset, check)
        ]
        for key, name in unsettled[:_MOST_CHECK_HISTORIES]:
            which = {"assetKey": {"path": key.path}, "checkName": name, "limit": _EXECUTIONS}
            asked = graphql.field("assetCheckExecutions", Execution.FIELDS, **which)
            query.ask(asked, list[Execution], partial(self.executions.__setitem__, (key.name, name)))

    def _ask_runs(self, query: Query, limit: int, **filters: object) -> None:
        chosen = {"pipelineName": self.name} | {key: value for key, value in filters.items() if value}
        asked = graphql.field("runsOrError", Runs.FIELDS, limit=limit, filter=chosen)
        query.ask(asked, Runs, lambda runs: self.rows.update({row.run_id: row for row in runs.results}))

    def _ask_steps(self, query: Query, *rows: RunRow | None) -> None:
        for row in rows:
            if row and row.run_id not in self.steps:
                asked = graphql.field("runOrError", Steps.FIELDS, runId=row.run_id)
                query.ask(asked, Steps, partial(self.steps.__setitem__, row.run_id))

    def _is_settled(self, asset: Asset, check: AssetCheck) -> bool:
        return bool(check.latest and check.latest.has_result) and not self.is_of_the_past(asset, check.latest)

    def _take_snapshot(self, snapshot_id: str, snapshot: Snapshot) -> None:
        self.ops[snapshot_id] = snapshot.ops

    def _take_keys(self, found: PartitionSet) -> None:
        self.partition_keys = [each.name for each in found.newest.results]

    def _take_freshness(self, assets: list[Freshness]) -> None:
        self.freshness = {
            each.asset_key.name: info.freshness_status
            for each in assets
            if (info := each.freshness_status_info)
        }
