"""Stored investigations for pages. A large one takes seconds to decode, so the last few are kept."""

import threading
from collections import OrderedDict
from functools import cached_property

from rescue_app.core.situation import Situation
from rescue_app.services.investigate.answer import Answer
from rescue_app.services.investigate.inputs import Inputs
from rescue_app.services.investigate.stored import stored_answer, stored_inputs
from rescue_app.store import Store, StoredInvestigation

# In characters of JSON, each of which takes several bytes once decoded.
_WORTH_KEEPING = 200_000
_MOST_KEPT = 10_000_000  # besides the largest, which small ones must not push out


class Decoded:
    def __init__(self, stored: StoredInvestigation) -> None:
        self.outcome, self._stored = stored.outcome, stored
        self.size = len(stored.answer) + len(stored.inputs)

    @property
    def has_coverage(self) -> bool:
        """An earlier release did not record it. Within a text, JSON would escape the quotes."""
        return '"coverage":' in self._stored.answer

    @cached_property
    def answer(self) -> Answer:
        return stored_answer(self._stored)

    @cached_property
    def inputs(self) -> Inputs:
        return stored_inputs(self._stored)

    @cached_property
    def situation(self) -> Situation:
        return self.inputs.situation


class DecodedInvestigations:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._kept = OrderedDict[str, Decoded]()  # the one that was read longest ago first

    def get(self, investigation_id: str, *, keep: bool = True) -> Decoded | None:
        """Raises StoreError. A stored investigation never changes, but it may have been deleted."""
        store = self._store
        if found := self._kept.get(investigation_id):
            if not store.read(store.investigations.has, investigation_id):
                return None
        elif stored := store.read(store.investigations.get, investigation_id):
            found = Decoded(stored)
        return self._keep(found) if keep and found and found.size >= _WORTH_KEEPING else found

    def _keep(self, new: Decoded) -> Decoded:
        """Return the one that is kept, so that two people who ask together decode it once."""
        with self._lock:
            kept = self._kept.setdefault(new.outcome.id, new)
            self._kept.move_to_end(new.outcome.id)
            while sum(sorted(each.size for each in self._kept.values())[:-1]) > _MOST_KEPT:
                self._kept.popitem(last=False)
        return kept
