"""The rules for records, on files that are shaped as dbt's."""

import html
import json
import zlib
from datetime import timedelta
from io import BytesIO

import pytest

from tests.support.databases import ago
from tests.support.dbt_artifacts import EVERYTHING, Artifacts, manifest, run_results
from tests.support.programs import rescue
from tests.support.watching import incidents, keep_running, sweep

BROKEN = {"orders": "error", "revenue": "skipped", "unique_orders_id": "skipped"}
FAILED, TEST_FAILED = [("transform_failed", "mart_orders")], [("test_failed", "mart_orders")]
UNREAD = "cannot_observe"


@pytest.fixture
def shop(project):
    return Artifacts(project).watch()


@pytest.fixture
def old_shop(project):
    """Loaded and built ten days ago."""
    return Artifacts(project).watch(ago(days=10))


def test_healthy_rests_on_no_record_and_a_failure_is_labelled_as_one(project, shop):
    def record_of(answer):
        return next(each["evidence"] for each in answer["timeline"] if each["tool"] == "dbt shop")

    healthy = project.investigate("shop")
    assert healthy.verdict == "Healthy"
    assert {each["evidence"].get("mode") for each in healthy["timeline"]} == {"live", None}
    assert record_of(healthy)["contextMode"] == "record"

    shop.write(BROKEN)
    failed = project.investigate("shop")
    assert (record_of(failed)["mode"], record_of(failed)["liveEvidence"]) == ("record", False)
    assert (
        next(step for step in failed["path"] if step["name"] == "main.revenue")["symptomOf"]
        == "table:main.mart_orders"
    )
    page = project.client.get(f"/investigations/{failed['id']}").text
    assert "dbt's record" in html.unescape(page)
    assert "<code>dbt build --select orders+</code>" in page
    assert "Cached" not in page


def test_a_record_of_success_clears_nothing_by_itself(project, shop):
    shop.fill("revenue", column="id", type="integer")
    shop.write(EVERYTHING)
    assert shop.trouble() == [("table_emptied", "revenue")]
    project.database.path.unlink()
    assert {cause for cause, _ in shop.trouble()} == {UNREAD}


@pytest.mark.parametrize(
    "later",
    [
        {"which": "compile"},
        {"which": "generate"},
        {"which": "clone"},
        {"which": None},
        {"empty": True},
        {"sample": {"start": "2026-01-01"}},
        {"schema": "dev"},
        {"at": ago(minutes=20)},
    ],
    ids=lambda later: "older" if "at" in later else str(later),
)
def test_a_success_that_shows_nothing_about_now_mends_nothing(shop, later):
    shop.upload({"countries": "error", "orders": "error", "unique_orders_id": "fail"})
    before = shop.trouble()
    shop.upload(EVERYTHING, **later)
    assert shop.trouble() == before
    assert sorted(before) == [*TEST_FAILED, ("transform_failed", "countries"), *FAILED]


def test_a_failure_against_another_schema_is_not_ours(shop):
    shop.upload({"countries": "error", "orders": "error", "unique_orders_id": "fail"}, schema="dev")
    assert shop.trouble() == []


def test_any_number_of_skips_erases_no_failure(shop):
    shop.upload({"orders": "error", "unique_orders_id": "fail"})
    for _ in range(12):
        shop.upload({"orders": "skipped", "unique_orders_id": "skipped"})
    assert shop.trouble() == FAILED + TEST_FAILED


def test_a_skip_turns_only_what_is_downstream_of_the_failure(shop):
    shop.upload(BROKEN | {"stores": "skipped"})  # as with --fail-fast
    assert shop.trouble("table:main.stores") == []


def test_a_status_that_we_do_not_know_is_no_success(project, shop):
    shop.upload({"orders": "postponed"})
    assert project.investigate("shop").decision["reviewKind"] == "cannot_tell"


def test_a_failed_test_outlasts_retention_and_goes_when_it_leaves_the_project(project, shop):
    project.settings["retention"] = {"routine": "1d", "investigations": "1d", "records": "1d"}
    project.restart()
    shop.upload({"unique_orders_id": "fail"})
    shop.upload({"orders": "error"}, schema="ci_1")
    (shop.folder / "run_results.json").unlink()
    keep_running(project, 27)
    project.restart()
    assert shop.trouble() == TEST_FAILED
    assert "4,285 rows" in project.investigate("shop")["causes"][0]["summary"]
    kept = project.app.store.dbt_runs.since("shop", 0)
    assert len(kept.runs) == 1
    assert not any("ci_1" in each.place.relation for each in kept.histories)

    without = manifest()
    del without["nodes"]["test.shop.unique_orders_id"]
    (shop.folder / "manifest.json").write_text(json.dumps(without))
    project.restart()
    assert shop.trouble() == []


