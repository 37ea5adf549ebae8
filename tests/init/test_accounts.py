"""From credentials to a first true verdict."""

from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest

from rescue_app.core.facts.jobs import Schedule
from rescue_app.services.init.limits import regular_gap, sync_limit
from tests.support import airbyte
from tests.support.databases import ago
from tests.support.fivetran import payload, success
from tests.support.programs import free_port
from tests.support.servers import answer

HOURLY = [ago(hours=hours, minutes=10) for hours in range(8 * 24)]


def test_a_busy_table_is_required_and_a_quiet_one_never_alarms(user, fivetran, duckdb):
    duckdb.run("CREATE SCHEMA shop_db")
    duckdb.table("shop_db.orders", *HOURLY)
    duckdb.table("shop_db.countries", ago(days=200))
    fivetran.tables = {"orders": True, "countries": True, "elsewhere": True, "drafts": False}
    fivetran.set(id="idle_mole", schema="old", paused=True)
    user.has_fivetran(fivetran)
    user.env["WAREHOUSE_URL"] = duckdb.url

    said = user.init().stdout
    assert "1 pipeline and 2 tables (1 with an age limit, 1 without)" in said
    assert "shop_db.elsewhere: left out, because it is not in the warehouse" in said
    assert "old: left out, because it is paused" in said
    assert user.tables("shop_db") == {
        "shop_db.orders": {"max_age": "4h"},
        "shop_db.countries": {"max_age": "unknown"},
    }
    assert "planted" not in user.file.read_text() + said
    assert str(duckdb.path) not in user.file.read_text()

    assert user.investigate("shop_db").verdict == "Healthy"
    duckdb.table("shop_db.orders", ago(hours=5))
    assert user.investigate("shop_db").verdict == "Needs review"


def test_credentials_alone_give_a_verdict_on_each_connection(user, fivetran):
    fivetran.tables = {"orders": True}
    fivetran.set(schedule_type="manual")
    user.has_fivetran(fivetran)
    said = user.init().stdout
    assert "WAREHOUSE_URL was not set" in said
    assert "Check max_sync_age" in said
    assert "# - name: shop_db.orders" in user.file.read_text()
    assert user.investigate("shop_db").verdict == "Healthy"


def test_a_warehouse_that_is_down_is_named_and_nothing_is_written(user, fivetran):
    fivetran.tables = {f"table_{number}": True for number in range(20)}
    user.has_fivetran(fivetran)
    user.env["WAREHOUSE_URL"] = f"postgresql://user:planted@127.0.0.1:{free_port()}/db"
    done = user.run("init")
    assert (done.exit_code, user.file.exists()) == (2, False)
    assert "The warehouse could not be opened" in done.stderr
    assert "planted" not in done.output
    assert "(0 with an age limit, 20 without)" in user.init("--no-read-loads").stdout


def test_a_table_that_two_destinations_have_is_not_guessed_at(user, fivetran, duckdb):
    duckdb.run("CREATE SCHEMA shop_db")
    duckdb.table("shop_db.orders", *HOURLY)
    fivetran.tables = {"orders": True}
    fivetran.set(id="twin", group_id="development")
    user.has_fivetran(fivetran)
    user.env["WAREHOUSE_URL"] = duckdb.url
    assert "choose with --destination from development and warehouse_group" in user.init().stdout
    user.file.unlink()
    user.init("--destination", "warehouse_group")
    assert [bool(each.get("tables")) for each in user.pipelines.values()] == [True, False]


def test_a_busy_table_that_died_last_week_is_no_quiet_one():
    now = ago()
    assert regular_gap([now - timedelta(hours=hours) for hours in range(14 * 24 - 1, 8 * 24, -1)], now)


def test_every_page_is_read_and_half_a_list_is_refused(user, fivetran):
    first = answer(200, success({"items": [payload(id="one"), {"id": "odd"}], "next_cursor": "more"}))
    second = [answer(403)]
    fivetran.fault = lambda http: (
        second[0] if "cursor=more" in http.path else first if "?" in http.path else answer(404)
    )(http)
    user.has_fivetran(fivetran)
    done = user.run("init")
    assert (done.exit_code, "HTTP 403" in done.stderr, user.file.exists()) == (2, True, False)

    second[0] = answer(200, success({"items": [payload(id="two")]}))
    done = user.init()
    assert {name: each["connection"] for name, each in user.pipelines.items()} == {
        "shop_db": "one",
        "shop_db_2": "two",
    }
    assert "odd: left out, because its entry could not be read" in done.stdout
    assert "Listing Fivetran connections" in done.stderr


