#!/usr/bin/env python3
"""Installs each git ref in its own environment and runs the same scenario suite on all of them.

Exit 0: all pass. Exit 1: one fails. Exit 2: none fails, but one could not be judged.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

try:
    from comparison import bisecting, reports
    from comparison.patches import FOLDER, Patch, load_patches
    from comparison.repository import WORKING_TREE, Repository
    from comparison.trials import Bench, Build, Trial, overall
    from false_green import INVALID, MAX_SECONDS, PASS, Invalid, run_tool
    from processes import unwind_on_termination
except ImportError as error:
    print(f"INVALID: compare.py needs Python 3.11+ and the rest of its folder: {error}", file=sys.stderr)
    sys.exit(128 if "--bisect" in sys.argv else 2)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Invalid(f"{message}; see --help")  # argparse's own exit code would be "bad" to git bisect


def parse_arguments() -> argparse.Namespace:
    parser = Parser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("refs", nargs="*", metavar="REF", help="a git ref, or . for the working tree; REF+NAME adds a patch")
    add("--known-bad", action="store_true", help="also check that each patch to the last REF is caught")
    add("--bisect", action="store_true", help="for `git bisect run`: exit 125 if invalid, 128 on misuse")
    add("--repo", type=Path, default=Path(), metavar="DIR", help="default: the one around this directory")
    add("--json", type=Path, metavar="FILE", help="write every assertion's result")
    add("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="for each start and request (60)")
    add("--install-timeout", type=float, default=600, metavar="SECONDS", help="for each install (600)")
    args = parser.parse_intermixed_args()
    if args.bisect and (args.refs or args.known_bad):
        parser.error("--bisect judges the commit that git chose, so it takes no REF or --known-bad")
    if not (args.refs or args.bisect):
        parser.error("name a git ref, or . for the working tree")
    if not all(0 < seconds <= MAX_SECONDS for seconds in (args.timeout, args.install_timeout)):
        parser.error(f"a timeout must be above 0 and at most {MAX_SECONDS} seconds")
    for file in filter(None, (args.json, args.junit)):
        if file.is_dir() or not file.parent.is_dir():
            parser.error(f"cannot write {file}: name a file in a folder that exists")
    return args


def resolve(argument: str, repository: Repository, patches: dict[str, Patch]) -> Build:
    ref, plus, name = argument.rpartition("+")
    patch = patches.get(name) if plus else None
    ref = ref if patch else argument  # A tag may have a + of its own.
    try:
        commit = repository.commit_of(ref)
    except Invalid as error:
        hint = f"; the patches are {', '.join(patches)}" if plus and not patch else ""
        raise Invalid(f"{error}{hint}") from None
    return Build(ref, commit, ref == WORKING_TREE and repository.has_changes(), patch)


def run_trials(bench: Bench, builds: list[Build], known_bad: list[Patch]) -> list[Trial]:
    def run(build: Build) -> Trial:
        print(f"Judging {build.label} ...", file=sys.stderr, flush=True)
        return bench.run(build)

    trials = [run(build) for build in builds]
    base = trials[-1]
    for patch in known_bad:
        build = replace(base.build, patch=patch, must_be_caught=True)
        pointless = Trial(build, invalid=f"{base.build.label} does not pass, so a catch would prove nothing")
        trials.append(run(build) if base.exit_code == PASS else pointless)
    return trials


def main(bisect: bool) -> int:
    args = parse_arguments()
    unwind_on_termination()
    repository, patches = Repository.around(args.repo), load_patches()
    if args.known_bad and not patches:
        raise Invalid(f"there are no patches in {FOLDER}")
    refs = bisecting.refs_to_judge(repository, args.refs) if bisect else args.refs
    builds = [resolve(ref, repository, patches) for ref in refs]
    with tempfile.TemporaryDirectory(prefix="rescue-compare-") as folder:
        bench = Bench(repository, Path(folder), args.timeout, args.install_timeout)
        trials = run_trials(bench, builds, list(patches.values()) if args.known_bad else [])
    print(reports.as_text(trials))
    for file, render in ((args.json, reports.as_json), (args.junit, reports.as_junit)):
        if file:
            file.write_text(render(trials), encoding="utf-8")
    code = overall(trials)
    return bisecting.SKIP if bisect and code == INVALID else code


if __name__ == "__main__":
    under_bisect = bisecting.is_meant(sys.argv[1:])
    run_tool(lambda: main(under_bisect), bisecting.ABORT if under_bisect else INVALID)
