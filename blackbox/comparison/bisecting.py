"""`git bisect run` reads every code from 1 to 127 as "bad", except 125. So a 2 must never reach it."""

from collections.abc import Sequence
from pathlib import Path

from false_green import Invalid

from comparison.repository import WORKING_TREE, Repository

SKIP, ABORT = 125, 128
_CHECKS = Path(__file__).resolve().parents[1]
_COMMIT_UNDER_TEST = ("HEAD", "BISECT_HEAD", WORKING_TREE)


def is_meant(arguments: Sequence[str]) -> bool:
    """With --bisect, and also for a plain `git bisect run ... compare.py HEAD`."""
    if "--bisect" in arguments:
        return True
    if not any(argument in _COMMIT_UNDER_TEST for argument in arguments):
        return False
    try:
        return Repository.around(Path.cwd()).has_state("BISECT_START")
    except Invalid:
        return False


def refs_to_judge(repository: Repository, named: Sequence[str]) -> list[str]:
    refs = list(named) or ["HEAD"]
    if repository.has_state("BISECT_HEAD"):  # git bisect start --no-checkout, which leaves HEAD alone
        return ["BISECT_HEAD"] if len(refs) == 1 and refs[0] in _COMMIT_UNDER_TEST else refs
    if _CHECKS.is_relative_to(repository.root) and repository.changes_within_bisection(_CHECKS):
        raise Invalid(
            "these checks change within the commits being bisected, so each would be judged by its own; "
            "use `git bisect start --no-checkout`, or run a copy of this folder from outside the repository"
        )
    return refs
