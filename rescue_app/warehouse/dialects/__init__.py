from rescue_app.warehouse.dialects.base import Dialect
from rescue_app.warehouse.dialects.duckdb import DuckDB
from rescue_app.warehouse.dialects.postgresql import PostgreSQL
from rescue_app.warehouse.dialects.sqlite import SQLite

DIALECTS: dict[str, type[Dialect]] = {
    "postgresql": PostgreSQL,
    "sqlite": SQLite,
    "duckdb": DuckDB,
}
