"""Use cases. They join the adapters to the core."""
