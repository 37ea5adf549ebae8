"""The nouns and advice of one kind of job. Each connector declares them, and they are stored in the `Job`."""

from dataclasses import dataclass, field

from rescue_app.core.json_fields import OMIT_IF_NONE


@dataclass(frozen=True)
class Advice:
    """A connector's replacement for the catalogue's text about one cause."""

    cause: str
    title: str | None = field(default=None, metadata=OMIT_IF_NONE)
    action: str | None = field(default=None, metadata=OMIT_IF_NONE)
    next_check: str | None = field(default=None, metadata=OMIT_IF_NONE)
    risk_note: str | None = field(default=None, metadata=OMIT_IF_NONE)
    done_when: str | None = field(default=None, metadata=OMIT_IF_NONE)


@dataclass(frozen=True)
class Wording:
    """Each noun must read well after "a", and with an "s"."""

    job: str = "connection"
    run: str = "sync"
    step: str = "step"  # a part of a run
    advice: tuple[Advice, ...] = ()
    # The risk of triggering a run, if a run can do more than read new data.
    run_risk: str | None = field(default=None, metadata=OMIT_IF_NONE)
    # What the `sync` action does, if that is not always one plain run.
    run_action: str | None = field(default=None, metadata=OMIT_IF_NONE)


USUAL_WORDING = Wording()
