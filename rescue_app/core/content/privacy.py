"""Which of a segment's values may be kept. Every other value is hidden: it is judged under a keyed digest."""

import hmac
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from rescue_app.core.content import columns, vocabulary
from rescue_app.core.content.stages import FIRST_STAGES
from rescue_app.core.facts.contents import ContentMemory, ContentReading, Load, Profile, Usual

T = TypeVar("T")

_CONTACT = re.compile(r"@|\d{1,3}(\.\d{1,3}){3}|(\d\D*){7}")  # an email or IP address, or a long number
_CODE = re.compile(r"[A-Z]{2,3}|[a-z]{2}|[a-zA-Z]{2}[-_][A-Z]{2}")  # as in GB, EUR, de and en-GB
_DIGITS = 12
_HIDDEN = re.compile(rf"#[0-9a-f]{{{_DIGITS}}}")


def names_nobody(column: str, value: str) -> bool:
    """Whether we are sure that the value names no person.

    A value that this newly allows would look missing wherever it is remembered under its digest.
    """
    if value.lower() in FIRST_STAGES:
        return True
    # Neither is enough alone: a branch may go by its owner's name, and a courier may be called North.
    if not columns.names_places_or_classes(column) or _CONTACT.search(value):
        return False
    return vocabulary.is_plain(value) or (columns.holds_codes(column) and bool(_CODE.fullmatch(value)))


def is_hidden(label: str) -> bool:
    return bool(_HIDDEN.fullmatch(label))


@lru_cache(maxsize=8192)
def label_of(column: str, value: str, key: str) -> str:
    """The value itself, or its digest."""
    if names_nobody(column, value):
        return value
    return "#" + hmac.new(key.encode(), value.encode(), "sha256").hexdigest()[:_DIGITS]


def id_of(key: str) -> str:
    """Tells keys apart without revealing them."""
    return label_of("", "", key)


def labelled(segments: Mapping[str, Mapping[str, T]], key: str) -> dict[str, dict[str, T]]:
    return {
        column: {label_of(column, value, key): each for value, each in values.items()}
        for column, values in segments.items()
    }


def hide_in_reading(reading: ContentReading, key: str) -> ContentReading:
    return replace(
        reading,
        hours=tuple(_profile(each, key) for each in reading.hours),
        rest=reading.rest and _profile(reading.rest, key),
        key_id=id_of(key),
    )


def with_key(memory: ContentMemory, key: str) -> ContentMemory:
    """Give a key to a memory that has none, and hide the values that it holds in plain text.

    Its table is surveyed again, because a memory without a key left out some of the segments.
    """
    sampled = memory.facts.plan.commonest if memory.facts else {}

    def upgraded(usual: Usual) -> Usual:
        # A column that was never compared was counted as varied, and would now look stuck.
        known = {n: each if n in sampled else each._replace(varied=0) for n, each in usual.columns.items()}
        return replace(_usual(usual, key), columns=known)

    facts = memory.facts and replace(
        memory.facts,
        comparisons=tuple(
            replace(each, usual=upgraded(each.usual), loads=tuple(_load(one, key) for one in each.loads))
            for each in memory.facts.comparisons
        ),
    )
    series = {
        grain: replace(each, older=upgraded(each.older), recent=upgraded(each.recent))
        for grain, each in memory.series.items()
    }
    accepted = upgraded(memory.accepted)
    return replace(memory, digest_key=key, rule="", facts=facts, series=series, accepted=accepted)


def _profile(profile: Profile, key: str) -> Profile:
    return replace(profile, segments=labelled(profile.segments, key)) if profile.segments else profile


def _load(load: Load, key: str) -> Load:
    backfilled = tuple((column, label_of(column, value, key)) for column, value in load.backfilled)
    return replace(load, profile=_profile(load.profile, key), backfilled=backfilled)


def _usual(usual: Usual, key: str) -> Usual:
    values = labelled({column: each.values for column, each in usual.segments.items()}, key)
    segments = {column: replace(each, values=values[column]) for column, each in usual.segments.items()}
    return replace(usual, segments=segments)