def test_airbyte_through_all_pages_with_names_that_stay_text(user, sqlite):
    name = 'Shop → "EU": ${AIRBYTE_CLIENT_SECRET} #1\nwatch: no'
    sqlite.table("raw_orders", *HOURLY, column="_airbyte_extracted_at")
    with airbyte.FakeAirbyte() as fake:
        fake.set(name=name, prefix="raw_")
        for number in range(120):
            fake.connections[f"c{number}"] = airbyte.connection(
                connectionId=f"c{number}", name="null", configurations={}
            )
        user.env |= {
            "AIRBYTE_CLIENT_ID": airbyte.CLIENT_ID,
            "AIRBYTE_CLIENT_SECRET": airbyte.CLIENT_SECRET,
            "WAREHOUSE_URL": sqlite.url,
        }
        user.init("--base-url", f"{fake.url}/v1")
        first, *others = user.pipelines
        result = user.investigate(first)
    assert (len(others), user.tables(first)) == (120, {"raw_orders": {"max_age": "4h"}})
    assert (result.verdict, result["title"]) == ("Healthy", name.replace("\n", " "))


def init_airbyte(user, fake, database):
    login = {"AIRBYTE_CLIENT_ID": airbyte.CLIENT_ID, "AIRBYTE_CLIENT_SECRET": airbyte.CLIENT_SECRET}
    user.env |= login | {"WAREHOUSE_URL": database.url}
    return user.run("init", "--base-url", f"{fake.url}/v1")


def test_a_stream_is_found_under_the_name_that_its_destination_gave_it(user, sqlite):
    tables = {"Order Items": "Order_Items", "2024-café.csv": "_2024_cafe_csv", "kept as is": "kept as is"}
    tables["x" * 70] = "x" * 54 + "_34701312"
    for name in tables.values():
        sqlite.run(f'CREATE TABLE "{name}" (_airbyte_extracted_at text)')
    with airbyte.FakeAirbyte() as fake:
        fake.set(configurations={"streams": [{"name": name} for name in tables]})
        init_airbyte(user, fake, sqlite)
    assert list(user.tables("shop_to_warehouse")) == list(tables.values())


@pytest.mark.parametrize(("shuffled", "written"), [(1, 101), (99, 0)])
def test_a_connection_listed_twice_never_gives_part_of_an_account(user, sqlite, shuffled, written):
    everything = [airbyte.connection(connectionId=f"c{number}", configurations={}) for number in range(101)]
    moves = iter(range(shuffled))

    def page(http):
        moved = "offset=100" in http.path and next(moves, None) is not None
        fake.page(http, everything[::-1] if moved else everything, dict(parse_qsl(urlsplit(http.path).query)))

    with airbyte.FakeAirbyte() as fake:
        fake.faults["GET /connections"] = page
        done = init_airbyte(user, fake, sqlite)
    assert (len(user.pipelines) if user.file.exists() else 0) == written
    assert ("listed a connection twice" in done.stderr) == (not written)


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        ((), {}, "Export FIVETRAN_API_KEY and FIVETRAN_API_SECRET; or AIRBYTE_CLIENT_ID"),
        ((), {"FIVETRAN_API_KEY": "planted"}, "export FIVETRAN_API_KEY and FIVETRAN_API_SECRET"),
        (("--from", "airbyte", "--base-url", "nowhere"), {}, "base_url: Write a plain address"),
        (("--dbt", "absent.json"), {}, "Run `dbt parse`"),
    ],
)
def test_what_is_missing_is_named(user, arguments, env, message):
    user.env |= env
    done = user.run("init", *arguments)
    assert (done.exit_code, message in done.stderr, user.file.exists()) == (2, True, False)


def test_nothing_is_overwritten(user, fivetran):
    user.has_fivetran(fivetran)
    user.file.write_text("mine")
    done = user.run("init")
    assert (done.exit_code, user.file.read_text(), fivetran.requests) == (2, "mine", [])


@pytest.mark.parametrize(
    ("hours_ago", "gap"),
    [
        (range(0, 300, 24), 24),
        ([hours for hours in range(300) if hours % 168 < 120], 49),  # not at weekends
        (range(72, 300), 1),  # regular until an outage
        (range(250, 310), None),  # one backfill
        (range(20), None),  # too new to tell
        ([0, 1, 2, 150, 300], None),
        ([], None),
    ],
)
def test_regular_loads(hours_ago, gap):
    now = datetime(2026, 6, 1, tzinfo=UTC)
    assert regular_gap(sorted(now - timedelta(hours=each) for each in hours_ago), now) == (
        gap and timedelta(hours=gap)
    )


def test_a_weekday_schedule_allows_for_its_weekend():
    tuesday = datetime(2026, 6, 2, tzinfo=UTC)
    assert timedelta(days=3) < sync_limit(Schedule("cron", cron="0 6 * * 1-5"), tuesday) < timedelta(days=4)
