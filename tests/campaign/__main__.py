import os
import sys
import time
from pathlib import Path

import click

from tests.campaign import schema
from tests.campaign.report import report
from tests.campaign.run import Plan, run
from tests.campaign.stores import STORES
from tests.campaign.world import ROOT, World


@click.command()
@click.option(
    "--seed", default=Plan.seed, help="Fixes the faults and their order, not how threads interleave."
)
@click.option("--investigations", default=Plan.investigations, help="At least this many.")
@click.option("--clients", type=click.IntRange(1, 32), default=Plan.clients)
@click.option("--store", type=click.Choice(list(STORES)), default="sqlite")
@click.option("--timed/--untimed", default=True, help="Whether a missed deadline is a breach.")
@click.option(
    "--build",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=ROOT,
    help="The checkout to run.",
)
@click.option(
    "--schemathesis",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="Instead, run this schemathesis program against /openapi.json.",
)
def faults(store, build, schemathesis, **choices):
    """Break everything around a real server, and judge each answer. Linux only. Exit 1 on any breach."""
    # Nothing may go to a developer's own collector, or through a proxy.
    for name in [name for name in os.environ if name.startswith(("SENTRY_", "OTEL_"))]:
        del os.environ[name]
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = "127.0.0.1"
    plan, began = Plan(**choices), time.monotonic()

    def progress(scene, found):
        breaches = sum(map(len, found.breaches.values()))
        click.echo(
            f"{time.monotonic() - began:4.0f} s {len(found.answers):6} asked {breaches:3} breaches  "
            f"load {os.getloadavg()[0]:.1f}  {found.usage[-1]}  {scene.__name__}",
            err=True,
        )

    with World(store, build) as world:
        if schemathesis:
            sys.exit(schema.fuzz(world, schemathesis, plan.seed))
        found = run(world, plan, progress)
    click.echo(report(found, plan))
    sys.exit(1 if found.breaches else 0)


faults(prog_name="scripts/faults", show_default=True)
