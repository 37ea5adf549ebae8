"""The parts of accept.py: criteria in, then evidence, then metrics, then a report."""
