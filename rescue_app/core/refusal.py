class Refused(Exception):
    """What a person asked for cannot be done as things stand. The message tells them why."""