def test_a_future_dated_run_does_not_win_for_ever_even_if_it_is_sent_again(project, shop, store):
    project.restart()
    ahead = shop.upload(EVERYTHING, ago(days=-400))
    shop.upload(BROKEN, ago(seconds=-3))
    project.restart()
    assert project.client.post("/api/dbt/runs", json=ahead).json["pipelines"][0]["repeat"]
    assert shop.trouble() == FAILED


def test_a_table_that_was_written_after_the_failure_outranks_it(project, old_shop):
    old_shop.upload({"revenue": "error"}, ago(hours=2))
    old_shop.fill("revenue", ago(hours=3), column="built_at")
    assert old_shop.trouble() == [("transform_failed", "revenue")]
    old_shop.fill("revenue", ago(hours=1), column="built_at")
    assert old_shop.trouble() == []


def test_a_build_holds_only_what_was_loaded_before_it_started(old_shop):
    ended = ago(days=2)
    old_shop.upload({"order_log": "success", "orders": "success"}, ended, each_takes=timedelta(seconds=1))
    old_shop.fill("raw_orders", ended - timedelta(seconds=0.5), column="loaded_at")
    assert old_shop.trouble("table:main.mart_orders") == [("transform_late", "mart_orders")]
    old_shop.fill("raw_orders", ended - timedelta(seconds=1.5), column="loaded_at")
    assert old_shop.trouble("table:main.mart_orders") == []


def test_a_model_is_late_from_the_first_build_of_its_input_that_it_missed(old_shop):
    old_shop.upload({"orders": "success"}, ago(hours=20))
    old_shop.upload({"orders": "success"}, ago(hours=1))
    assert old_shop.trouble() == []
    old_shop.upload({"orders": "success"}, ago(hours=30))
    assert old_shop.trouble() == [("transform_late", "revenue")]


def test_loading_a_seed_again_is_no_new_load(old_shop):
    old_shop.upload({"countries": "success"}, ago(days=3))
    assert old_shop.trouble() == []


@pytest.mark.parametrize(("days", "late"), [((31, 24, 17, 10), False), ((20, 12, 11, 10), True)])
def test_weekly_builds_are_given_a_week_and_one_long_outage_is_not_learnt(old_shop, days, late):
    for each in days:
        old_shop.upload({"orders": "success"}, ago(days=each, hours=-1))
    old_shop.fill("raw_orders", ago(days=11), ago(days=3), column="loaded_at")
    assert bool(old_shop.trouble("table:main.mart_orders")) is late


@pytest.mark.parametrize(
    ("writes", "stuck"), [((60, 59, 58, 57, 56), True), ((200, 150, 100, 80, 56), False)]
)
def test_idle_builds_mean_stuck_only_far_outside_the_models_habit(project, old_shop, writes, stuck):
    for hours in writes:
        old_shop.upload({"order_log": "success"}, ago(hours=hours))
    for hours in range(50, 0, -4):
        old_shop.upload({"order_log": "success"}, ago(hours=hours), rows=0)
    old_shop.fill("raw_orders", ago(hours=3), column="loaded_at")
    assert old_shop.trouble("table:main.order_log") == [("transform_stuck", "order_log")] * stuck


def test_an_incremental_model_that_drops_a_load_time_which_it_should_carry_is_stuck(project):
    shop = Artifacts(project).watch(ago(days=10), order_log="select id, loaded_at")
    shop.fill("order_log", ago(days=10), column="loaded_at")
    shop.fill("raw_orders", ago(days=2), column="loaded_at")
    assert shop.trouble("table:main.order_log") == [("transform_late", "order_log")]
    shop.upload({"order_log": "success"}, rows=0)
    assert shop.trouble("table:main.order_log") == [("transform_stuck", "order_log")]


def test_two_failed_models_are_two_causes_each_with_its_own_command(project, shop):
    shop.upload({"orders": "error", "order_log": "error"}, target="eu prod")
    assert sorted(each["command"] for each in project.investigate("shop")["causes"]) == [
        "dbt build --select order_log+ --target 'eu prod'",
        "dbt build --select orders+ --target 'eu prod'",
    ]


def test_a_new_model_that_fails_is_not_called_emptied(project, shop):
    project.database.run("DROP TABLE mart_orders", "DROP TABLE revenue")
    shop.upload(BROKEN)
    assert shop.trouble() == FAILED


def test_a_change_upstream_is_named_too(project, shop):
    results = shop.write({"stg": "success"} | BROKEN)
    shop.describe(invocation=results["metadata"]["invocation_id"], checksums={"stg": "second"})
    assert (
        "changed since it last succeeded: models/main/stg.sql."
        in project.investigate("shop")["causes"][0]["summary"]
    )


