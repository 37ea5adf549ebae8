"""What a dbt project says about a table's columns: what its tests require, and which its models read."""

import re
from collections.abc import Iterable

from rescue_app.core.escape import can_be_shown
from rescue_app.core.nodes import DbtTest
from rescue_app.core.spec import ContentRule
from rescue_app.dbt.manifest import Manifest, Node, walk

_NAME = re.compile(r'\w+|"[^"]+"|`[^`]+`')
_EVERY_COLUMN = re.compile(r"(\bselect(\s+distinct)?|[,.])\s*\*", re.IGNORECASE)
_MACRO = re.compile(r"\{\{-?\s*(?!(ref|source|config|this|var)\b)\w")


def declared_by(manifest: Manifest, table: str, tests: Iterable[DbtTest]) -> ContentRule:
    """Return the rules that dbt's tests declare. Only tests that fail on any wrong row count."""
    keys: list[tuple[str, ...]] = []
    not_null: list[str] = []
    for test in (manifest.everything[each.unique_id] for each in tests):
        about = test.test_metadata
        if about is None or not test.config.is_strict or table not in manifest.tested_by(test):
            continue
        names = about.arguments.combination_of_columns or (about.arguments.column_name,)
        if all(_NAME.fullmatch(name) and can_be_shown(name) for name in names):
            plain = tuple(name.strip('"`') for name in names)
            keys += [plain] if about.name in ("unique", "unique_combination_of_columns") else []
            not_null += plain if about.name == "not_null" else ()
    tested = dict.fromkeys(name for key in (*keys, not_null) for name in key)
    return ContentRule(tuple(keys), tuple(not_null), tested=tuple(tested))


def is_read_downstream(manifest: Manifest, table: str, column: str) -> bool:
    """Whether anything downstream may read the column. If that cannot be told, the answer is yes.

    Only a source's columns are searched for, because dbt itself fails a model that reads a column which
    another model no longer builds.
    """
    if table not in manifest.tables:
        return True

    def takers(name: str) -> list[str]:
        children = (each for each in manifest.children(name) if each in manifest.tables)
        return [each for each in children if _EVERY_COLUMN.search(_code(manifest.tables[each]))]

    word = re.compile(rf"(?<!\w){re.escape(column)}(?!\w)", re.IGNORECASE)
    for child in (each for holder in walk([table], takers) for each in manifest.children(holder)):
        model = manifest.tables.get(child)
        if model is None and child not in manifest.nodes and child not in manifest.unit_tests:
            return True  # an exposure or a metric
        if model and table in manifest.sources and (word.search(_code(model)) or _hides_names(model)):
            return True
    return False


def _code(model: Node) -> str:
    return model.compiled_code or model.raw_code


def _hides_names(model: Node) -> bool:
    return model.language != "sql" or not _code(model) or bool(_MACRO.search(_code(model)))
