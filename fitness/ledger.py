"""Results and rulings on disk. Each is a file that is written once, so runs can overlap and folders merge."""

import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from fitness.results import Result, Ruling

Record = TypeVar("Record", Result, Ruling)


class LedgerError(Exception):
    """The message names the file and the cause."""


@dataclass(frozen=True)
class Ledger:
    folder: Path

    def add_result(self, result: Result) -> None:
        self._write(self.folder / "results" / f"{result.id}.json", result)

    def add_ruling(self, ruling: Ruling) -> None:
        self._write(self.folder / "rulings" / f"{ruling.result}-{secrets.token_hex(4)}.json", ruling)

    def results(self) -> list[Result]:
        return self._read("results", Result)

    def rulings(self) -> list[Ruling]:
        return self._read("rulings", Ruling)

    def result(self, result_id: str) -> Result:
        for each in self.results():
            if each.id == result_id:
                return each
        raise LedgerError(f"{self.folder} holds no result with the id {result_id!r}.")

    def ruling_on(self, result: Result) -> Ruling | None:
        """The latest on the same input and rubric. It is about the code, so it outlives one run."""
        asked = (result.input_digest, result.rubric_digest)
        same = [each for each in self.rulings() if (each.input_digest, each.rubric_digest) == asked]
        return same[-1] if same else None

    def _write(self, path: Path, record: BaseModel) -> None:
        unfinished = path.with_suffix(".part")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished.write_text(record.model_dump_json(indent=2) + "\n", encoding="utf-8")
            unfinished.replace(path)
        except OSError as error:
            raise LedgerError(f"{path}: Cannot write it: {error.strerror}.") from None

    def _read(self, kind: str, model: type[Record]) -> list[Record]:
        """Oldest first. A damaged file stops the command: skipping it would skew the figures."""
        records = []
        for path in (self.folder / kind).glob("*.json"):
            try:
                records.append(model.model_validate_json(path.read_bytes()))
            except OSError as error:
                raise LedgerError(f"{path}: Cannot read it: {error.strerror}.") from None
            except ValidationError:
                raise LedgerError(f"{path}: It is damaged. Restore or delete it.") from None
        return sorted(records, key=lambda record: record.at)
