"""From a stream of verdicts to a few incidents, and the notices that they are owed."""
