"""Works out which fault of a plan a recovery is for. A fault is named by the ids of its nodes."""

from collections.abc import Sequence

from rescue_app.core.causes.catalogue import Cause
from rescue_app.core.nodes import JOB, Job


def nodes_at_fault(causes: Sequence[Cause]) -> dict[str, Cause]:
    """Map each node that has a fault of its own to its first cause, in the plan's order."""
    found: dict[str, Cause] = {}
    for cause in (each for each in causes if not each.advisory):
        for node in cause.nodes:
            found.setdefault(node, cause)
    return found


def first_fault(causes: Sequence[Cause]) -> tuple[str, ...]:
    """Return the nodes of the cause that the plan leads with."""
    return next((each.nodes for each in causes if not each.advisory), ())


def fault_of_job(job: Job, causes: Sequence[Cause]) -> tuple[str, ...]:
    """Return what an action on this job is for: the job, and its tables that an action can help."""
    helped = (c for c in causes if c.pipeline == job.pipeline and c.kind.helped_by and not c.advisory)
    tables = (node for cause in helped for node in cause.nodes if not node.startswith(JOB))
    return tuple(dict.fromkeys([job.id, *tables]))
