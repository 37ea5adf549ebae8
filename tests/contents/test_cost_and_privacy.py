import json
import time
from datetime import timedelta

import pytest

from rescue_app.core.content import reading
from rescue_app.runtime.errors import OutOfTime, SourceBusy
from rescue_app.services.investigate.sharing import Shared
from rescue_app.services.replay.export import replay
from rescue_app.warehouse import Warehouse
from tests.contents.test_catching import HOUR, deciding, gaps
from tests.support.orders import COLUMNS, SPOILERS, Orders
from tests.support.programs import eventually, rescue
from tests.support.project import Result
from tests.support.statements import statements_in


@pytest.fixture
def reads(monkeypatch):
    made, read = [], Warehouse.contents
    monkeypatch.setattr(Warehouse, "contents", lambda *args: made.extend(args[1]) or read(*args))
    return made


def sweep(project):
    assert project.client
    answer = project.app.investigator.investigate("orders", shared=Shared(by_watcher=True))
    return Result(json.loads(answer.model_dump_json()))


def test_a_sweep_reads_contents_only_after_a_change_and_daily(project, reads):
    orders = Orders(project)
    sweep(project)
    orders.wait(9 * HOUR)
    project.restart()
    result = sweep(project)
    assert (len(reads), result.verdict, result.check("content.usual")["mode"]) == (1, "Healthy", "ADVISORY")
    assert result["timeline"][-1]["evidence"]["contextMode"] == "record"
    assert "Earlier read" in project.client.get(f"/investigations/{result['id']}").text
    orders.wait(25 * HOUR)
    assert (sweep(project).check("content.usual")["mode"], len(reads)) == ("REQUIRED", 2)
    orders.insert(SPOILERS["duplicates"](orders.next_rows()))
    orders.wait(2 * HOUR)
    assert ([deciding(sweep(project)) for _ in range(2)], len(reads)) == ([["duplicates"]] * 2, 3)


def with_copies(project, database, count=5):
    """Enough tables to be read together. Returns their names."""
    names = [f"copy{number}" for number in range(count)]
    database.run(*(f"CREATE TABLE {name} AS SELECT * FROM orders" for name in names))
    project.pipeline["tables"] += [project.table | {"name": name} for name in names]
    return names


def test_the_database_gets_no_query_on_contents_from_a_sweep_in_which_nothing_changed(project, postgres):
    orders = Orders(project, postgres)
    copies = with_copies(project, postgres)
    written = "SELECT count(*) FROM pg_stat_user_tables WHERE n_tup_ins > 0"
    eventually(lambda: postgres.run(written) == [(len(copies) + 1,)])
    with statements_in(postgres) as statements:
        sweep(project)
        assert any('"store"' in each for each in statements())
        orders.wait(2 * HOUR)
        assert sweep(project).verdict == "Healthy"
        asked = statements()
    assert any('"copy0"' in each for each in asked)
    assert [each for each in asked if '"store"' in each] == []


def test_tables_that_are_read_together_keep_their_own_findings(project, any_database, monkeypatch):
    orders = Orders(project, any_database)
    with_copies(project, any_database)
    assert project.investigate().verdict == "Healthy"
    any_database.run(
        f"UPDATE copy1 SET total = NULL WHERE {orders.in_last_load}",
        f"INSERT INTO copy3 SELECT * FROM orders WHERE {orders.in_last_load}",
    )
    sizes, read = [], Warehouse.contents
    monkeypatch.setattr(Warehouse, "contents", lambda *args: sizes.append(len(args[1])) or read(*args))
    monkeypatch.setattr(reading, "is_small", lambda *_: True)  # or a slow machine would part them
    found = {each["id"]: each["nodes"] for each in project.investigate()["causes"] if not each["advisory"]}
    assert (found, sizes[0]) == ({"null_spike": ["table:copy1"], "duplicates": ["table:copy3"]}, 6)


def test_a_table_that_cannot_be_read_costs_the_others_nothing(project, postgres, caplog):
    Orders(project, postgres)
    copies = with_copies(project, postgres)
    postgres.run("CREATE VIEW cast_orders AS SELECT _fivetran_synced, email::int AS code FROM orders")
    project.table["name"] = "cast_orders"
    with pytest.MonkeyPatch.context() as patch, caplog.at_level("INFO"):
        patch.setattr(reading, "is_small", lambda *_: True)
        result = project.investigate()
    assert [result.check("content.usual", name)["status"] for name in copies] == ["PASS"] * len(copies)
    assert "fails our query on code" in gaps(result)["unreadable columns"]
    assert "one table at a time" in caplog.text
    assert "guest" not in caplog.text + json.dumps(result)


def test_learning_is_not_held_to_the_ordinary_deadline(project, monkeypatch):
    def noting(warehouse, probes, deadline):
        allowed.append(deadline.remaining)
        time.sleep(max(waited_until - time.monotonic(), 0))
        return read(warehouse, probes, deadline)

    Orders(project)
    assert project.client
    learner, allowed, read = project.app.learner, [], Warehouse.contents
    _, lane = project.app.sources.for_contents("analytics")
    monkeypatch.setattr(lane, "allowed", timedelta(seconds=0.05))
    monkeypatch.setattr(Warehouse, "contents", noting)
    waited_until = time.monotonic() + 0.8
    assert [each.learnt for each in learner.learn(learner.tables(["orders"]))] == [True]
    assert allowed[0] > 60


