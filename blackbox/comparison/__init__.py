"""The parts of compare.py: from a git ref to an installed build, and from results to reports."""
