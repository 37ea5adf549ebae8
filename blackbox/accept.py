#!/usr/bin/env python3
"""Measures a running build against a criteria file, or recomputes an earlier run from its evidence.

Exit 0: every criterion is met. Exit 1: one is not. Exit 2: the test was invalid or could not run.
"""

import argparse
import json
import sys
from pathlib import Path

try:
    from acceptance import evidence, report
    from acceptance.criteria import Criteria, load_criteria
    from acceptance.values import differences, parse_json
    from false_green import RESULT_NAMES, Invalid, base_url, run_tool
except ImportError as error:
    print(f"INVALID: accept.py needs Python 3.11+ and the rest of its folder: {error}", file=sys.stderr)
    sys.exit(2)

CRITERIA_FILE, EVIDENCE_FILE, REPORT_FILE = "criteria.json", "evidence.jsonl", "report.json"


def measure(criteria: Criteria, url: str, folder: Path) -> report.Report:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Invalid(f"{folder} is not an empty folder; evidence is never overwritten, so choose a new one")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / CRITERIA_FILE).write_bytes(criteria.raw)
    evidence.collect(criteria, url, folder / EVIDENCE_FILE)
    # Read back from disk, so that the report rests on nothing that --verify will not have.
    computed = report.compute(criteria, evidence.load(folder / EVIDENCE_FILE, criteria))
    (folder / REPORT_FILE).write_text(json.dumps(computed, indent=2) + "\n", encoding="utf-8")
    return computed


def verify(folder: Path, agreed: Path | None) -> report.Report:
    criteria = load_criteria(folder / CRITERIA_FILE)
    if agreed and load_criteria(agreed).sha256 != criteria.sha256:
        raise Invalid(f"the run in {folder} used other criteria than {agreed}: their SHA-256 digests differ")
    computed = report.compute(criteria, evidence.load(folder / EVIDENCE_FILE, criteria))
    try:
        stored = parse_json((folder / REPORT_FILE).read_bytes())
    except (OSError, ValueError) as error:
        raise Invalid(f"cannot read {folder / REPORT_FILE}: {error}") from None
    if disagreements := list(differences(stored, computed)):
        lines = "".join(f"\n  {found.describe('reported', 'recomputed')}" for found in disagreements)
        raise Invalid(f"{folder / REPORT_FILE} disagrees with its evidence:{lines}")
    print("The report agrees with its evidence and criteria.")
    return computed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__,
        usage="%(prog)s CRITERIA --url URL --out DIR\n       %(prog)s [CRITERIA] --verify DIR",
    )
    parser.add_argument("criteria", nargs="?", type=Path, metavar="CRITERIA", help="a JSON criteria file")
    parser.add_argument("--url", help="the build's base URL (default: $PIPELINE_RESCUE_URL)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new or empty folder for the results")
    parser.add_argument("--verify", type=Path, metavar="DIR", help="recompute the run in DIR, offline")
    args = parser.parse_args()
    if args.verify:
        if args.url or args.out:
            parser.error("--verify makes no request and writes nothing, so it takes no --url or --out")
        result = verify(args.verify, args.criteria)
    elif args.criteria and args.out:
        result = measure(load_criteria(args.criteria), base_url(args.url), args.out)
    else:
        parser.error("give CRITERIA and --out DIR, or --verify DIR")
    print(report.render(result))
    return next(code for code, name in RESULT_NAMES.items() if name == result["verdict"])


if __name__ == "__main__":
    run_tool(main)
