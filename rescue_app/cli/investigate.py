"""`rescue investigate`. Each way of asking imports only what it needs, since a gate must start at once."""

import json
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import click

from rescue_app.cli import gate, report
from rescue_app.cli.options import CouldNotRun, config_option, read_settings, server_option, timeout_option
from rescue_app.cli.remote import Json, NoAnswer, Remote, expecting_ours
from rescue_app.cli.start_up import quick_imports
from rescue_app.runtime.deadline import Deadline


@click.command()
@click.argument("targets", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print an array of the API's answers.")
@click.option("--no-compare", is_flag=True, help="Neither compare with baselines nor teach them.")
@config_option
@server_option
@timeout_option
def investigate(
    targets: tuple[str, ...], as_json: bool, no_compare: bool, config: Path, server: str | None, timeout: int
) -> None:
    """Investigate TARGETS, or every pipeline. Exit 0 if all are Healthy, 1 if any needs review, and 2 if
    there is no answer.

    A target is a pipeline's id, dashboard:NAME, table:NAME or job:CONNECTOR/ID.
    """
    if server is None:
        answers = _from_settings(config, targets, as_json, compare=not no_compare)
    else:
        answers = _from_server(server, timedelta(seconds=timeout), targets, as_json, compare=not no_compare)
    if loop := gate.blocks_itself(answers):
        click.echo(loop, err=True)
    sys.exit(0 if all(each["agentRun"]["decision"]["pipelineStatus"] == "Healthy" for each in answers) else 1)


def _from_settings(config: Path, targets: tuple[str, ...], as_json: bool, *, compare: bool) -> list[Json]:
    with quick_imports():
        from rescue_app.services.application import Application
        from rescue_app.services.targets import UnknownTarget, find_target
        from rescue_app.store import StoreError

    # Or, while one thread computes, each round trip of another would wait 5 ms for its turn.
    sys.setswitchinterval(0.0005)
    settings = read_settings(config, recheck_channels=False)
    try:
        asked = [find_target(settings.graph, typed) for typed in targets or settings.graph.pipelines]
    except UnknownTarget as error:
        raise CouldNotRun(str(error)) from None
    with Application(settings).start() as app:
        found = app.investigator.investigate_all(dict.fromkeys(asked), compare=compare)
        answers = [json.loads(each.model_dump_json()) for each in found]
        click.echo(_array(answers) if as_json else _reports(answers))
        with suppress(StoreError):  # the answers have already said that the store failed
            app.notices.flush()
    return answers


def _from_server(
    url: str, allowed: timedelta, targets: tuple[str, ...], as_json: bool, *, compare: bool
) -> list[Json]:
    try:
        remote = Remote(url)
        answers = gate.investigate_all(remote, targets, Deadline.after(allowed), compare=compare)
        with expecting_ours(remote.url):
            reports = _reports(answers)  # with --json too, so that both accept the same answers
    except NoAnswer as error:
        raise CouldNotRun(str(error)) from None
    click.echo(_array(answers) if as_json else reports)
    return answers


def _reports(answers: list[Json]) -> str:
    return "\n\n".join(map(report.investigation, answers))


def _array(answers: list[Json]) -> str:
    return json.dumps(answers, ensure_ascii=False, separators=(",", ":"))