def test_postgresql_sorts_no_rows_while_the_key_is_unique(project, postgres):
    orders = Orders(project, postgres)
    postgres.run("UPDATE orders SET _fivetran_synced = _fivetran_synced - id * interval '1 ms'", "ANALYZE")
    with statements_in(postgres) as statements:
        orders.load()
        (profile,) = [each for each in statements() if " AS profiled" in each]
    plan = postgres.run("SET work_mem = '256kB'", f"EXPLAIN {profile}")
    assert not any(step in line for (line,) in plan for step in ("WindowAgg", "GroupAggregate"))


def test_postgresql_shows_a_change_in_place(project, postgres):
    orders = Orders(project, postgres)
    sweep(project)
    postgres.run(
        f"UPDATE orders SET total = NULL WHERE {orders.in_last_load}", "SELECT pg_stat_force_next_flush()"
    )
    orders.wait(2 * HOUR)
    assert deciding(sweep(project)) == ["null_spike"]


def test_a_large_table_is_read_only_as_far_as_its_budget(project, monkeypatch):
    monkeypatch.setattr(reading, "MOST_ROWS", 1200)
    orders = Orders(project, loads=30)
    assert "Only its rows since 2026-03-2" in gaps(project.investigate())["contents"]
    assert deciding(orders.load(SPOILERS["duplicates"])) == ["duplicates"]
    result = orders.load(count=1300)
    assert deciding(result) == ["duplicates"]
    assert "the budget is 1,200" in gaps(result)["contents"]


def test_contents_that_cannot_be_read_in_time_are_a_gap(project, monkeypatch):
    def too_slow(_warehouse, _probe, deadline):
        raise OutOfTime(f"It did not answer within {deadline.allowed}.")

    Orders(project)
    monkeypatch.setattr(Warehouse, "contents", too_slow)
    result = project.investigate()
    assert (result.verdict, result.check("content.usual")) == ("Healthy", None)
    assert gaps(result)["contents"].startswith("Its contents were not read.")


def test_a_read_that_gave_way_is_a_gap_though_the_table_seems_unchanged(project, monkeypatch):
    def gives_way(_warehouse, _probes, _deadline):
        raise SourceBusy("Our read gave way.")

    Orders(project)
    assert project.investigate().check("content.usual")["mode"] == "REQUIRED"
    with monkeypatch.context() as patch:
        patch.setattr(Warehouse, "contents", gives_way)
        patch.setattr("rescue_app.services.investigate.contents._LAST_WORD_SECONDS", 60)  # no time is left
        result = project.investigate()
    assert (result.check("content.usual"), "gave way" in gaps(result)["contents"]) == (None, True)
    assert project.investigate().check("content.usual")["mode"] == "REQUIRED"


def test_the_volume_bands_are_learnt_from_the_history_at_once(project):
    orders = Orders(project)
    project.investigate()
    result = orders.load(count=35)
    assert (result.verdict, result.differences["volume.orders"]["risk"]) == ("Healthy", "medium")


def test_values_are_kept_only_for_segments_and_stay_out_of_every_reason(project, tmp_path):
    orders = Orders(
        project, columns=COLUMNS | {"cashier": "text", "contact": "text", "memo": "text", "seen": "text"}
    )
    private = "cashier = 'Planted ' || (id % 3), contact = 'planted' || (id % 3), memo = (id % 3) || '@planted.test', seen = 'Planted ' || char(65 + id % 3) || 'n'"
    orders.insert(SPOILERS["segment_missing"](orders.next_rows()))
    orders.database.run(f"UPDATE orders SET {private}")
    result = project.investigate()
    path = tmp_path / "export.json"
    path.write_text(project.client.get(f"/api/investigations/{result['id']}/export").text)
    assert replay(path).answer.causes[0].details[0].segment == "Old Mill"
    project.close()
    kept = path.read_bytes() + b"".join(each.read_bytes() for each in tmp_path.glob("rescue.db*"))
    assert [each for each in (b"Planted ", b"planted0", b"@planted", b"guest") if each in kept] == []
    for each in (*result["checks"], *result["causes"]):
        each.pop("details", None)
    assert "Old Mill" not in json.dumps(result)


def test_check_prints_the_cost_of_a_day_and_names_a_mistyped_column(project):
    project.without_connector().table["content"] = {"key": "order_id"}
    project.settings["watch"] = {"every": "10m"}
    Orders(project, loads=60, every=timedelta(hours=6))
    done = rescue("check", "--config", project.write())
    assert "orders: orders (contents): It has no column order_id." in done.stdout
    assert "Watching analytics takes about 584 queries a day, 8 of them for contents." in done.stdout


def test_a_database_error_that_quotes_a_value_is_not_repeated(project, postgres):
    Orders(project, postgres)
    postgres.run("CREATE VIEW cast_orders AS SELECT _fivetran_synced, email::int AS code FROM orders")
    project.table["name"] = "cast_orders"
    result = project.investigate()
    assert "fails our query on code" in gaps(result)["unreadable columns"]
    assert "guest" not in json.dumps(result)


def test_a_failure_is_remembered_by_a_process_that_cannot_read_its_store(project, postgres):
    project.settings["store"] = postgres.url
    orders = Orders(project)
    orders.load(SPOILERS["value_shift"])
    orders.load()
    postgres.run("ALTER TABLE evidence_cache RENAME TO gone")
    project.restart()
    assert deciding(project.investigate()) == ["value_shift"]


def test_a_segments_value_stays_text(project):
    orders = Orders(project)
    orders.insert(SPOILERS["segment_missing"](orders.next_rows()))
    orders.database.run(
        "UPDATE orders SET store = '<main>Mill' || char(27, 10, 8238) || '</main>' WHERE store = 'Old Mill'"
    )
    page = project.client.get(f"/investigations/{project.investigate()['id']}").text
    assert "store = &lt;main&gt;Mill &lt;/main&gt; is missing" in page
