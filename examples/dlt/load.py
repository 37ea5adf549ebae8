"""Loads a few made-up orders into shop.duckdb with dlt. With --bad, some have no amount."""

import os
import sys
from datetime import UTC, datetime
from pathlib import Path

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt

HERE = Path(__file__).resolve().parent

amounts = [20, None, None] if "--bad" in sys.argv else [20, 35, 50]
orders = [{"amount": amount, "ordered_at": datetime.now(UTC)} for amount in amounts]
pipeline = dlt.pipeline(
    "orders",
    destination=dlt.destinations.duckdb(str(HERE / "shop.duckdb")),
    dataset_name="raw",
    pipelines_dir=str(HERE / ".pipelines"),
)
print(pipeline.run(orders, table_name="orders", write_disposition="replace"))
