"""What the way in which a dbt project's results arrive leaves unseen."""

import shlex
from collections.abc import Sequence

from rescue_app.core import format
from rescue_app.core.dbt_runs.history import Run
from rescue_app.core.dbt_runs.tables import nodes_of
from rescue_app.core.graph import Graph


def project_gaps(
    graph: Graph, project: str, runs: Sequence[Run], *, has_log: bool, store_is_unread: bool
) -> dict[str, str]:
    """Return why each thing is unseen."""
    gaps = {}
    has_job = any(t.job or t.trigger for t, node in nodes_of(graph, project).values() if not node.is_source)
    if not (has_log or has_job or any(run.is_from_wrapper for run in runs)):
        gaps["dbt crashes"] = (
            "No log of dbt Core can be read, so a run that writes no results shows only once its models are "
            "late. Share dbt's `logs` folder beside `artifacts`, or run `rescue dbt -- build`."
        )
    builds = (run for run in runs if run.command.which in ("build", "run") and not run.is_from_wrapper)
    if (last := max(builds, key=lambda run: run.started_at, default=None)) and last.selected_nothing:
        command, when = shlex.join(["dbt", *last.command.arguments])[:200], format.moment(last.started_at)
        gaps["dbt selection"] = f"The last run, `{command}` at {when}, selected nothing. Check its selection."
    if store_is_unread:
        gaps["dbt uploads"] = (
            "The store cannot be read, so a failure that was sent to another process is unseen."
        )
    return gaps
