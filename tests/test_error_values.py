"""A cell's value is removed from another system's error, and what says how to repair it stays."""

import logging

import pytest

from rescue_app.dbt.errors import error_line
from rescue_app.runtime.error_values import error_without_values
from rescue_app.runtime.log_format import RedactingFormatter
from rescue_app.runtime.redaction import Redactor

USEFUL = (
    'column "sales_channel" does not exist',
    'Database Error in model revenue (models/marts/revenue.sql) column "Order Date" does not exist',
    'relation "raw.orders" does not exist',
    "column o.sales_channel does not exist",
    'null value in column "amount" of relation "orders" violates not-null constraint',
    "permission denied for table payroll",
    "value too long for type character varying(20)",
    "operator does not exist: text = integer",
    "division by zero",
    'column reference "id" is ambiguous',
    'syntax error at or near "form"',
    "function to_day(integer) does not exist",
    "1054 (42S22): Unknown column 'o.prize' in 'field list'",
    "Env var required but not provided: 'DBT_HOST'",
    "KeyError: 'Variable API_URL does not exist'",
    'dbt found 1 package(s) specified in packages.yml. Run "dbt deps" to install package dependencies.',
    'Binder Error: Referenced column "prize" not found in FROM clause! Candidate bindings: "price"',
    "Catalog Error: Table with name odrers does not exist!",
    "no such column: prize",
    "Table 'shop.odrers' doesn't exist",
    "000904 (42000): SQL compilation error: error line 3 at position 4 invalid identifier 'PRIZE'",
    "Unrecognized name: prize at [3:5]",
    "Model 'model.shop.revenue' (models/revenue.sql) depends on a node named 'odrers' which was not found",
    "Got 12 results, configured to fail if != 0",
    "ModuleNotFoundError: No module named 'stripe'",
    "NameError: name 'dag_id' is not defined",
    "Bash command failed. The command returned a non-zero exit code 2.",
    "The password has expired. Please reconnect the source.",
    'could not translate host name "db.internal" to address: Name or service not known',
    "UNION types text and integer cannot be matched",
    "function date_trunc(unknown, text) does not exist",
    'IO Error: No files found that match the pattern "s3://lake/orders/*.parquet"',
    'Catalog Error: Table with name odrers does not exist! Did you mean "orders"?',
    "syntax error line 12 at position 4 unexpected ','.",
    "Warehouse 'LOADS' cannot be resumed because resource monitor 'MONTHLY' has exceeded its quota.",
    "403 Access Denied: Table my-shop:raw.orders: User does not have bigquery.tables.get permission",
    "Query exceeded limit for bytes billed: 1000000. 10485760 or higher required.",
    "Name prize not found inside o at [3:5]",
    "Found a cycle: model.shop.a --> model.shop.b",
    "HTTPError: 503 Server Error: Service Unavailable for url: https://api.example.com",
    "AirflowNotFoundException: The conn_id `warehouse` isn't defined",
    "Task exited with return code Negsignal.SIGKILL",
    "FileNotFoundError: [Errno 2] No such file or directory: '/data/in/orders.csv'",
    "TypeError: unsupported operand type(s) for +: 'int' and 'NoneType'",
    'Error occurred while executing op "load_orders":',
    'You have attempted to fetch the environment variable "DB_HOST" which is not set.',
    'psycopg2.errors.UndefinedTable: relation "raw.orders" does not exist',
)
QUOTING = (
    'invalid input syntax for type integer: "{}"',
    'duplicate key value violates unique constraint "pk" DETAIL: Key (email)=({}) already exists.',
    "DETAIL: Failing row contains (7, {}, null).",
    "Conversion Error: Could not convert string '{}' to INT32",
    "Duplicate entry '{}' for key 'PRIMARY'",
    "Numeric value '{}' is not recognized",
    "Bad int64 value: {}",
    "KeyError: '{}'",
    "ValueError: bad record {{'name': '{}'}}",
    "ungültige Eingabesyntax für Typ integer: »{}«",
    'invalid input syntax for type integer: "{}',
)
VALUES = (
    "Zoë O'Brien",
    "ann@example.com",
    "4111-1111-1111-1111",
    "98765.43",
    'Zed "Q" Xu',
    "山田",
    "Kay\nLund",
)


