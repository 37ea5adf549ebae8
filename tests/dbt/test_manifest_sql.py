"""SQL from a manifest can read only its own table, and can change nothing."""

import pytest

from rescue_app.config.dbt_sources import source_rules
from rescue_app.core.spec import ColumnProbe, QueryProbe
from rescue_app.dbt.manifest import Source
from rescue_app.runtime.errors import SourceError
from tests.support.databases import ago
from tests.support.manifests import FakeManifest
from tests.support.warehouses import opened, soon

FIELDS = {
    "postgres": (
        "to_timestamp(_dlt_load_id::double precision) + interval '1 hour'",
        "synced at time zone 'America/New_York' at time zone 'utc'",
        "timezone('utc', greatest(a, b))",
        "to_timestamp(day || ' ' || hour, 'YYYY-MM-DD HH24')",
        "(payload ->> 'at')::timestamptz",
        "(payload #>> '{meta,at}')::timestamp",
        "timestamp 'epoch' + ms / 1000 * interval '1 second'",
        "case when a is null then date_trunc('day', b) else to_date(c::text, 'YYYYMMDD') end",
        "nullif(substring(name from 1 for 10), '')::date",
        "jsonb_extract_path_text(payload, 'meta', 'at')::timestamp + make_interval(hours => 3)",
        "case when kind = any(array['a', 'b']) then left(at, strpos(at, '.') - 1)::timestamp end",
    ),
    "duckdb": (
        "strptime(regexp_extract(filename, '(\\d{8})', 1), '%Y%m%d')",
        "coalesce(epoch_ms(ms), make_timestamp(us), try_strptime(t, '%d/%m/%Y'), now())",
        "meta.loaded_at + interval 1 hour",
        "strptime(string_split(filename, '_')[2], ['%Y%m%d', '%Y-%m-%d'])",
    ),
    "mysql": (
        "convert_tz(`at`, '+09:00', '+00:00')",
        "ifnull(str_to_date(day, '%d/%m/%Y'), from_unixtime(ms / 1000))",
        "date_add(timestamp(day, clock), interval 2 hour)",
    ),
    "sqlite": ("datetime(ms / 1000, 'unixepoch')", "coalesce(date(a), strftime('%Y-%m-%d', b))"),
    "snowflake": (
        "convert_timezone('UTC', _fivetran_synced)::timestamp_ntz",
        "to_timestamp_ntz(record_metadata:CreateTime::number / 1000)",
        "iff(a is null, try_to_timestamp(b), dateadd(hour, -5, to_timestamp_tz(c, 'YYYY-MM-DD')))",
        "nvl(to_date(day, 'YYYYMMDD'), sysdate())",
        "decode(dayname(a), 'Sun', get(payload, 'at')::timestamp, a)",
    ),
    "bigquery": (
        "coalesce(timestamp_micros(event_timestamp), timestamp(_partitiondate))",
        "safe.parse_timestamp('%Y%m%d', event_date)",
        "parse_timestamp('%Y%m%d', split(_file_name, '/')[safe_offset(3)])",
        "(select max(item.at) from unnest(items) as item)",
        "timestamp(datetime(meta.source.at, 'Europe/Paris'))",
        "timestamp_add(timestamp(parse_date('%Y%m%d', _table_suffix)), interval 1 day)",
    ),
}
FILTERS = {
    "postgres": "day >= current_date - 3 and kind in ('a', 'b') and not deleted and name ilike 'x%' and a < now()",
    "duckdb": "day > today() - interval '3 days' and day = (select max(day) from raw.orders)",
    "mysql": "day >= date_sub(curdate(), interval 3 day) and a < now() and b is not null",
    "sqlite": "day >= date('now', '-3 day')",
    "snowflake": "datediff('day', _etl_loaded_at, current_timestamp) < 2",
    "bigquery": "_table_suffix between format_date('%Y%m%d', date_sub(current_date(), interval 3 day)) and '9'",
}
REFUSED = (
    ("duckdb", "select content::timestamptz from read_text('planted')", "READ_TEXT"),
    ("duckdb", "select max(at) from 'planted.csv'", "only its own table"),
    ("duckdb", "select getenv('PLANTED') from {{ this }}", "getenv"),
    ("postgres", "select pay::timestamptz from payroll", "only its own table"),
    ("postgres", "select max(at) from other.orders", "only its own table"),
    ("postgres", "select max(at) from {{ this }} where id in (select id from payroll)", "only its own table"),
    ("postgres", "with payroll as (select pay from payroll) select max(pay) from payroll", "only its own"),
    ("postgres", "with a as (select * from b), b as (select 1) select max(x) from a", "only its own table"),
    ("postgres", "select max(at) from {{ this }} where pg_try_advisory_lock(4242)", "pg_try_advisory_lock"),
    ("postgres", "select max(at) from {{ this }} where set_config('a.b', 'c', false) = 'c'", "set_config"),
    ("postgres", "select max(mine.timezone('utc', at)) from {{ this }}", "may not use"),
    ("postgres", "select max(at::my_type) from {{ this }} where a::my_type > 1", "may not use"),
    ("postgres", "select at from {{ this }} for update", "may not use"),
    (
        "postgres",
        "select max(at) from unnest(array(select pay from payroll)) as t (at)",
        "only its own table",
    ),
    ("postgres", "select max(at) from {{ this }} where id = any(table payroll)", "only its own"),
    ("snowflake", "select max(at) from {{ this }} where raw.order_ids.nextval > 0", "nextval"),
    ("mysql", "select max(at) from {{ this }} where get_lock('a', 1)", "get_lock"),
    ("mysql", "select max(at) from {{ this }} where (@kept := 1)", "may not use"),
    ("sqlite", "select max(at) from {{ this }} where 1 in payroll", "may not use"),
    ("snowflake", "select max(at) from identifier('payroll')", "may not use"),
)


