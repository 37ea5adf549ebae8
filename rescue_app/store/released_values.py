"""Hides the segment values that earlier releases remembered in plain text, outside their investigations."""

import secrets
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from sqlalchemy import Column, Connection, select

from rescue_app.core.content import privacy
from rescue_app.core.content.acceptance import Acceptance
from rescue_app.core.evidence import Evidence
from rescue_app.core.facts.contents import ContentMemory
from rescue_app.core.trails.tables import TableTrail
from rescue_app.store import tables
from rescue_app.store.database import StoreError, decode, encode

T = TypeVar("T")


def hide_remembered_values(connection: Connection) -> None:
    keys: defaultdict[str, str] = defaultdict(lambda: secrets.token_hex(16))

    def key_for(name: str) -> str:
        """All that is remembered of one table shares a key."""
        return keys[name.removesuffix(":trail").rpartition(":")[0]]

    def of_memory(name: str, memory: ContentMemory) -> ContentMemory:
        return memory if memory.digest_key else privacy.with_key(memory, key_for(name))

    def of_record(name: str, record: Evidence) -> Evidence:
        memory = record.facts
        return replace(record, facts=of_memory(name, memory)) if isinstance(memory, ContentMemory) else record

    def of_trail(name: str, trail: TableTrail) -> TableTrail:
        key = key_for(name)
        hidden = replace(trail, segments=privacy.labelled(trail.segments, key), key_id=privacy.id_of(key))
        return trail if trail.key_id else hidden

    def of_acceptance(_: str, made: Acceptance) -> Acceptance:
        return replace(made, before=of_memory(made.keys[0], made.before))

    if connection.dialect.name == "sqlite":  # or the old text would stay in the file's free pages
        connection.exec_driver_sql("PRAGMA secure_delete = ON")
    cached = tables.evidence_cache.c.key
    _rewrite(connection, cached, "%:contents", Evidence, of_record)
    _rewrite(connection, cached, "%:chosen", Evidence, of_record)
    _rewrite(connection, cached, "%:contents:trail", TableTrail, of_trail)
    _rewrite(connection, tables.acceptances.c.id, "%", Acceptance, of_acceptance)


def _rewrite(
    connection: Connection, key: Column[str], pattern: str, kind: type[T], change: Callable[[str, T], T]
) -> None:
    table = key.table
    for name in connection.scalars(select(key).where(key.like(pattern))).all():
        text = connection.execute(select(table.c.value).where(key == name)).scalar_one()
        with suppress(StoreError):  # a damaged record must not keep the store from opening
            value = encode(change(name, decode(kind, text)))
            connection.execute(table.update().where(key == name).values(value=value))
