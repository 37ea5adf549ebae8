"""The `rescue` command. Exit codes: 0 all is well, 1 look at it, 2 could not run."""

import signal
import sys
import threading
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from rescue_app.cli import baselines, replay, report, setup
from rescue_app.cli.options import config_option, known_pipeline, read_settings
from rescue_app.config import ConfigError
from rescue_app.core import words
from rescue_app.core.verdict import Verdict
from rescue_app.services.application import Application
from rescue_app.services.trials import try_connections
from rescue_app.store import StoreError
from rescue_app.telemetry import TelemetryError, check_environment

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks a free one."
)


@click.group()
@click.version_option(package_name="pipeline-rescue")
def rescue() -> None:
    """Can this data be trusted, which step broke, and what is safe to do?"""


rescue.add_command(baselines.baselines)
rescue.add_command(replay.replay)
rescue.add_command(setup.init)
rescue.add_command(setup.schema)


@rescue.command()
@click.argument("pipelines", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print an array of the API's answers.")
@click.option("--no-compare", is_flag=True, help="Neither compare with baselines nor teach them.")
@config_option
def investigate(pipelines: tuple[str, ...], as_json: bool, no_compare: bool, config: Path) -> None:
    """Investigate PIPELINES, or all. Exit 0 if all are Healthy, 1 if any needs review."""
    settings = read_settings(config)
    for name in pipelines:
        known_pipeline(name, settings.pipelines)
    specs = [settings.pipelines[name] for name in dict.fromkeys(pipelines or settings.pipelines)]
    with Application(settings).start() as app:
        answers = app.investigator.investigate_all(specs, compare=not no_compare)
        if as_json:
            click.echo(f"[{','.join(answer.model_dump_json() for answer in answers)}]")
        else:
            click.echo("\n\n".join(report.investigation(answer) for answer in answers))
        with suppress(StoreError):  # the answers have already said that the store failed
            app.notices.flush()
    sys.exit(0 if all(answer.decision.pipeline_status is Verdict.HEALTHY for answer in answers) else 1)


@rescue.command()
@config_option
def check(config: Path) -> None:
    """Validate the settings and try each connection. Exit 1 if one does not work."""
    settings = read_settings(config)
    click.echo(f"{config} is valid.")
    with Application(settings).start() as app:
        trials = try_connections(app)
    click.echo(report.trials(trials))
    sys.exit(1 if any(trial.problem for trial in trials) else 0)


@rescue.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Loopback, unless sign-in is set up.")
@port_option
@click.option("--workers", type=click.IntRange(1, 32), default=1, show_default=True, help="Processes.")
@config_option
def serve(host: str, port: int, workers: int, config: Path) -> None:
    """Serve the pages and the API, and watch the pipelines."""
    from rescue_app.web import create_app, server

    settings = read_settings(config)
    listener = server.listen(host, port, has_sign_in=settings.auth is not None)
    settings = replace(settings, listens_at=server.address_of(listener))
    click.echo(f"Pipeline Rescue is at {server.address_of(listener)}")
    server.Server(
        lambda: create_app(Application(settings).start().work_in_background()), listener, workers
    ).run()


@rescue.command()
@config_option
def watch(config: Path) -> None:
    """Watch the pipelines and send notices, with no pages."""
    settings = read_settings(config)
    if not settings.watched:
        raise ConfigError(f"{config}: There is nothing to watch. Remove `watch: false`.")
    stopped = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopped.set())
    with Application(settings).start().work_in_background():
        click.echo(f"Watching {words.count(len(settings.watched), 'pipeline')}. Ctrl+C stops it.")
        stopped.wait()


@rescue.command()
@port_option
@click.option("--config", hidden=True, help="Ignored: the demo writes its own settings.")
def demo(port: int, config: str | None) -> None:
    """Serve simulated Fivetran and Airbyte, and a real embedded warehouse. Needs no account."""
    from rescue_app.demo import demo_folder, start_demo
    from rescue_app.web import server

    check_environment()
    listener = server.listen("127.0.0.1", port)
    click.echo(f"The demo is at {server.address_of(listener)} (Ctrl+C stops it)")
    with demo_folder() as folder:
        server.Server(lambda: start_demo(folder), listener, workers=1).run()


def main() -> None:
    try:
        rescue.main(standalone_mode=False)
    except click.ClickException as error:
        error.show()
    except (ConfigError, TelemetryError) as error:
        click.echo(error, err=True)
    except click.Abort:
        click.echo("Interrupted.", err=True)
    except Exception as error:
        # Python would exit with 1, which means Needs review. The message is left out: it is not redacted.
        frames = "".join(traceback.format_tb(error.__traceback__))
        click.echo(f"{frames}Pipeline Rescue hit a fault of its own: {type(error).__name__}.", err=True)
    else:
        return
    sys.exit(2)
