"""`rescue check`."""

import sys
from pathlib import Path

import click

from rescue_app.cli import report
from rescue_app.cli.options import config_option, read_settings
from rescue_app.services.application import Application
from rescue_app.services.check.connections import try_connections
from rescue_app.services.check.daily_cost import described
from rescue_app.services.check.receivers import try_telemetry
from rescue_app.services.check.routing import untold


@click.command()
@config_option
def check(config: Path) -> None:
    """Validate the settings and try each connection. Exit 1 if one does not work."""
    settings = read_settings(config)
    click.echo(f"{config} is valid.")
    with Application(settings).start() as app:
        trials = [*try_connections(app), *try_telemetry(app)]
        unrouted = list(untold(app))
    click.echo("\n".join((report.trials(trials), *unrouted)))
    for line in described(cost for trial in trials for cost in trial.daily):
        click.echo(line)
    sys.exit(1 if any(trial.problem for trial in trials) else 0)
