"""The part of dbt's node selection syntax that a manifest alone can answer."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, partial

from rescue_app.core.dbt_runs.history import Command
from rescue_app.dbt.manifest import Manifest, Node, Source, UpstreamModel, walk

_Index = dict[str, list[str]]  # unique ids, by each name that they answer to
_TERM = re.compile(r"(?P<up>\d*\+)?(?:(?P<method>[\w.]+):)?(?P<value>[^+@:]+)(?P<down>\+\d*)?")
# Not one of dbt's methods. A model's bare name would also select a folder of that name.
_BY_ID, _UNIQUE_ID = "unique id", re.compile(r"(model|seed|snapshot|source|test|unit_test|exposure)\.[^.]+\.")


def _prefixes(parts: Iterable[str], separator: str) -> list[str]:
    parts = list(parts)
    return [separator.join(parts[:size]) for size in range(1, len(parts) + 1)]


def _folders(path: str) -> list[str]:
    """As Windows or a shell's completion may write it."""
    return [part for part in re.split(r"[/\\]", path) if part not in ("", ".")]


def _by_file(node: Node) -> list[str]:
    return [
        each for name in _folders(node.original_file_path)[-1:] for each in (name, name.rpartition(".")[0])
    ]


def _by_name(node: Node) -> list[str]:
    if node.resource_type in ("source", "exposure") and not isinstance(node, UpstreamModel):
        return []
    return [node.name, node.selector, *_prefixes(node.fqn, "."), *_prefixes(node.fqn[1:], ".")]


def _by_source(node: Node) -> list[str]:
    if not isinstance(node, Source):
        return []
    own = (node.source_name, node.name)
    return [*_prefixes(own, "."), ".".join((node.package_name, *own))]


# What a node answers to, for each method.
_METHODS: dict[str, Callable[[Node], Iterable[str]]] = {
    "fqn": _by_name,
    "source": _by_source,
    "exposure": lambda node: [node.name] if node.resource_type == "exposure" else [],
    "tag": lambda node: node.tags,
    "path": lambda node: _prefixes(_folders(node.original_file_path), "/"),
    "file": _by_file,
    "package": lambda node: [node.package_name],
    "group": lambda node: [node.group or node.config.group or ""],
    "resource_type": lambda node: [node.resource_type],
    "config.materialized": lambda node: [node.config.materialized],
}


def checked_selector(selector: str) -> str:
    """Raises ValueError."""
    for term in re.split(r"[\s,]+", selector):
        if not (parts := _TERM.fullmatch(term)):
            raise ValueError(
                f"'{term}' is not a selector. Write one such as orders+, tag:daily or source:shop."
            )
        if parts["method"] and parts["method"] not in _METHODS:
            raise ValueError(f"The method '{parts['method']}' is not supported. Use {', '.join(_METHODS)}.")
    return selector


def selected(manifest: Manifest, selectors: Iterable[str]) -> set[str]:
    """Return the unique ids that match. As in dbt, a space means union and a comma means intersection."""
    indexes = cache(partial(_index, manifest))
    return {
        name
        for terms in " ".join(selectors).split()
        if terms.strip(",")
        for name in set.intersection(
            *(_matching(manifest, indexes, term) for term in terms.split(",") if term)
        )
    }


def tables_run_by(command: Command, manifest: Manifest) -> set[str] | None:
    """Return the tables that a dbt command selects. None for all, or if only dbt could tell."""
    if command.selector or not (command.select or command.exclude):
        return None
    try:
        wanted, unwanted = (
            selected(manifest, map(checked_selector, given)) for given in (command.select, command.exclude)
        )
    except ValueError:
        return None
    return ((wanted if command.select else set(manifest.tables)) - unwanted) & set(manifest.tables)


def unmatched(command: Command, manifest: Manifest) -> list[str]:
    """Return the terms of a command's `--select` that match no node. Those that only dbt can resolve do."""
    indexes, found = cache(partial(_index, manifest)), []
    for term in (term for word in command.select for term in word.split(",")):
        with suppress(ValueError):
            if not _matching(manifest, indexes, checked_selector(term)):
                found.append(term)
    return found


def _matching(manifest: Manifest, indexes: Callable[[str], _Index], term: str) -> set[str]:
    parts = _TERM.fullmatch(term)
    assert parts is not None
    value = "/".join(_folders(parts["value"])) if parts["method"] in (None, "path") else parts["value"]
    usual = _usual_method(parts["value"])
    index = indexes(parts["method"] or usual)
    spellings = [each for each in index if fnmatchcase(each, value)] if set(value) & set("*?[") else [value]
    found = {name for each in spellings for name in index.get(each, ())}
    return (
        found
        | _within(found, manifest.parents, parts["up"])
        | _within(found, manifest.children, parts["down"])
    )


def _usual_method(value: str) -> str:
    if _UNIQUE_ID.match(value):
        return _BY_ID
    if re.search(r"[/\\]", value):
        return "path"
    return "file" if value.lower().endswith((".sql", ".py", ".csv")) else "fqn"


def _index(manifest: Manifest, method: str) -> _Index:
    index: _Index = {}
    for name, node in manifest.everything.items():
        for spelling in [name] if method == _BY_ID else _METHODS[method](node):
            index.setdefault(spelling, []).append(name)
    return index


def _within(starts: set[str], neighbours: Callable[[str], Iterable[str]], operator: str | None) -> set[str]:
    if operator == "+":
        return set(walk(starts, neighbours))
    reached, edge = set(starts), starts
    for _ in range(int((operator or "0").strip("+"))):
        if not (edge := {each for name in edge for each in neighbours(name)} - reached):
            break
        reached |= edge
    return reached