def test_results_that_cannot_be_read_are_no_success(project, shop):
    (shop.folder / "run_results.json").write_text('{"metadata": {"dbt_sch')
    assert {cause for cause, _ in shop.trouble()} == {UNREAD}
    assert "cut short" in project.investigate("shop")["causes"][0]["summary"]
    shop.write(EVERYTHING)
    assert shop.trouble() == []


def test_with_the_store_down_no_failure_turns_into_a_pass(project, shop):
    shop.upload({"unique_orders_id": "fail"})
    shop.write({"orders": "success"})
    project.settings["store"] = f"sqlite:///{project.folder}/missing/store.db"
    project.restart()
    assert {cause for cause, _ in shop.trouble("table:main.mart_orders")} == {UNREAD}
    shop.write(BROKEN)
    assert shop.trouble()[0] == FAILED[0]
    shop.write(EVERYTHING)
    assert shop.trouble() == []


def test_a_server_reads_each_file_before_the_next_and_one_failed_model_is_one_incident(project, inbox):
    project.settings |= {"watch": {}, "incidents": {"open_after": 1, "resolve_after": 1}}
    shop = Artifacts(project).watch()
    sweep(project)
    for outcomes in BROKEN, {"stores": "success"}:
        shop.write(outcomes, message="<b> no such column </b>")
        project.app.dbt_runs.poll(project.app.watcher.nudge)
    assert project.status("shop")["lapse"] == "dbt_failed"

    sweep(project)
    assert [(each["cause"], each["resource"]) for each in incidents(project)] == [
        ("transform_failed", "table analytics/main.mart_orders")
    ]
    for said in ("no such column", "skipped 1 model", "dbt build --select orders+", "dbt's own record"):
        assert said in inbox.notices[0]["message"]

    shop.fill("stores", column="id", type="integer")  # another fault must not keep it open
    shop.write(EVERYTHING)
    project.investigate("shop")
    assert {each["cause"]: each["state"] for each in incidents(project)}["transform_failed"] == "resolved"


def test_dbts_text_is_redacted_stays_text_and_replays(project, shop):
    secret = project.settings["connectors"]["fivetran"]["api_secret"]
    shop.write(BROKEN, message=f"\x1b[31m<script>alert(1)</script> {secret} postgres://u:hunter2@h/db")
    answer = project.investigate("shop")
    page = project.client.get(f"/investigations/{answer['id']}").text
    export = project.client.get(f"/api/investigations/{answer['id']}/export").text
    stored = repr(project.app.store.dbt_runs.since("shop", 0))
    assert "<script>alert" not in page
    assert not any(text in each for text in (secret, "hunter2", "\x1b") for each in (page, export, stored))

    (project.folder / "export.json").write_text(export)
    assert rescue("replay", project.folder / "export.json").returncode == 0
    printed = rescue("investigate", "shop", cwd=project.folder).stdout
    assert "  Command            dbt build --select orders+\n" in printed


@pytest.mark.parametrize("last", ["generate", "test"])
def test_a_first_look_after_the_build_was_overwritten_says_how_to_get_a_record(project, shop, last):
    shop.write(EVERYTHING if last == "generate" else {"unique_orders_id": "pass"}, which=last)
    project.settings["store"] = f"sqlite:///{project.folder / 'new.db'}"
    project.restart()
    answer = project.investigate("shop")
    assert {each["severity"] for each in answer["checks"] if each["status"] == "UNKNOWN"} == {"WARNING"}
    [cause] = answer["causes"]
    assert "`rescue dbt -- build`" in cause["action"]
    assert "rescue.yml" not in cause["action"]
    shop.write(EVERYTHING)
    assert shop.trouble() == []


@pytest.mark.parametrize(
    "said",
    [
        "\n  LINE 12: select * from dblink('host=h pass' || 'word=hunter2...\n             ^",
        "\n  LINE 3: select hunter2\n                 ^^^^^^^",
        ' "host=h password=hunter2 user=u"',
        " CREDENTIALS 'aws_access_key_id=A;aws_secret_access_key=hunter2'",
        " (AWS_KEY_ID='A' AWS_SECRET_KEY = 'two hunter2')",
        " OPTIONS (user 'u', password 'hunter2')",
    ],
)
def test_a_credential_in_a_models_sql_goes_no_further_than_dbt(project, shop, said):
    shop.write(BROKEN, message=f'column "token" is wrong:{said}\n  HINT: Cast it.\n  compiled code at a.sql')
    answer = project.investigate("shop")
    summary = answer["causes"][0]["summary"]
    assert 'column "token" is wrong:' in summary
    assert "HINT: Cast it. dbt skipped" in summary
    assert "^" not in summary
    assert "hunter2" not in project.client.get(f"/api/investigations/{answer['id']}/export").text


