"""Dagster's replies to the mutations that the `sync` action sends."""

from typing import ClassVar

from pydantic import Field

from rescue_app.connectors.dagster.replies import CamelModel, Key, Tag


class _RunId(CamelModel):
    run_id: str


class Launch(CamelModel):
    FIELDS: ClassVar = "__typename ... on LaunchRunSuccess { run { runId } }"
    kind: str = Field(alias="__typename")
    run: _RunId | None = None


class RunRequest(CamelModel):
    tags: list[Tag]
    run_config_yaml: str
    asset_selection: list[Key] | None


class _Evaluated(CamelModel):
    run_requests: list[RunRequest] | None  # None: the schedule raised an error


class DryRun(CamelModel):
    FIELDS: ClassVar = """__typename ... on DryRunInstigationTick { evaluationResult {
        runRequests { tags { key value } runConfigYaml assetSelection { path } } } }"""
    evaluation_result: _Evaluated
