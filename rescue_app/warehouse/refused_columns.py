"""Reads a table's contents around any column on which the read fails, so that the others are still judged."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from rescue_app.core.escape import showable
from rescue_app.core.evidence import Evidence, Obstacle
from rescue_app.core.facts.contents import ContentProbe
from rescue_app.runtime.deadline import Deadline
from rescue_app.runtime.errors import NameNotFound, OutOfTime, OverBudget, SourceBusy, SourceError
from rescue_app.warehouse import Warehouse
from rescue_app.warehouse.catalogue import find_table


def readable_contents(
    warehouse: Warehouse, probes: Sequence[ContentProbe], deadline: Deadline
) -> list[Evidence]:
    """As `Warehouse.contents`. Only a table that is read alone is searched for the columns at fault."""
    try:
        return warehouse.contents(probes, deadline)
    except SourceError as error:
        if probes[1:] or not _may_lie_in_a_column(error):
            raise
        name = probes[0].table.table
        table = warehouse.run(name, deadline, lambda session: find_table(session, name))
        names = [showable(each.name) for each in table.columns]
        if not (refused := _refused(probes[0], names, lambda probe: warehouse.contents([probe], deadline))):
            raise
    return warehouse.contents([replace(probes[0], refused=refused)], deadline)


def _may_lie_in_a_column(error: SourceError) -> bool:
    is_of_table = isinstance(error, NameNotFound | OutOfTime | OverBudget | SourceBusy)
    return not is_of_table and error.obstacle in (None, Obstacle.BAD_QUERY)


def _refused(
    probe: ContentProbe, names: Sequence[str], read: Callable[[ContentProbe], object]
) -> tuple[str, ...]:
    """Repeat the read on ever fewer columns. The answer is empty if it fails with none of them too."""

    def fails(part: Sequence[str]) -> bool:
        try:
            read(replace(probe, refused=tuple(name for name in names if name not in part)))
        except SourceError as error:
            if _may_lie_in_a_column(error):
                return True
            raise
        return False

    def search(suspects: Sequence[str]) -> Iterator[str]:
        middle = len(suspects) // 2
        for half in (suspects[:middle], suspects[middle:]):
            if half and fails(half):
                yield from search(half) if half[1:] else half

    return () if fails(()) else tuple(search(names))
