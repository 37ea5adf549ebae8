from rescue_app.warehouse.dialects.base import Dialect
from rescue_app.warehouse.dialects.bigquery import BigQuery
from rescue_app.warehouse.dialects.duckdb import DuckDB
from rescue_app.warehouse.dialects.mysql import MySQL
from rescue_app.warehouse.dialects.postgresql import PostgreSQL
from rescue_app.warehouse.dialects.snowflake import Snowflake
from rescue_app.warehouse.dialects.sqlite import SQLite

DIALECTS: dict[str, type[Dialect]] = {
    "postgresql": PostgreSQL,
    "sqlite": SQLite,
    "duckdb": DuckDB,
    "mysql": MySQL,
    "bigquery": BigQuery,
    "snowflake": Snowflake,
}
