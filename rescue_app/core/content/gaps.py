"""What the content checks of a table do not cover."""

from collections.abc import Iterator

from rescue_app.core import format
from rescue_app.core.checks.contents import content_facts, contents_key
from rescue_app.core.content import rules
from rescue_app.core.content.row_counts import FEWEST_LOADS
from rescue_app.core.content.usual import may_lapse
from rescue_app.core.facts.contents import ContentFacts, Grain
from rescue_app.core.nodes import Table
from rescue_app.core.situation import Situation


def content_gaps(situation: Situation, table: Table) -> Iterator[tuple[str, str]]:
    evidence, facts = situation.evidence.get(contents_key(table)), content_facts(situation, table)
    if table.content is None or evidence is None:
        return
    if facts is None:
        yield "contents", f"Its contents were not read. {evidence.fallback_reason}"
        return
    if facts.outdated and evidence.observed_at:
        yield "contents", f"They were last read at {format.moment(evidence.observed_at)}. {facts.outdated}"
    elif said := " ".join(filter(None, (_not_learnt(facts), facts.unread))):
        yield "contents", said
    if missing := facts.plan.missing:
        yield "declared columns", f"It has no column {format.listed(missing)}, so that rule is not applied."
    yield from _left_out(facts)


def _left_out(facts: ContentFacts) -> Iterator[tuple[str, str]]:
    plan, rest = facts.plan, "so only the other columns are judged."
    kinds = (
        (
            "unreadable columns",
            plan.refused,
            f"The warehouse fails our query on {{}}, {rest} Its log says why.",
        ),
        ("protected columns", plan.protected, f"A masking policy or policy tag covers {{}}, {rest}"),
        (
            "masked columns",
            facts.masked,
            "The rule on {} is not applied. It seems to be masked for our role, and dbt's own test passes.",
        ),
        (
            "declared keys",
            plan.unchecked_keys,
            "The declared key {} is not checked. Only three are, and only if we can group by them.",
        ),
        (
            "segments",
            plan.uncounted,
            "A value could go missing from {} unseen. There are too many segment columns or values to count.",
        ),
        (
            "unsteady segments",
            _unsteady(facts),
            "A value could go missing from {} unseen, because others of its size have lately come and gone.",
        ),
    )
    for what, names, why in kinds:
        if names:
            yield what, why.format(format.listed(names, 10))


def _unsteady(facts: ContentFacts) -> tuple[str, ...]:
    found = (
        name
        for each in facts.comparisons
        for name, usual in each.usual.segments.items()
        if each.grain is not Grain.HOUR and any(may_lapse(usual, value) for value in usual.values)
    )
    return tuple(name for name in dict.fromkeys(found) if name in facts.plan.segments)


def _not_learnt(facts: ContentFacts) -> str | None:
    learnt = {each.grain for each in facts.comparisons if rules.is_learnt(each.grain, each.usual)}
    days = next((each.usual.loads for each in facts.comparisons if each.grain is Grain.DAY), None)
    if not learnt and days is None:
        return "Its usual contents are not learnt yet. Its next state will be compared with this one."
    if not learnt:
        return f"Its usual contents are not learnt yet: it has {days} of {FEWEST_LOADS} days of history."
    return None