def rules(dialect, only=None, **values):
    freshness = {"error_after": {"count": 1, "period": "day"}, "filter": only}
    named = {"unique_id": "source.shop.raw.orders", "name": "orders", "source_name": "raw", "schema": "raw"}
    return source_rules([Source.model_validate(named | {"freshness": freshness} | values)], dialect)


@pytest.mark.parametrize(("dialect", "field"), [(name, each) for name in FIELDS for each in FIELDS[name]])
def test_the_forms_that_projects_use_are_allowed(dialect, field):
    found = rules(dialect, FILTERS[dialect], loaded_at_field=field)
    assert (found.problem, bool(found.column and found.filter)) == (None, True)


@pytest.mark.parametrize(("dialect", "query", "said"), REFUSED)
def test_any_other_form_is_refused_with_its_reason(dialect, query, said):
    found = rules(dialect, loaded_at_query=query)
    assert (found.column, said.lower() in found.problem.lower()) == (None, True), found.problem


def test_a_field_and_a_filter_are_held_to_the_same_forms():
    assert "pg_sleep" in rules("postgres", loaded_at_field="coalesce(at, pg_sleep(1))").problem
    for field in ("at", None):
        assert "pg_sleep" in rules("postgres", "pg_sleep(1) is null", loaded_at_field=field).problem


def test_what_runs_is_what_was_checked():
    query = "select min(at) /* note */ from orders, {{ this }} as again"
    found = rules("postgres", loaded_at_query=query, relation_name="payroll")
    assert found.column == "(SELECT MIN(at) FROM raw.orders, raw.orders AS again\n)"


def test_a_snowflake_epoch_keeps_its_zone():
    time = "to_timestamp_ltz(ms + 1, 3)"
    assert rules("snowflake", loaded_at_field=time).column == "TO_TIMESTAMP_LTZ(ms + 1, 3)"
    found = rules("snowflake", loaded_at_query=f"select max({time}) from {{{{ this }}}} where {time} > at")
    assert (found.column, found.filter) == ("TO_TIMESTAMP_LTZ(ms + 1, 3)", "TO_TIMESTAMP_LTZ(ms + 1, 3) > at")


@pytest.mark.parametrize("hours", [None, 24])
def test_a_refused_form_is_listed_as_a_gap(project, hours):
    manifest = FakeManifest()
    manifest.source("shop.orders", hours=hours, schema=None, loaded_at_query="select max(at) from payroll")
    manifest.write(project.folder)
    project.settings["pipelines"] = {"orders": {"warehouse": "analytics", "dbt": {"artifacts": "."}}}
    assert "may read only its own table" in str(project.investigate()["coverage"])


def test_duckdb_reads_files_for_a_view_or_a_custom_check_but_not_for_a_table(duckdb, tmp_path):
    planted = tmp_path / "planted.csv"
    planted.write_text("seen\n2026-01-01 00:00:00\n")
    duckdb.table("orders", ago(minutes=5))
    duckdb.run(f"CREATE VIEW outside AS FROM read_csv('{planted}')")
    with opened(duckdb, tmp_path) as warehouse:
        assert warehouse.probe(ColumnProbe("loaded_at", "w", "outside", "seen", "UTC"), soon()).facts.newest
        assert warehouse.probe(QueryProbe("w", "SELECT count(*) FROM outside"), soon()).facts.value == 1
        sql = f"(SELECT max(seen) FROM read_csv('{planted}'))"
        with pytest.raises(SourceError, match="Permission Error"):
            warehouse.probe(ColumnProbe("loaded_at", "w", "orders", sql, "UTC", computed=True), soon())
