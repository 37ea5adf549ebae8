"""Explains a model that awaits a rebuild after a repair, and words the rebuild that ends a repair."""

from collections.abc import Sequence

from rescue_app.core import format
from rescue_app.core.causes.catalogue import Certainty, Rebuild, Stage
from rescue_app.core.causes.commands import FULL_REFRESH, build_command
from rescue_app.core.causes.notes import Notes, Suspicion
from rescue_app.core.causes.symptoms import Symptoms
from rescue_app.core.checks.model import ChecksByNode
from rescue_app.core.checks.rebuilds import AWAITING_REBUILD, needs_full_refresh
from rescue_app.core.nodes import Table, key_of
from rescue_app.core.repairs.faults import bad_rows
from rescue_app.core.repairs.incremental import is_incremental, is_snapshot
from rescue_app.core.repairs.timing import is_stored_model
from rescue_app.core.situation import Situation


def diagnose_rebuilds(situation: Situation, checks: ChecksByNode, symptoms: Symptoms, notes: Notes) -> None:
    """Add a cause at each first model that awaits a rebuild. The bad rows in and below it are its symptoms.

    While a table upstream still has bad rows, a rebuild would not help, so that table is the cause.
    """
    first_bad: dict[str, Table | None] = {}
    awaiting = {}
    for table in situation.scope.tables:
        root = next(filter(None, map(first_bad.get, table.after)), None)
        own = next((each for each in checks[table.key] if each.code == AWAITING_REBUILD), None)
        bad = list(dict.fromkeys(each.check for each in bad_rows(situation, table, checks[table.key])))
        if own and root:
            symptoms.add(own, root)
        elif own:
            root, awaiting[table.key] = table, own
        if root and root.key in awaiting and (awaiting[root.key].failed or not bad):
            for check in (each for each in bad if each not in symptoms):
                symptoms.add(check, root)
        first_bad[table.key] = root or (table if bad else None)
    for key, check in awaiting.items():
        certainty = Certainty.CONFIRMED if check.failed else Certainty.LIKELY
        cited = check, *symptoms.of.get(key, ())
        notes.suspicions.append(Suspicion(AWAITING_REBUILD, certainty, Stage.TRANSFORM, check.reason, cited))


def rebuild_for(situation: Situation, group: Sequence[Suspicion]) -> Rebuild | None:
    """Return the rebuild that ends the repair of this cause, or None if it leaves no bad rows behind."""
    leads = [each.checks[0] for each in group]
    tables = [situation.scope.nodes.get(key_of(lead.pipeline or "", lead.node)) for lead in leads]
    is_awaited = group[0].id == AWAITING_REBUILD
    starts = [
        table
        for table, each in zip(tables, group, strict=True)
        if isinstance(table, Table)
        if is_awaited or any(bad_rows(situation, table, [c for c in each.checks if c.node == table.id]))
    ]
    # A model that was not built has a command of its own.
    is_unbuilt = group[0].stage is Stage.TRANSFORM and not is_awaited
    return rebuild_from(situation, starts, after_repair=not is_awaited) if starts and not is_unbuilt else None


def rebuild_from(situation: Situation, starts: Sequence[Table], *, after_repair: bool) -> Rebuild | None:
    """Say how to rebuild these tables' models. None if no stored model is built from them.

    With `after_repair`, the tables themselves are repaired first, by hand or by their own next build.
    """
    scope, reached = situation.scope, {table.key: table for table in starts}
    for table in scope.tables:
        if not reached.keys().isdisjoint(table.after):
            reached[table.key] = table
    tables = [table for table in scope.tables if table.key in reached]
    beyond = [each for each in scope.beyond if each.key in reached]
    in_full = any(needs_full_refresh(situation, each) for each in tables)
    selected: dict[str, list[str]] = {}
    for table in tables:
        parents = (reached[key].dbt for key in table.after if key in reached)
        if table.dbt and not any(each and each.project == table.dbt.project for each in parents):
            selected.setdefault(table.dbt.project, []).append(table.dbt.selector)
    for project, selector in (pair for each in beyond for pair in each.selectors):
        selected.setdefault(project, []).append(selector)
    targets = {t.dbt.project: record.target for t in tables if t.dbt and (record := situation.record_of(t))}
    commands = (
        build_command(each, targets.get(name, ""), [FULL_REFRESH] * in_full)
        for name, each in selected.items()
    )
    others = [
        *(
            t.name
            for t in tables
            if not t.dbt and is_stored_model(situation, t) and not (after_repair and t in starts)
        ),
        *(name for each in beyond for name in each.others),
    ]
    found = list(dict.fromkeys(filter(None, commands)))
    if not (found or others):
        return None
    said = [f"The command is {', and then '.join(f'`{each}`' for each in found)}."] if found else []
    if names := list(dict.fromkeys(others)):
        order = ", in that order" if len(names) > 1 else ""
        said.append(f"Run whatever builds {format.listed(names, 8)}{order}.")
    if after_repair and not in_full and (own := [each.name for each in starts if is_incremental(each)]):
        said.append(
            f"Add `{FULL_REFRESH}` if the bad rows are still in {format.listed(own)}: a plain run keeps them."
        )
    if any(map(is_snapshot, tables)):
        said.append("A snapshot keeps the bad rows as past versions, until you delete them.")
    if kept := [each.name for each in tables if in_full and each.dbt and each.dbt.never_refreshed]:
        said.append(f"dbt ignores that flag for {format.listed(kept)}, so correct those rows by hand.")
    return Rebuild(" ".join(said), next(iter(found), None), in_full, after_repair)
