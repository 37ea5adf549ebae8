"""ISO 8601 text taken apart in SQL, for databases whose own casts miss some of its spellings."""


def iso_pattern(*, zoned: bool) -> str:
    # Only days that exist: a cast of 30 February would fail the whole query.
    days = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
    date = f"([12][0-9]{{3}}-({days})|[12][0-9]([02468][048]|[13579][26])-02-29)"
    time = "[T ]([01][0-9]|2[0-3]):[0-5][0-9][0-9:.]*"
    return f"^{date}{time} ?(Z|UTC|[+-][0-9:]{{2,5}})$" if zoned else f"^{date}({time})?$"


def wall_text(text: str) -> str:
    """Exactly YYYY-MM-DD HH:MM:SS, with missing fields as zero."""
    wall = f"REPLACE(REGEXP_SUBSTR({text}, '^.{{10}}[T ]?[0-9:]*'), 'T', ' ')"
    return f"CONCAT({wall}, SUBSTR('0000-00-00 00:00:00', LENGTH({wall}) + 1))"


def offset_minutes(text: str, integer: str) -> str:
    """Minutes east of UTC; zero for Z and UTC. `integer` is the dialect's name for that type."""
    found = f"COALESCE(NULLIF(REGEXP_SUBSTR(SUBSTR({text}, 12), '[+-][0-9:]+$'), ''), '+')"
    digits = f"RPAD(REPLACE({found}, ':', ''), 5, '0')"
    hours, minutes = (f"CAST(SUBSTR({digits}, {start}, 2) AS {integer})" for start in (2, 4))
    return f"(CASE WHEN SUBSTR({found}, 1, 1) = '-' THEN -1 ELSE 1 END * ({hours} * 60 + {minutes}))"
