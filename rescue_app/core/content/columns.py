"""What a column's name, type and values say about it."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from rescue_app.core.facts.contents import ColumnKind


def _any_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


_KINDS = {
    # Whole words where they are short, or an enum called appointment_status would be a point.
    ColumnKind.OPAQUE: r"json|\[\d*\]|blob|binary|vector|[a-z\d]range$|^(array|struct|record|map|variant|file"
    r"|object|union|byte[as]|(var)?bit|geom\w*|geography|xml|range|interval"
    r"|(multi)?(point|polygon)|hstore)\b",
    ColumnKind.TIME: r"^(timestamp|date)",
    ColumnKind.NUMBER: r"^(u?(tiny|small|medium|big|huge)?int(eger|\d+)?|(big)?numeric|number|decimal|fixed"
    r"|real|float\d*|double)\b",
    ColumnKind.TEXT: r"char|text|string|clob|^$",
}
_BINARY = re.compile(r"(tiny|medium|long)?blob|byte[as]|(var)?binary(\(\d+\))?")
_PERSONAL = _any_of(
    "email mail phone mobile tel telephone fax ssn sin nino passport licence license iban card pan cvv "
    "address street postcode postal zip zipcode ip lat latitude lon lng longitude birth birthday birthdate "
    "dob age gender sex race ethnicity religion nationality diagnosis salary wage password secret token "
    "firstname lastname fullname surname forename nickname username login handle"
)
_PEOPLE = _any_of(
    "user customer client patient employee staff member person contact owner assignee author agent rep "
    "manager cashier driver doctor student sender recipient seller buyer operator approver by "
    "salesperson salesman assigned physician nurse teacher clerk technician reviewer creator contractor guest"
)
_THINGS = _any_of(
    "store shop site branch region country city state market tenant org organisation organization company "
    "brand channel plan product category department team event source platform app currency campaign "
    "warehouse location station table job segment type"
)
_TRAITS = _any_of("type segment tier group class category role country region plan kind channel")
_CODED = _any_of("country currency state province language locale")
_PLACES_AND_CLASSES = (_THINGS | _TRAITS | _CODED) | _any_of(
    "territory depot outlet zone area district county town continent sector industry network method "
    "mode topic priority severity level environment status stage phase step outcome reason device browser "
    "medium version"
)
_SPELLINGS = _any_of("name label id key code no nr number iso")  # as in store_name and country_code
_ID_WORDS = frozenset(("id", "key", "pk", "sk", "uuid", "guid", "no", "nr", "number", "code"))
_STAGES = _any_of("status state stage phase step version outcome result progress lifecycle")
_LOAD_WORDS = _any_of(
    "load loaded sync synced ingest ingested ingestion extract extracted insert inserted emitted etl batch "
    "import imported built"
)
_AMOUNTS = _any_of("amount total fee fees count price cents cost value share rate")
_LATER_WORDS = re.compile(
    r"track|carrier|ship|deliver|clos(ed|ing)|resol|complet|cancel|refund|paid|settle|approv|rating|review"
    r"|outcome|result|reason|finish|respon|assign|fulfil|duration"
)
_VERSION_STARTS = re.compile(r"valid_from$|^_fivetran_start$")
_TIME_WORDS = frozenset(("at", "on", "date", "day", "time", "timestamp", "datetime", "ts", "dt"))


@lru_cache(maxsize=8192)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)) or ("",)


@lru_cache(maxsize=1024)
def kind_of(column_type: str) -> ColumnKind:
    found = (kind for kind, pattern in _KINDS.items() if re.search(pattern, column_type.lower()))
    return next(found, ColumnKind.LABEL)


def is_binary(column_type: str) -> bool:
    return bool(_BINARY.fullmatch(column_type.lower()))


def can_be_grouped(column_type: str) -> bool:
    return kind_of(column_type) is not ColumnKind.OPAQUE or is_binary(column_type)


def is_judged(name: str, ignore: Iterable[str] = ()) -> bool:
    """Whether content checks look at this column. Columns that a loader or dbt adds are skipped."""
    lower = name.lower()
    ignored = any(fnmatchcase(lower, pattern.lower()) for pattern in ignore)
    return not (ignored or lower.startswith(("_", "dbt_")))


def looks_personal(name: str) -> bool:
    words = set(_words(name))
    names_a_person = words & _PEOPLE and not words & _TRAITS
    return bool(words & _PERSONAL or names_a_person or ("name" in words and not words & _THINGS))


def is_private(name: str) -> bool:
    """Whether the size of the column's numbers may say something of a person, so that it is not kept.

    Ids and amounts are not private.
    """
    words = set(_words(name))
    is_amount = _words(name)[-1] in _AMOUNTS and not words & {"salary", "wage"}
    return bool(words & _PERSONAL and not is_amount) or ("name" in words and not words & _THINGS)


def _subject(name: str) -> str:
    """What the column holds: a store in `home_store_name`, and a manager in `store_manager`."""
    return next((word for word in reversed(_words(name)) if word not in _SPELLINGS), "")


def names_places_or_classes(name: str) -> bool:
    return _subject(name) in _PLACES_AND_CLASSES and _PERSONAL.isdisjoint(_words(name))


def holds_codes(name: str) -> bool:
    """Whether two or three letters in the column are a standard code, and not someone's initials."""
    return _subject(name) in _CODED


def is_filled_later(name: str) -> bool:
    return bool(_LATER_WORDS.search(name.lower()))


def dates_a_snapshot(name: str, column_type: str) -> bool:
    is_date = column_type.lower() == "date" or bool(re.search("snapshot|as_?of", name.lower()))
    return is_date and not is_load_mark(name)


def is_id(name: str) -> bool:
    return _words(name)[-1] in _ID_WORDS


def is_own_id(name: str, table: str) -> bool:
    """Whether the column is named as the table's own id, like `id` anywhere or `order_id` in `fct_orders`."""
    *stem, last = _words(name)
    subject, singular = "".join(_words(table.rpartition(".")[2])), "".join(stem)
    plurals = (singular, f"{singular}s", f"{singular}es", f"{singular[:-1]}ies")
    return last in _ID_WORDS - {"code"} and (not stem or subject.endswith(plurals))


def names_a_group(name: str) -> bool:
    """Whether the column's numbers are labels rather than quantities."""
    return is_id(name) or _words(name)[-1] in _THINGS | _TRAITS


def is_stage(name: str) -> bool:
    """Whether the column is a status, whose later values new rows have not reached yet."""
    return _subject(name) in _STAGES


def is_version(name: str) -> bool:
    return _subject(name) == "version"


def is_load_mark(name: str) -> bool:
    """Whether the column differs between a row and the same row loaded again."""
    words = _words(name)
    is_stamp = not _LOAD_WORDS.isdisjoint(words) and words[-1] in _LOAD_WORDS | _TIME_WORDS | _ID_WORDS
    return not starts_version(name) and (name.startswith("_") or is_stamp)


def starts_version(name: str) -> bool:
    """Whether the column shows that its table keeps several versions of each row."""
    return bool(_VERSION_STARTS.search(name.lower()))


def holds_times(name: str, column_type: str) -> bool:
    kind = kind_of(column_type)
    return kind is ColumnKind.TIME or (kind is ColumnKind.TEXT and _words(name)[-1] in _TIME_WORDS)
