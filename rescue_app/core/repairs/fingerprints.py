"""Tells whether a table has been written between two investigations."""

from dataclasses import replace

from rescue_app.core.checks.contents import content_facts, contents_key
from rescue_app.core.content.reading import mark_of
from rescue_app.core.facts.bad_rows import Fingerprint
from rescue_app.core.facts.contents import Grain, Profile
from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation
from rescue_app.core.spec import digest


def fingerprint_of(situation: Situation, table: Table) -> Fingerprint | None:
    """Return the table's fingerprint, or None if it was not read live."""
    if (facts := situation.table_facts(table)) is None:
        return None
    contents = None if situation.refusal(contents_key(table)) else content_facts(situation, table)
    whole = (
        (each.loads[0].profile for each in contents.comparisons if each.grain is Grain.TABLE)
        if contents
        else ()
    )
    rows = facts.size.rows if facts.size and not facts.size.at_least else None
    file, _, writes = (facts.writes or "").rpartition(":")
    return Fingerprint(mark_of(replace(facts, writes=file)), next(map(_totals, whole), ""), rows, writes)


def carried_over(new: Fingerprint | None, old: Fingerprint | None) -> Fingerprint | None:
    """Keep what an earlier read showed of the rows, if they were not read now and show no write."""
    if new is None or old is None:
        return new or old
    return replace(new, contents=old.contents) if not (new.contents or new.may_differ_from(old)) else new


def _totals(profile: Profile) -> str:
    if not any(each.sized for each in profile.columns.values()):
        return ""  # so little is known of the rows that equal digests would mean nothing
    # A sum of floats varies in its last digits with the order of the rows.
    columns = {
        name: (each.nulls, each.sized, f"{each.log_sum:.9g}") for name, each in profile.columns.items()
    }
    return digest([profile.rows, columns])
