"""What the content checks of a table do not cover."""

from collections.abc import Iterator, Sequence

from rescue_app.core import format
from rescue_app.core.checks.contents import content_facts, contents_key
from rescue_app.core.content import rules
from rescue_app.core.content.row_counts import FEWEST_LOADS
from rescue_app.core.escape import visible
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
    plan = facts.plan
    if plan.refused:
        why = "The warehouse fails our query on {}, so only the other columns are judged. Its log says why."
        yield "unreadable columns", _naming(why, plan.refused)
    if plan.protected:
        why = "A masking policy or policy tag covers {}, so only the other columns are judged."
        yield "protected columns", _naming(why, plan.protected)
    if facts.masked:
        why = "To us, {} is the same in every row, but dbt's tests pass. It seems to be masked for our role."
        yield "masked columns", _naming(why, facts.masked)
    if plan.unchecked_keys:
        why = "The declared key {} is not checked. Only three are, and only if we can group by them."
        yield "declared keys", _naming(why, plan.unchecked_keys)
    if plan.uncounted:
        why = (
            "A value could go missing from {} unseen. There are too many segment columns or values to count."
        )
        yield "segments", _naming(why, plan.uncounted)


def _naming(sentence: str, names: Sequence[str]) -> str:
    return sentence.format(visible(format.listed(names, 10)))


def _not_learnt(facts: ContentFacts) -> str | None:
    learnt = {each.grain for each in facts.comparisons if rules.is_learnt(each.grain, each.usual)}
    days = next((each.usual.loads for each in facts.comparisons if each.grain is Grain.DAY), None)
    if not learnt and days is None:
        return "Its usual contents are not learnt yet. Its next state will be compared with this one."
    if not learnt:
        return f"Its usual contents are not learnt yet: it has {days} of {FEWEST_LOADS} days of history."
    return None
