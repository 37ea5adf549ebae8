"""Decides whether a stored model has taken an input's bad rows, and whether it is rid of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from rescue_app.core.checks.builds import in_rows, last_write, stored_inputs
from rescue_app.core.facts.bad_rows import Fingerprint, RowHistory, Spell
from rescue_app.core.facts.dbt import Build
from rescue_app.core.nodes import Table
from rescue_app.core.repairs.fingerprints import carried_over, fingerprint_of
from rescue_app.core.repairs.incremental import (
    is_incremental,
    is_level,
    is_snapshot,
    mended_at,
    plain_run_is_enough,
    replaces_all,
    still_shows,
)
from rescue_app.core.repairs.timing import dated_builds
from rescue_app.core.repairs.witnesses import held_load, was_built_with
from rescue_app.core.situation import Situation


@dataclass(frozen=True)
class StoredModel:
    """One model that was read live, with what earlier investigations saw of it."""

    situation: Situation
    table: Table
    history: RowHistory
    own: Sequence[Spell]  # of the faults that its own checks found

    @cached_property
    def builds(self) -> list[Build] | None:
        return dated_builds(self.situation, self.table)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        found = fingerprint_of(self.situation, self.table)
        assert found is not None
        return found

    @cached_property
    def changed_at(self) -> datetime:
        """When the model was first seen as it is now."""
        is_same = not self.fingerprint.differs_from(self.history.fingerprint)
        return (is_same and self.history.changed_at) or self.situation.now

    def follow(self, above: Spell, witnesses: Sequence[Table]) -> Spell | None:
        """Return the model's spell for the fault that an input has or had, or None if it was spared.

        `witnesses` are the models whose rows show that they were built after the repair.
        """
        spell = next((each for each in self.history.spells if each.origin == above.origin), None)
        if spell and spell.ended_by:
            return replace(spell, presumed=spell.presumed and not self._has_moved_on(spell, above))
        if (spell := spell or self._taken(above)) is None:
            return self._near_miss(above, witnesses) or self._spared(above)
        if spell.ended_by:
            return spell
        if above.ended_by and (ended := self._rid(spell, above, above.ended_by, witnesses)):
            return ended
        if above.ended_by is None and above.until <= spell.looked_at and self.table in witnesses:
            return spell  # the input fails only on an old record, so keep this evidence for its next check
        # A read from before the repair cannot show, later on, that the model was written after it.
        earlier = spell.fingerprint if self.builds is None or spell.inputs_good_by == above.ended_by else None
        may_be_rebuilt = bool(self._cleaning(above) or (above.ended_by and self._may_be_written(spell)))
        may_be_rebuilt &= not still_shows(above, self.own, self.situation.now)
        return replace(
            spell,
            until=self.situation.now,
            looked_at=self.situation.now,
            fingerprint=carried_over(self.fingerprint, earlier),
            reloaded=above.reloaded,
            repaired_by=above.repaired_by,
            inputs_good_by=above.ended_by,
            held_load=held_load(self.situation, self.table),
            in_doubt=spell.in_doubt or above.in_doubt or may_be_rebuilt,
        )

    def _may_be_written(self, spell: Spell) -> bool:
        """Whether a model with no dated builds was written since the last look, or could have been unseen."""
        facts = self.situation.table_facts(self.table)
        is_shown = (facts and (facts.writes or facts.built_at)) or (
            spell.fingerprint and spell.fingerprint.contents
        )
        return self.builds is None and (not is_shown or self.fingerprint.differs_from(spell.fingerprint))

    def _spell(self, above: Spell, since: datetime | None, *, in_doubt: bool = False) -> Spell:
        now = self.situation.now
        return Spell(above.origin, since, now, now, repaired_by=above.repaired_by, in_doubt=in_doubt)

    def _taken(self, above: Spell) -> Spell | None:
        """Start a spell if the model was built while the input was bad."""
        if above.since and above.ended_by and above.until <= above.since:
            return None
        if self.builds is None:
            return self._taken_undated(above)
        during = (b for b in self.builds if above.ended_by is None or b.started_at < above.until)
        bad = [b for b in during if b.changed and (above.since is None or b.ended_at > above.since)]
        if bad:
            return self._spell(above, bad[0].started_at)
        # A column of build times shows only the last build. One before it may have fed other models.
        record = self.situation.record_of(self.table)
        is_unseen = not (record and record.builds) and not self._was_watched(above)
        if not (is_unseen and (later := self._cleaning(above))):
            return None
        spell = self._spell(above, above.since)
        return replace(spell, until=above.until, ended_by=later[0].ended_at, inputs_good_by=above.ended_by)

    def _taken_undated(self, above: Spell) -> Spell | None:
        written = last_write(self.situation, self.table)
        if above.since and (self.changed_at <= above.since or self._lacks_every_load_from(above.since)):
            return None
        if above.ended_by is None or self.changed_at <= above.looked_at:
            return self._spell(above, above.since)
        if self._was_watched(above) or (written and written.span.earliest >= above.ended_by):
            return None
        return self._spell(above, above.since, in_doubt=True)

    def _lacks_every_load_from(self, since: datetime) -> bool:
        """Whether the load times that the model carries stop short of the bad load."""
        rows = in_rows(self.situation, self.table)
        loads = (in_rows(self.situation, each) for each in stored_inputs(self.situation, self.table))
        return bool(rows and rows.span.earliest < since) and any(
            rows
            and load
            and load.origin == rows.origin
            and load.span.latest >= since
            and not rows.holds(load)
            for load in loads
        )

    def _was_watched(self, above: Spell) -> bool:
        return self.history.watched_at is not None and self.history.watched_at >= above.origin.found_at

    def _cleaning(self, above: Spell) -> list[Build]:
        """Return the builds since the input was last known to be bad that would have removed its rows."""
        later = [each for each in self.builds or () if above.ended_by and each.started_at >= above.until]
        if not is_incremental(self.table):
            # A snapshot that writes nothing already agrees with its input.
            return [each for each in later if each.changed or is_snapshot(self.table)]
        is_enough = plain_run_is_enough(self.situation, self.table, above)
        return [b for b in later if replaces_all(self.situation, self.table, b) or (is_enough and b.changed)]

    def _rid(self, spell: Spell, above: Spell, good_by: datetime, witnesses: Sequence[Table]) -> Spell | None:
        """Return the ended spell if the model no longer holds the bad rows."""
        builds, now = self._cleaning(above), self.situation.now
        sure = next((each for each in builds if each.started_at >= good_by), None)
        if not sure and still_shows(above, self.own, now):
            return None
        ended = replace(spell, fingerprint=self.fingerprint, repaired_by=above.repaired_by, in_doubt=False)
        ended = replace(ended, inputs_good_by=good_by)
        if sure:
            return replace(
                ended, until=(sure if spell.in_doubt else builds[0]).ended_at, ended_by=sure.ended_at
            )
        was_waiting = spell.inputs_good_by is not None
        differs = self.fingerprint.may_differ_from if was_waiting else self.fingerprint.differs_from
        is_written = differs(spell.fingerprint)
        at = mended_at(spell, self.own) or (now if is_written and self._is_level(above) else None)
        if builds and (at or self._follows(witnesses)):
            return replace(ended, until=builds[0].ended_at, ended_by=builds[-1].ended_at, presumed=not at)
        if at:
            return replace(ended, until=min(spell.until, at), ended_by=at)
        if is_incremental(self.table) or not is_written:
            return None
        if was_waiting or (self.builds is None and self._was_written_after(above)):
            return replace(ended, ended_by=now)
        is_shown = self.builds is None and (self._follows(witnesses) or self._caught_up(spell))
        return replace(ended, ended_by=now, presumed=True) if is_shown else None

    def _near_miss(self, above: Spell, witnesses: Sequence[Table]) -> Spell | None:
        """Deal with a model that was good, and whose last build may have come just before the repair."""
        if above.ended_by is None or above.inputs_good_by is not None:
            return None
        now, last = self.situation.now, self.builds[-1] if self.builds else None
        if last and not (last.changed and above.until <= last.started_at < above.ended_by):
            return None
        if last is None and not (above.looked_at < self.changed_at and self._was_watched(above)):
            return None
        is_right = (
            self.fingerprint.same_rows_as(self.history.fingerprint)
            or self._is_level(above)
            or (last is None and self._was_written_after(above))
        )
        if is_right or self._follows(witnesses):
            spell = self._spell(above, now)
            return replace(spell, fingerprint=self.fingerprint, ended_by=now, presumed=not is_right)
        spell = self._spell(above, last.started_at if last else above.since, in_doubt=True)
        return replace(spell, fingerprint=self.fingerprint, inputs_good_by=above.ended_by)

    def _spared(self, above: Spell) -> Spell | None:
        """Note with an empty spell that a model was not written until after the repair.

        Without dated builds, its next write could otherwise be taken for one from before the repair.
        """
        seen_at = self.situation.evidence[self.table.probe.key].observed_at
        if self.builds is not None or not (above.ended_by and seen_at and seen_at >= above.ended_by):
            return None
        if self.changed_at > above.looked_at or self.fingerprint.may_differ_from(self.history.fingerprint):
            return None
        at = above.until
        return replace(self._spell(above, at), until=at, ended_by=at, inputs_good_by=above.ended_by)

    def _caught_up(self, spell: Spell) -> bool:
        """Whether the model has taken what its inputs were rebuilt with, after a repair that we had seen."""
        is_same = self.fingerprint.same_rows_as(spell.fingerprint)
        written = last_write(self.situation, self.table)
        # A copied load time is the same in either order of the builds.
        is_in_order = written and held_load(self.situation, self.table) and not (is_same and written.column)
        return spell.repaired_by is not None and bool(is_same is False or is_in_order)

    def _follows(self, witnesses: Sequence[Table]) -> bool:
        return was_built_with(self.situation, self.table, witnesses)

    def _is_level(self, above: Spell) -> bool:
        is_sound = all(each.ended_by for each in self.own)
        return is_sound and is_level(self.situation, self.table, above.origin)

    def _was_written_after(self, above: Spell) -> bool:
        """Whether the model's time is later than the repair. A copied load time dates the inputs too."""
        written, rows = last_write(self.situation, self.table), in_rows(self.situation, self.table)
        loads = (in_rows(self.situation, each) for each in stored_inputs(self.situation, self.table))
        is_copy = rows and written == rows and any(load and load.value == rows.value for load in loads)
        good_by = above.repaired_by if is_copy else above.ended_by
        return bool(written and good_by and written.span.earliest >= good_by)

    def _has_moved_on(self, spell: Spell, above: Spell) -> bool:
        """Whether the model has surely been written since the repair."""
        return self._was_written_after(above) or self.fingerprint.differs_from(spell.fingerprint)
