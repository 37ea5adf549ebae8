"""Where a job is defined, and what starts it."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from rescue_app.connectors.dagster.replies import Loaded, Location, Repository, Schedule, Sensor
from rescue_app.runtime.errors import SubjectError
from rescue_app.runtime.redaction import Redactor


@dataclass(frozen=True)
class Definition:
    location: str
    repository: Repository
    name: str

    @property
    def starters(self) -> list[Schedule | Sensor]:
        schedules = [each for each in self.repository.schedules if each.pipeline_name == self.name]
        sensors = (
            s for s in self.repository.sensors if any(t.pipeline_name == self.name for t in s.targets or ())
        )
        return [*schedules, *sensors]

    @property
    def running(self) -> list[Schedule | Sensor]:
        return [each for each in self.starters if each.state.status == "RUNNING"]

    @property
    def schedules(self) -> list[Schedule]:
        """The running schedules, or the stopped ones if nothing is running."""
        return [each for each in self.running or self.starters if isinstance(each, Schedule)]

    @property
    def is_partitioned(self) -> bool:
        return any(each.pipeline_name == self.name for each in self.repository.partition_sets)

    @property
    def partition_set(self) -> str | None:
        return next(
            (each.name for each in self.repository.partition_sets if each.pipeline_name == self.name), None
        )

    @property
    def place(self) -> dict[str, str]:
        return {"repositoryLocationName": self.location, "repositoryName": self.repository.name}

    def selector(self, key: str, name: str | None = None) -> dict[str, str]:
        return self.place | {key: name or self.name}


def split(connection_id: str) -> tuple[str | None, str]:
    """`JOB` or `LOCATION.JOB`. A job's name has no dot."""
    location, _, name = connection_id.rpartition(".")
    return location or None, name


def definitions(locations: list[Location]) -> Iterator[Definition]:
    for location in locations:
        for repository in location.code.repositories if isinstance(location.code, Loaded) else ():
            yield from (Definition(location.name, repository, job.name) for job in repository.jobs)


def find(locations: list[Location], connection_id: str, redact: Redactor) -> Definition | None:
    location, name = split(connection_id)
    found = [
        each for each in definitions(locations) if each.name == name and location in (None, each.location)
    ]
    if len(found) > 1:
        raise ambiguous(name, found[0].location, redact)
    return found[0] if found else None


def ambiguous(name: str, location: str, redact: Redactor) -> SubjectError:
    example = redact.name(f"{location}.{name}", 200)
    return SubjectError(
        f"Dagster has more than one job called {name}. Put its code location first, as in {example}."
    )


def unknown(locations: list[Location], connection_id: str, redact: Redactor) -> SubjectError:
    close = get_close_matches(split(connection_id)[1], [each.name for each in definitions(locations)], n=1)
    hint = f"Did you mean {redact.name(close[0], 100)}?" if close else "Check its name and base_url."
    return SubjectError(f"Dagster has no job called {connection_id}. {hint}")
