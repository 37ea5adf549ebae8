"""Finds dbt runs that left a table unreported: they crashed, went silent or selected nothing."""

from collections.abc import Collection, Sequence

from rescue_app.core.dbt_runs.history import Run
from rescue_app.core.facts.dbt import Attempt, Crash, Result
from rescue_app.core.nodes import DbtNode

# Seeds are left out of `build`, or `dbt run` could never make up for one that crashed.
_BUILDS = {"build": ("model", "snapshot"), "run": ("model",), "seed": ("seed",), "snapshot": ("snapshot",)}


class Crashes:
    def __init__(self, runs: Collection[Run]) -> None:
        self._commands = {run.id: (run.command, run.target) for run in runs}
        in_order = sorted(runs, key=lambda run: run.started_at)
        self._idle = {(run.command, run.target): run for run in in_order if _is_idle(run)}
        finished = [run for run in runs if run.ended_at and not run.crash and not _is_idle(run)]
        unreported = (run for run in runs if run.crash or not run.ended_at)
        builds = (run.started_at for run in finished if run.command.which in (*_BUILDS, "test"))
        self._last_finished = max(builds, default=None)
        # The newest that is known to have crashed comes first, then the one that is silent for longest.
        self._open = [
            (run, frozenset(run.nodes))
            for run in sorted(unreported, key=_urgency)
            if not any(_repeats(later, run) for later in finished)
        ]

    def of(self, node: DbtNode, own: Sequence[Attempt], of_tests: Sequence[Attempt]) -> Crash | None:
        for run, selected in self._open:
            is_test = run.command.which == "test"
            wanted = bool(node.tests) if is_test else node.resource_type in _BUILDS.get(run.command.which, ())
            if not wanted or (selected and node.unique_id not in selected):
                continue
            attempts = [*own, *of_tests] if is_test else own
            if not attempts and self._came_after(node, run):
                continue
            if any(
                each.result is not Result.SKIPPED and each.ended_at >= run.started_at for each in attempts
            ):
                continue
            if not attempts or any(_aims_at(run, each.target) for each in attempts):
                return Crash(run.id, run.started_at, run.heard_at, _arguments(run), run.crash, run.error)
        return self._passed_over(own[0]) if own else None

    def _passed_over(self, last: Attempt) -> Crash | None:
        """Return a later run of the command that last built the node, if that run selected nothing."""
        command = self._commands.get(last.run)
        if not (run := self._idle.get(command) if command else None) or run.started_at < last.ended_at:
            return None
        return Crash(run.id, run.started_at, run.started_at, _arguments(run), "ended", selected_nothing=True)

    def _came_after(self, node: DbtNode, run: Run) -> bool:
        """Whether the node was added after dbt recovered, so that the crashed run never selected it."""
        times = (node.parsed_at, self._last_finished)
        return all(at and at > (run.ended_at or run.heard_at) for at in times)


def _is_idle(run: Run) -> bool:
    """A named selector may select by state too, but only dbt can resolve it."""
    return run.selected_nothing and bool(run.command.select) and not run.command.selects_by_state


def _arguments(run: Run) -> tuple[str, ...]:
    return *run.command.arguments, *(("--target", run.target) if run.target else ())


def _urgency(run: Run) -> tuple[bool, float]:
    return not run.crash, -run.started_at.timestamp() if run.crash else run.heard_at.timestamp()


def _repeats(later: Run, run: Run) -> bool:
    """Whether the same command has since run to its end, so that any node it left out was never selected."""
    return (
        later.command == run.command
        and len(run.command.arguments) > 1
        and later.started_at >= (run.ended_at or run.started_at)
        and _aims_at(run, later.target)
    )


def _aims_at(run: Run, target: str) -> bool:
    if run.default_target is None:  # so the default may be any target
        return not run.target or not target or run.target == target
    return (run.target or run.default_target) == (target or run.default_target)
