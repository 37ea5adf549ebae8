"""Accepting a change to a table's contents as expected, and undoing that."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from rescue_app.core.audit import Entry
from rescue_app.core.checks.contents import CONTENT, content_facts
from rescue_app.core.checks.model import Check
from rescue_app.core.checks.rebuilds import REBUILT
from rescue_app.core.content import acceptance
from rescue_app.core.content.acceptance import Acceptance
from rescue_app.core.evidence import Evidence
from rescue_app.core.facts.contents import ContentMemory
from rescue_app.core.incidents.model import name_of
from rescue_app.core.judgement import judge
from rescue_app.core.nodes import Table
from rescue_app.core.refusal import Refused
from rescue_app.core.repairs.history import recalled
from rescue_app.core.situation import Situation
from rescue_app.runtime.clock import Clock
from rescue_app.services.investigate.answer import Answer
from rescue_app.services.investigate.content_memory import as_record, memory_in, memory_keys
from rescue_app.services.investigate.investigator import Investigator
from rescue_app.services.investigate.sources import Sources
from rescue_app.services.investigate.stored import stored_situation
from rescue_app.store import Store, StoredInvestigation


@dataclass(frozen=True)
class Acceptances:
    """Each method raises Refused or StoreError, and ends with an investigation to show the result."""

    store: Store
    sources: Sources
    investigator: Investigator
    clock: Clock

    def accept(self, seen: StoredInvestigation, node: str, who: str, why: str) -> Answer:
        """Accept everything that this investigation found in one table, and its symptoms downstream."""
        situation, graph = stored_situation(seen), self.investigator.graph
        found = _covered(situation, node)
        if all(table.id != node for table in found):
            raise Refused("That investigation found nothing in the contents of that table.")
        if any(table.key not in graph.nodes for table in found) or seen.outcome.target not in graph.targets:
            raise Refused(
                "The settings have changed since that investigation. Investigate again, then accept."
            )
        by_memory = {memory_keys(self.sources.account_of(table), table): table for table in found}
        cache = self.store.read(self.store.cache.get, [key for keys in by_memory for key in keys])
        now, group = self.clock(), secrets.token_hex(8)
        changes: list[tuple[Acceptance, Evidence, Entry]] = []
        for keys, table in sorted(by_memory.items(), key=lambda each: each[1].id != node):
            before = memory_in(cache, keys)
            try:
                after = _accepted(situation, table, found[table], before, now)
            except Refused:
                if table.id == node:
                    raise
                continue
            own_id = secrets.token_hex(8) if changes else group
            findings = tuple(check.reason for check in found[table])
            made = Acceptance(
                own_id, table.pipeline, table.id, now, who, why, findings, keys, before, group=group
            )
            what = f"Accepted a change to {name_of(table.id)} as expected"
            entry = Entry(now, table.pipeline, who, what, why, "baseline", seen.outcome.id)
            changes.append((made, as_record(after, now), entry))
        self.store.acceptances.put(changes)
        return self.investigator.investigate_alone(seen.outcome.target)

    def undo(self, acceptance_id: str, who: str) -> Answer:
        """Take back an acceptance, in every table that it covered."""
        targets = self.investigator.graph.targets
        chosen = self.store.read(self.store.acceptances.get, acceptance_id)
        if chosen is None or chosen.node not in targets:
            raise Refused("No accepted change of a watched table has that id.")
        now, others, changes = self.clock(), self.of_nodes(targets), []
        together = acceptance.made_together(chosen, others)
        for each in together:
            memory = acceptance.undo(each, others, now)
            what = f"Undid an accepted change to {name_of(each.node)}"
            entry = Entry(now, each.pipeline, who, what, f"{each.who} had accepted it.", "baseline", each.id)
            changes.append((replace(each, undone_at=now, undone_by=who), as_record(memory, now), entry))
        self.store.acceptances.put(changes)
        return self.investigator.investigate_all(dict.fromkeys(each.node for each in together))[0]

    def of_nodes(self, nodes: Iterable[str], since: datetime | None = None) -> list[Acceptance]:
        return self.store.read(self.store.acceptances.of_nodes, set(nodes), since)


def _covered(situation: Situation, node: str) -> dict[Table, list[Check]]:
    """Return the findings in this table, and in each table whose findings are only its symptoms."""
    judgement = judge(situation)
    roots, found = judgement.diagnosis.symptoms, {}
    for table in situation.scope.tables:
        if checks := [each for each in judgement.by_node[table.key] if _can_be_accepted(each)]:
            found[table] = checks
    # Accepting a new fault must not excuse the rebuild that an earlier one still needs.
    of_rebuild = any(_awaits_rebuild(checks) for table, checks in found.items() if table.id == node)
    return {
        table: checks
        for table, checks in found.items()
        if table.id == node
        or (
            all(c in roots and roots[c].id == node for c in checks)
            and (of_rebuild or not _awaits_rebuild(checks))
        )
    }


def _accepted(
    situation: Situation, table: Table, checks: list[Check], before: ContentMemory, now: datetime
) -> ContentMemory:
    facts = situation.table_facts(table)
    layout = facts.columns if facts and facts.known_layout else None
    awaits = _awaits_rebuild(checks) and before.accepted_at == recalled(situation, table).accepted_at
    return acceptance.accept(before, content_facts(situation, table), layout, now, awaits_rebuild=awaits)


def _can_be_accepted(check: Check) -> bool:
    return check.id == REBUILT or (check.failed and check.id.startswith(CONTENT))


def _awaits_rebuild(checks: Iterable[Check]) -> bool:
    return any(check.id == REBUILT for check in checks)
