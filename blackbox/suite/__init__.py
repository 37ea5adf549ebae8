"""The parts of scenarios.py: a small world around one build, and what the build must say about it."""
