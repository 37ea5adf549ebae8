"""The tables of all pipelines, by the names that `after` and `reads` can give them."""

from rescue_app.config.document import Document, Place
from rescue_app.config.schema import DbtTableSection, SettingsFile
from rescue_app.config.suggestions import suggest
from rescue_app.core import format
from rescue_app.core.nodes import TABLE, key_of


class TableNames:
    def __init__(self, document: Document, file: SettingsFile) -> None:
        self._document = document
        self._listings: dict[str, dict[str, list[str]]] = {}  # pipelines, by table and then warehouse
        self._by_dbt_name: dict[str, dict[str, None]] = {}
        for pipeline, section in file.pipelines.items():
            for index, table in enumerate(section.tables):
                listed = self._listings.setdefault(table.name, {}).setdefault(section.warehouse or "", [])
                if pipeline in listed:
                    place = ("pipelines", pipeline, "tables", index, "name")
                    document.complain(place, f"'{table.name}' is listed twice. Keep one.")
                listed.append(pipeline)
                if isinstance(table, DbtTableSection) and table.dbt:
                    dbt_name = table.dbt.unique_id.split(".", 2)[-1]
                    self._by_dbt_name.setdefault(dbt_name.casefold(), {})[table.name] = None
        self._by_folded: dict[str, list[str]] = {}
        for name in self._listings:
            self._by_folded.setdefault(name.casefold(), []).append(name)

    def id_of(self, name: str, warehouse: str) -> str:
        return f"{TABLE}{warehouse}/{name}" if len(self._listings[name]) > 1 else f"{TABLE}{name}"

    def keys(self, typed: str, place: Place, pipeline: str | None = None) -> list[str]:
        """Every listing of that table, or only `pipeline`'s own if it has one."""
        typed = typed.removeprefix(TABLE)
        found = self._matches(typed)
        if not found and "/" in typed:
            wanted, _, name = typed.partition("/")
            found = [each for each in self._matches(name) if each[1] == wanted]
        if own := [each for each in found if pipeline in each[2]]:
            found = [(name, warehouse, [pipeline or ""]) for name, warehouse, _ in own]
        if not found:
            hint = suggest(typed, [*self._listings, *self._by_dbt_name])
            self._document.complain(place, f"No pipeline lists a table '{typed}'. {hint}")
        elif len(found) > 1:
            choices = format.listed([f"{warehouse}/{name}" for name, warehouse, _ in found], 8)
            self._document.complain(place, f"'{typed}' is ambiguous. Write one of: {choices}.")
        return [
            key_of(each, self.id_of(name, warehouse))
            for name, warehouse, pipelines in found[:1]
            for each in pipelines
        ]

    def _matches(self, typed: str) -> list[tuple[str, str, list[str]]]:
        folded = typed.casefold()
        spelt_alike = [typed] if typed in self._listings else self._by_folded.get(folded)
        names = spelt_alike or list(self._by_dbt_name.get(folded, {}))
        return [(name, *listing) for name in names for listing in self._listings[name].items()]
