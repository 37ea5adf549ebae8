"""Stands in for a loader: fills shop.duckdb with three weeks of nightly loads of invented data.

With --retry it writes the newest load of orders a second time, as a loader's retry can.
With --deduplicate it deletes those copies again.
"""

import sys
from pathlib import Path

import duckdb

LOAD = """
CREATE SCHEMA IF NOT EXISTS raw;

CREATE TEMPORARY TABLE events AS
SELECT
    row_number() OVER (ORDER BY night DESC, n) AS id,
    now() - to_hours(24 * night + 1) AS loaded_at,
    loaded_at - to_minutes(5 * n) AS happened_at
FROM range(21) AS nights(night), range(200) AS each_night(n);

CREATE OR REPLACE TABLE raw.orders AS
SELECT
    id,
    happened_at AS ordered_at,
    ['Leeds', 'York', 'Hull'][id % 3 + 1] AS store,
    500 + id * 37 % 9000 AS cents,
    loaded_at
FROM events;

CREATE OR REPLACE TABLE raw.visits AS
SELECT id, happened_at AS visited_at, ['search', 'social'][id % 2 + 1] AS channel, loaded_at
FROM events;
"""
RETRY = """
INSERT INTO raw.orders
SELECT * FROM raw.orders WHERE loaded_at = (SELECT max(loaded_at) FROM raw.orders)
"""
DEDUPLICATE = "DELETE FROM raw.orders WHERE rowid NOT IN (SELECT min(rowid) FROM raw.orders GROUP BY id)"

with duckdb.connect(Path(__file__).with_name("shop.duckdb")) as warehouse:
    warehouse.execute(
        RETRY if "--retry" in sys.argv else DEDUPLICATE if "--deduplicate" in sys.argv else LOAD
    )
    [(orders,)] = warehouse.execute("SELECT count(*) FROM raw.orders").fetchall()
print(f"raw.orders has {orders:,} rows.")
