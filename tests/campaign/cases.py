"""The seeded choice of what each investigation meets."""

from dataclasses import dataclass, field

from tests.campaign import replies

FRESH, LOCKED = "fresh", "locked"
BAD_TABLES = ("stale", LOCKED, "missing", "empty", "all NULL", "future")


@dataclass
class Case:
    """One pipeline's turn. Nothing else investigates that pipeline meanwhile."""

    script: list  # the replies about its connection, in order; the last repeats
    context: replies.Reply | None  # a fault in the calls that only inform the diagnosis
    people: int  # who all ask at once
    opens_page: bool
    pipeline: str = ""
    table: str = ""
    served: list = field(default_factory=list)  # filled in by the fake, as it serves
    in_flight: list = field(default_factory=list)  # served to the turn before, whose request may still run


def deal(random):
    """Endless. Every pass through the deck holds every kind of reply."""
    while True:
        deck = [[each] for each in (*replies.HARMFUL, *replies.HARMLESS, *[replies.WELL] * 20)]
        deck += [[replies.mutated(random)] for _ in range(10)]
        deck += [[random.choice(replies.PASSING), replies.WELL] for _ in range(2)]
        random.shuffle(deck)
        for script in deck:
            context = random.choice(replies.HARMFUL) if random.random() < 0.2 else None
            people = 3 if len(script) == 1 and random.random() < 0.1 else 1
            yield Case(script, context, people, opens_page=random.random() < 0.05)


def table_states(random, pipelines, *, locks):
    bad = [state for state in BAD_TABLES if locks or state != LOCKED]
    states = bad + [FRESH] * (len(pipelines) - len(bad))
    random.shuffle(states)
    return dict(zip(pipelines, states, strict=True))
