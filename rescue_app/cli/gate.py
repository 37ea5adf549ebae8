"""Asks a running server to investigate. A reply counts only if it is a valid answer about the same target."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from rescue_app.cli.remote import Json, NoAnswer, Remote, expecting_ours
from rescue_app.core import format
from rescue_app.runtime.clock import system_clock
from rescue_app.runtime.deadline import Deadline

T = TypeVar("T")

_TARGETS_AT_ONCE = 8
_CLOCKS_MAY_DIFFER = timedelta(minutes=1)


def investigate(remote: Remote, target: str, deadline: Deadline, *, compare: bool = True) -> Json:
    """Raises NoAnswer."""
    answer = remote.ask("POST", "/api/investigate", deadline, json={"target": target, "compare": compare})
    with expecting_ours(remote.url):
        verdict = answer["agentRun"]["decision"]["pipelineStatus"]
        # A verdict that its own checks contradict did not come from us.
        required = {check["status"] for check in answer["checks"] if check["mode"] == "REQUIRED"}
        if answer["target"] != target or verdict != ("Healthy" if required == {"PASS"} else "Needs review"):
            raise ValueError
        ends = datetime.fromisoformat(answer["validUntil"])
        if verdict == "Healthy" and ends + _CLOCKS_MAY_DIFFER < system_clock():
            raise NoAnswer(
                f"{remote.url} sent a verdict that ended at {format.moment(ends)}. "
                "Check both machines' clocks, and that nothing between them caches answers."
            )
    return answer


def investigate_all(
    remote: Remote, targets: Sequence[str], deadline: Deadline, *, compare: bool
) -> list[Json]:
    """In the order asked. With no target, every pipeline, by id. Raises NoAnswer."""
    turns = threading.Semaphore(_TARGETS_AT_ONCE)

    def one(target: str) -> Json:
        with turns:
            return investigate(remote, target, deadline, compare=compare)

    try:
        asked = targets or _begin(lambda: _pipelines(remote, deadline)).result(deadline.remaining)
        begun = [_begin(partial(one, target)) for target in dict.fromkeys(asked)]
        return [each.result(deadline.remaining) for each in begun]
    except TimeoutError:
        raise remote.late(deadline) from None


def blocks_itself(answers: Sequence[Json]) -> str | None:
    """Explain the loop if the Airflow DAG that runs this gate is itself a reason for the verdict."""
    dag = os.environ.get("AIRFLOW_CTX_DAG_ID")
    required = (check for answer in answers for check in answer["checks"] if check["mode"] == "REQUIRED")
    failed = (check["node"].partition("/") for check in required if check["status"] == "FAIL")
    if dag and any(kind.startswith("job:") and name == dag for kind, _, name in failed):
        return (
            "This gate runs in a DAG that is upstream of its target. Each run that it stops is a failed run, "
            "which stops the next one. Move the gate and the steps after it to a DAG of their own."
        )
    return None


def _pipelines(remote: Remote, deadline: Deadline) -> list[str]:
    listing = remote.ask("GET", "/api/pipelines", deadline)
    with expecting_ours(remote.url):
        if names := sorted(str(each["id"]) for each in listing["pipelines"]):
            return names
    raise NoAnswer(f"{remote.url} has no pipeline.")


def _begin(work: Callable[[], T]) -> Future[T]:
    """Start the work on a daemon thread.

    A pool's threads would delay the exit, since a DNS look-up cannot be interrupted.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
