"""A window of planned work, as the settings, the page and the API take it."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from rescue_app.config.document import Document
from rescue_app.config.fields import Cron, Duration, Section, Text, Texts, Zone
from rescue_app.core.graph import Graph
from rescue_app.core.incidents.maintenance import LONGEST, Window, ever_ends
from rescue_app.core.spec import digest
from rescue_app.core.target_names import no_target_called, only_target_called

_YEARS = range(2000, 2200)


def _moment(value: object) -> datetime:
    try:
        if (found := datetime.fromisoformat(str(value))).year in _YEARS:
            return found
    except ValueError:
        pass
    raise ValueError(f"'{str(value)[:60]}' is not a time. Write one like 2027-01-09T22:00:00Z.")


Moment = Annotated[datetime, BeforeValidator(_moment), WithJsonSchema({"type": "string"})]


class MaintenanceSection(Section):
    targets: Texts = Field(min_length=1, max_length=2000)
    why: Text
    starts: Moment | None = Field(None, alias="from")
    until: Moment | None = None
    duration: Duration | None = None
    cron: Cron | None = None
    timezone: Zone = "UTC"  # also of a time that names no offset

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if self.cron and (self.until or not self.duration):
            raise ValueError("A recurring window takes `cron` and `duration`, and no `until`.")
        if bool(self.until) == bool(self.duration):
            raise ValueError("A window must end. Give either `until` or `duration`.")
        if self.cron and self.duration and not ever_ends(self.cron, self.duration):
            raise ValueError("Each run would last into the next, so the window would not end. Shorten it.")
        return self

    def with_target_ids(self, graph: Graph) -> Self:
        """Replace each title or name by its target's id. Raises ValueError."""
        ids = {typed: only_target_called(graph, typed) for typed in self.targets}
        if unknown := [typed for typed, found in ids.items() if found is None]:
            raise ValueError(no_target_called(graph, unknown[0]))
        return self.model_copy(update={"targets": tuple(ids[each] for each in self.targets)})

    def window(self, who: str | None = None, now: datetime | None = None) -> Window:
        """Raises ValueError. With `now`, it may leave out its start."""
        start = self._zoned(self.starts) if self.starts else now
        if start is None and not self.cron:
            raise ValueError("Say when it starts: give `from`, or `cron` for one that recurs.")
        duration = self.duration or (self.until and start and self._zoned(self.until) - start)
        if not duration or duration.total_seconds() < 0:
            raise ValueError("`until` must be later than `from`, which is now if it is left out.")
        if duration > LONGEST:
            raise ValueError(f"A window can last at most {LONGEST.days} days.")
        return Window(
            id=digest([self.model_dump_json(), who, now and now.replace(microsecond=0)]),
            targets=tuple(dict.fromkeys(self.targets)),
            why=self.why,
            duration=duration,
            starts_at=start if self.starts or not self.cron else None,
            cron=self.cron,
            timezone=self.timezone,
            who=who,
        )

    def _zoned(self, moment: datetime) -> datetime:
        return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(self.timezone)).astimezone(UTC)


def windows_of(document: Document, sections: Sequence[MaintenanceSection], graph: Graph) -> Iterator[Window]:
    for index, section in enumerate(sections):
        try:
            yield section.with_target_ids(graph).window()
        except ValueError as error:
            document.complain(("maintenance", index), str(error))
