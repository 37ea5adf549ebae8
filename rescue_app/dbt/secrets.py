"""Hides the secrets that people have typed into a dbt project's labels, owners, paths and test names."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from rescue_app.dbt.errors import without_credentials
from rescue_app.dbt.manifest import TEST_TYPES, Manifest, Node
from rescue_app.runtime.redaction import Redactor

_TYPED = ("original_file_path", "fqn", "label", "url", "owner", "meta", "source_meta", "config")
_NAMES = ("name", "alias", "relation_name")  # a table keeps these, as they are needed to read it


def without_secrets(manifest: Manifest, redact: Redactor) -> Manifest:
    changed: dict[str, Any] = {}
    for kind in ("nodes", "sources", "exposures", "groups", "unit_tests"):
        nodes: dict[str, Node] = getattr(manifest, kind)
        hidden = {safe_id(name, redact): _node(node, kind, redact) for name, node in nodes.items()}
        if any(nodes.get(name) is not node for name, node in hidden.items()):
            changed[kind] = hidden
    if not changed:
        return manifest
    # A copy would keep the cached properties, and the old nodes in them.
    return Manifest.model_construct(
        **{name: getattr(manifest, name) for name in manifest.model_fields_set} | changed
    )


def safe_id(unique_id: str, redact: Redactor) -> str:
    """dbt spells a test's arguments into its id."""
    kind, dot, rest = unique_id.partition(".")
    return kind + dot + redact.data(rest) if kind in (*TEST_TYPES, "exposure") else unique_id


def _node(node: Node, kind: str, redact: Redactor) -> Node:
    is_table = kind in ("nodes", "sources") and node.resource_type not in TEST_TYPES
    hidden: Node = _fields(node, _TYPED if is_table or kind == "groups" else (*_TYPED, *_NAMES), redact)
    return hidden


def _fields(part: BaseModel, names: Collection[str], redact: Redactor) -> Any:
    given = {name: getattr(part, name) for name in part.model_fields_set.intersection(names)}
    changed = {name: new for name, value in given.items() if (new := _hidden(value, redact)) != value}
    return part.model_copy(update=changed) if changed else part


def _hidden(value: Any, redact: Redactor) -> Any:
    match value:
        case str():
            return without_credentials(value, redact)
        case list() | tuple():
            return type(value)(_hidden(each, redact) for each in value)
        case dict():
            return {key: _hidden(each, redact) for key, each in value.items()}
        case BaseModel():
            return _fields(value, ("name", "email", "meta"), redact)
    return value
