"""A seeded fault campaign against a real server. `scripts/faults --help` lists its options."""