def add_model(project, shop, parsed_at, *, on_dashboard=False):
    described = manifest(shop.schema)
    described["nodes"]["model.shop.fresh"] = described["nodes"]["model.shop.revenue"] | {
        "name": "fresh",
        "alias": "fresh",
        "relation_name": f'"{shop.schema}"."fresh"',
        "created_at": parsed_at.timestamp(),
    }
    if on_dashboard:
        reads = {"nodes": ["model.shop.fresh"]}
        described["exposures"]["exposure.shop.wall"] = {"name": "wall", "depends_on": reads}
    (shop.folder / "manifest.json").write_text(json.dumps(described))
    project.app.dbt_manifests.poll()


def test_a_new_model_may_be_missing_until_a_build_has_had_its_chance(project, shop):
    add_model(project, shop, ago(minutes=1))
    shop.write(EVERYTHING, which="generate")
    answer = project.investigate("shop")
    assert (answer.verdict, answer.causes) == ("Healthy", [])
    assert answer.check("table_intact", "main.fresh")["observed"] == "not built yet"

    shop.write(EVERYTHING)
    assert shop.trouble() == [("table_emptied", "fresh")]
    assert project.investigate("shop")["causes"][0]["command"] == "dbt build --select fresh+"


@pytest.mark.parametrize(("hours", "on_dashboard"), [(27, False), (1, True)])
def test_a_new_model_is_not_awaited_for_ever_or_under_a_dashboard(project, old_shop, hours, on_dashboard):
    add_model(project, old_shop, ago(hours=hours), on_dashboard=on_dashboard)
    assert old_shop.trouble() == [("table_emptied", "fresh")]


def test_a_test_that_used_to_warn_has_failed_only_since_it_failed(project, shop):
    shop.upload({"unique_orders_id": "warn"}, ago(minutes=20))
    failed = shop.upload({"unique_orders_id": "fail"}, ago(minutes=5))["metadata"]["generated_at"]
    [failure] = project.app.dbt_runs.books["shop"].tables.by_node["model.shop.orders"].tests_not_passed
    assert failure.since.isoformat() == failed


def test_a_crash_that_was_made_up_for_is_not_blamed_for_a_later_model(project, shop):
    crash = {"id": "invocation-1", "command": "build", "exit_code": 2}
    crash |= {"started_at": ago(minutes=20).isoformat(), "ended_at": ago(minutes=19).isoformat()}
    project.client.post("/api/dbt/runs", data={"invocation": (BytesIO(json.dumps(crash).encode()), "i")})
    assert shop.trouble()[0][0] == "transform_failed"
    shop.write(EVERYTHING, ago(minutes=10))
    add_model(project, shop, ago(minutes=1))
    assert shop.trouble() == []


def test_a_secret_typed_into_the_project_is_neither_shown_nor_stored(project, shop):
    secret = project.settings["connectors"]["fivetran"]["api_secret"]
    described, results = manifest(), run_results({"unique_orders_id": "fail"})
    described["nodes"]["model.shop.orders"] |= {
        "meta": {"owner": {"name": f"ops {secret}"}},
        "original_file_path": f"models/{secret}/orders.sql",
    }
    reads = {"nodes": ["model.shop.orders"]}
    board = {"name": "wall", "label": f"Wall {secret}", "owner": {"name": "cfo password=hunter2"}}
    described["exposures"]["exposure.shop.wall"] = board | {"depends_on": reads}
    described["metadata"]["generated_at"] = ago().isoformat()
    both = json.dumps({"manifest": described, "run_results": results})
    shop.send(**json.loads(both.replace("unique_orders_id", f"accepted_values_{secret}")))

    for where in ("uploaded", "in the folder"):
        answer = project.investigate("shop")
        seen = project.client.get(f"/api/investigations/{answer['id']}/export").text
        seen += project.client.get("/api/dashboards").text + repr(project.app.store.dbt_runs.since("shop", 0))
        seen += zlib.decompress(project.app.store.dbt_manifests.newer_than("shop", ago(days=1))).decode()
        assert not any(text in seen for text in (secret, "hunter2"))
        assert "Wall [redacted]" in seen
        assert ("test_failed" in [cause["id"] for cause in answer["causes"]]) is (where == "uploaded")
        described["metadata"]["generated_at"] = ago().isoformat()
        (shop.folder / "manifest.json").write_text(json.dumps(described))
        project.restart()
