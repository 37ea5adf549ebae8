"""Everything that decides. Pure functions over frozen values: no I/O and no clock."""
