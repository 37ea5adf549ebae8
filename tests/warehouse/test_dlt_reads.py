"""The SQL that reads a dlt table's loads, in every dialect."""

from datetime import timedelta

from rescue_app.connectors.base import Toolkit
from rescue_app.connectors.dlt.tables import Tables
from rescue_app.core.spec import ColumnProbe, Lookback
from rescue_app.runtime.redaction import Redactor
from tests.warehouse.test_reads import NOW, opened, soon


def test_unfinished_loads_are_found_within_the_filter_and_lookback(any_warehouse, tmp_path):
    too_old, died, retried, empty = (
        f"{(NOW - timedelta(hours=hours)).timestamp()}" for hours in (99, 3, 2, 1)
    )
    any_warehouse.run(
        "CREATE TABLE _dlt_loads (load_id text, status integer)",
        f"INSERT INTO _dlt_loads VALUES ('{retried}', 0), ('{empty}', 0), ('{died}', 1)",
        "CREATE TABLE shop (_dlt_load_id text, store integer)",
        f"INSERT INTO shop VALUES ('{too_old}', 1), ('{died}', 1), ('{died}', 2), ('{retried}', 1), (NULL, 1)",
    )
    lookback = Lookback("_dlt_load_id", timedelta(days=1))
    probe = ColumnProbe("stamp", "w", "shop", "_dlt_load_id", "UTC", lookback, filter="store = 1")
    with opened(any_warehouse, tmp_path) as warehouse:
        tools = Toolkit(None, Redactor([]), lambda: NOW, {"w": warehouse})
        facts = Tables("w", tools).loads(dataset_of(warehouse), "", probe, soon())
    assert [(load.id, load.rows) for load in facts.unfinished] == [(died, 1)]
    assert (facts.newest, facts.recorded_through, facts.staged) == (
        NOW - timedelta(hours=2),
        NOW - timedelta(hours=1),
        None,
    )


def dataset_of(warehouse):
    return warehouse._read("shop", soon(), lambda session: session.catalogue(("shop",))[0].table[-2])