def cleaned(message):
    return error_without_values(message, Redactor(["hunter22"]).for_source(()))


@pytest.mark.parametrize("message", USEFUL)
def test_an_error_without_a_value_is_kept_whole(message):
    assert cleaned(message) == message


@pytest.mark.parametrize("form", [*QUOTING, "customer {} has no account", "{}"])
def test_a_value_is_removed_whether_or_not_it_is_quoted(form):
    for value in VALUES:
        line = cleaned(form.format(value))
        assert not [part for part in value.replace('"', " ").split() if part in line], line
        assert cleaned(line) == line


@pytest.mark.parametrize("form", QUOTING)
def test_a_value_that_is_an_ordinary_word_is_removed_where_values_stand(form):
    assert "pending" not in cleaned(form.format("pending"))


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("Bad double value: Will May; while executing", "Bad double value: [hidden]; while executing"),
        ("Invalid timestamp: test zed.smith", "Invalid timestamp: [hidden]"),
        ('syntax error at or near "Brien"', "syntax error at or near [hidden]"),
        ("Not Found for url: https://a.io/users/zed", "Not Found for url: https://a.io[hidden]"),
    ],
)
def test_a_value_of_several_words_or_inside_sql_or_a_url_is_removed(said, kept):
    assert cleaned(said) == cleaned(kept) == kept


def test_the_words_around_a_value_stay():
    assert cleaned('invalid input syntax for type integer: "column x_y"') == (
        "invalid input syntax for type integer: [hidden]"
    )
    assert (
        cleaned("Key (id, day)=(7, 2026-01-02) already exists.") == "Key (id, day)=[hidden] already exists."
    )
    assert cleaned("login failed with hunter22") == "login failed with [redacted]"


def test_a_traceback_in_the_log_says_where_but_repeats_no_cell():
    cell = "Ingeborg"
    with pytest.raises(KeyError) as raised:  # noqa: PT012
        try:
            float(cell)
        except ValueError as error:
            raise KeyError(cell) from error
    record = logging.makeLogRecord({"msg": "A fault", "exc_info": (raised.type, raised.value, raised.tb)})
    logged = RedactingFormatter(Redactor([])).format(record)
    assert "float(cell)" in logged
    assert "ValueError: could not convert string to float: [hidden]" in logged
    assert cell not in logged


@pytest.mark.parametrize("engine", ["postgres", "duckdb"])
def test_a_custom_check_that_fails_on_a_cell_does_not_repeat_it(project, request, engine):
    database = request.getfixturevalue(engine)
    project.use(database)
    database.run("CREATE TABLE people AS SELECT 'Ingeborg' AS name")
    sql = "SELECT max(CAST(name AS integer)) FROM people"
    project.table["checks"] = [{"id": "cast", "sql": sql, "op": ">", "threshold": 0}]
    result = project.investigate()
    assert "[hidden]" in result.check("cast")["reason"]
    assert "Ingeborg" not in project.client.get(f"/api/investigations/{result['id']}/export").text


def test_an_error_from_dbt_or_fivetran_does_not_repeat_a_cell(project):
    said = 'invalid input syntax for type integer: "Ingeborg"'
    assert error_line(said, Redactor([])) == "invalid input syntax for type integer: [hidden]"
    project.fivetran.set(tasks=[{"code": "load", "message": said}])
    export = project.client.get(f"/api/investigations/{project.investigate()['id']}/export").text
    assert ("invalid input syntax" in export, "Ingeborg" in export) == (True, False)
