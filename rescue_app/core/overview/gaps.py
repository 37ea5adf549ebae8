"""What is not watched anywhere on the graph, ranked by the dashboards that depend on it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rescue_app.core.checks.nodes import why_not_checked
from rescue_app.core.graph import Graph
from rescue_app.core.nodes import Dashboard, Gap, Table
from rescue_app.core.overview.closing import Closing, closing
from rescue_app.core.spec import digest
from rescue_app.core.standing import Lapse, Standing


@dataclass(frozen=True)
class RankedGap:
    gap: Gap
    dashboards: int


@dataclass(frozen=True)
class GapGroup:
    """The gaps of one pipeline that are closed in the same way."""

    key: str
    pipeline: str | None  # None for dashboards
    closing: Closing  # for the first of them
    gaps: tuple[RankedGap, ...]
    dashboards: tuple[Dashboard, ...]


def gap_groups(graph: Graph, own: Mapping[str, Standing]) -> list[GapGroup]:
    alike: dict[tuple[str | None, str], dict[tuple[str, str], RankedGap]] = {}
    for pipeline, gap in _gaps(graph, own):
        ranked = RankedGap(gap, len(graph.dashboards_fed(_keys(graph, pipeline, gap))))
        title = closing(graph, pipeline, gap).title
        alike.setdefault((pipeline, title), {}).setdefault((gap.node, gap.what), ranked)
    groups = []
    for (pipeline, title), found in alike.items():
        gaps = tuple(sorted(found.values(), key=lambda each: -each.dashboards))
        fed = graph.dashboards_fed(key for each in gaps for key in _keys(graph, pipeline, each.gap))
        first = closing(graph, pipeline, gaps[0].gap)
        groups.append(GapGroup(digest([pipeline, title]), pipeline, first, gaps, fed))
    return sorted(groups, key=lambda each: (-len(each.dashboards), each.closing.by_itself, -len(each.gaps)))


def never_read(graph: Graph, own: Mapping[str, Standing]) -> set[str]:
    """The jobs and tables whose gaps are not known, as nothing has read them under today's rules."""
    return {graph.nodes[key].id for key, each in own.items() if not _is_noted(each)}


def _is_noted(standing: Standing) -> bool:
    return bool(standing.outcome and standing.outcome.notes) and standing.lapse is not Lapse.RULES_CHANGED


def _gaps(graph: Graph, own: Mapping[str, Standing]) -> Iterator[tuple[str | None, Gap]]:
    for pipeline in graph.pipelines.values():
        yield from ((pipeline.id, gap) for gap in pipeline.gaps)
    for key, node in graph.nodes.items():
        if isinstance(node, Dashboard):
            why = "" if node.is_checked else why_not_checked(node)
            for name in node.bare_pipelines:
                yield from ((name, Gap(job.id, "tables", why)) for job in graph.members(name))
            if why and not node.bare_pipelines:
                yield None, Gap(node.id, "tables", why)
        elif isinstance(node, Table) and node.unchecked:
            yield node.pipeline, Gap(node.id, "tables", node.unchecked)
        elif _is_noted(own[key]) and (outcome := own[key].outcome) and outcome.notes:
            for what, why in outcome.notes.gaps:
                yield node.pipeline, Gap(node.id, what, why, what in outcome.notes.unknowable)


def _keys(graph: Graph, pipeline: str | None, gap: Gap) -> list[str]:
    members = graph.members(gap.node) if gap.node in graph.targets else []
    return [node.key for node in members if node.pipeline == pipeline]
