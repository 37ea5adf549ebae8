"""Command lines, compiled SQL, and the merging of histories."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from functools import reduce
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rescue_app.core.dbt_runs.history import History, Place, newest_first
from rescue_app.core.facts.dbt import Attempt, Result
from rescue_app.dbt.command_line import CommandLine
from rescue_app.dbt.compiled_sql import cursor_in
from rescue_app.dbt.observer import Observer
from rescue_app.dbt.run_results import RunResultsError, parse_run_results
from tests.support.dbt_artifacts import manifest, run_results

THIS = '"db"."marts"."log"'


@pytest.mark.parametrize(
    ("line", "environment", "setting", "expected"),
    [
        ("build", {}, "", "target"),
        ("build", {}, "target-path: out", "out"),
        ("build", {"WHERE": "env"}, "target-path: \"{{ env_var('WHERE', 'x') }}\"", "env"),
        ("build", {"DBT_TARGET_PATH": "variable"}, "target-path: out", "variable"),
        ("build --target-path=flag", {"DBT_TARGET_PATH": "variable"}, "", "flag"),
        ("--target-path /absolute build -t dev", {}, "", "/absolute"),
        ("build --project-dir other", {}, "target-path: out", "models/other/target"),
        ("build", {"DBT_PROJECT_DIR": "other"}, "", "models/other/target"),
    ],
)
def test_the_target_path_is_found_as_dbt_finds_it(
    tmp_path, monkeypatch, line, environment, setting, expected
):
    (tmp_path / "dbt_project.yml").write_text(f"name: shop\n{setting}")
    (tmp_path / "models").mkdir()
    monkeypatch.chdir(tmp_path / "models")
    assert CommandLine(line.split(), environment).artifacts == tmp_path / Path(expected)


@pytest.mark.parametrize(
    ("line", "reported"),
    [
        ("build -s a b+ --exclude c -m d", "build --select a b+ d --exclude c"),
        ("--debug run --select=a", "run --select a"),
        ("--target test run", "run"),
        ("-t docs build", "build"),
        ("compile -s run", None),
        ("run-operation build", None),
        ("build --help", None),
    ],
)
def test_only_commands_that_build_are_reported(line, reported):
    parsed = CommandLine(line.split(), {})
    assert (" ".join(parsed.command.arguments) if parsed.builds else None) == reported


@pytest.mark.parametrize(
    ("condition", "cursor"),
    [
        (f"at > (select max(at) from {THIS})", "at"),
        (
            f"o.created >= (\n SELECT COALESCE(MAX(t.\"At\"), '1900-01-01') -- the newest\n FROM {THIS} AS t )",
            "At",
        ),
        (f"at > (select max(at) - interval '3 days' from {THIS})", "at"),
        (f"at >= dateadd(day, -3, (select max(at) from {THIS}))", "at"),
        (f"at >= (select dateadd(day, -3, max(cast(at as date))) as since from {THIS})", "at"),
        (f"true), newest as (select max(at) as since from {THIS}) select * from o, newest", "at"),
        ("at > '2037-03-01 10:00:00'", "at"),
        ("at > '2026-12-31 10:00:00' and valid_to >= '9999-12-31'", None),
        (f"at > least(now(), (select max(at) from {THIS}))", None),
        (f"at > (select max(case when at < now() then at end) from {THIS})", None),
        (f"at > (select max(at) from {THIS} where at <= now())", None),
        (f"at > (select least(max(at), now()) from {THIS})", None),
        (f'at > (select max(at) from "db"."marts"."other") and id not in (select id from {THIS})', None),
    ],
)
def test_a_cursor_is_named_only_where_a_future_value_would_stop_the_model(condition, cursor):
    assert (
        cursor_in(f"select * from orders o where {condition}", THIS, datetime(2027, 1, 1, tzinfo=UTC))
        == cursor
    )


@given(
    st.lists(st.tuples(st.sampled_from(Result), st.integers(0, 30)), min_size=1, max_size=30), st.randoms()
)
def test_the_last_word_is_the_same_in_whatever_order_and_however_often_runs_arrive(runs, random):
    def last_word(attempts):
        ran = (each for each in attempts if each.result is not Result.SKIPPED)
        return next(((each.result, each.ended_at) for each in ran), None)

    times = [datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hours) for _, hours in runs]
    attempts = [Attempt(str(n), run[0], times[n], times[n]) for n, run in enumerate(runs)]
    arrivals = [History("model", Place(), (each,)) for each in attempts * 2]
    random.shuffle(arrivals)
    kept = reduce(History.merged, arrivals).attempts
    assert last_word(kept) == last_word(newest_first(attempts))
    assert len({each.run for each in kept}) == len(kept) <= 10


@pytest.mark.parametrize(
    ("selection", "models"),
    [
        ("-s orders+", ["orders", "revenue"]),
        ("-s stg+ --exclude orders+", ["order_log", "stg"]),
        ("-s state:modified+", []),
        ("--selector nightly", []),
    ],
)
def test_a_crash_names_what_was_selected_where_the_manifest_can_tell(tmp_path, selection, models):
    (tmp_path / "manifest.json").write_text(json.dumps(manifest()))
    elsewhere = {"DBT_PROJECT_DIR": str(tmp_path), "DBT_PROFILES_DIR": str(tmp_path), "DBT_TARGET_PATH": "."}
    observer = Observer(CommandLine(["run", *selection.split()], elsewhere), datetime.now(UTC))
    assert observer.ended(2).invocation.nodes == tuple(f"model.shop.{name}" for name in models)


def test_dbt_waits_for_no_heavy_library():
    heavy = "{'pydantic', 'sqlalchemy', 'requests', 'flask', 'sentry_sdk'}"
    program = f"import atexit, sys; atexit.register(lambda: print({heavy} & set(sys.modules)))\n"
    program += "from rescue_app.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", program, "dbt", "--program", "true", "--", "deps"],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, "set()\n")


@pytest.mark.parametrize(
    ("written", "rows"), [(2, 2), (2.0, 2), ("2", 2), (-1, None), ("n/a", None), (2**70, None)]
)
def test_a_count_of_rows_is_read_however_the_adapter_writes_it(written, rows):
    content = json.dumps(run_results({"orders": "success"}, rows=written)).encode()
    assert parse_run_results(content).results[0].adapter_response.rows_affected == rows


def test_the_wrapper_says_why_results_that_dbt_wrote_were_not_reported(tmp_path):
    (tmp_path / "run_results.json").write_text("[" * 101 + "]" * 101)
    line = CommandLine(["build", "--target-path", str(tmp_path)], {})
    [note] = Observer(line, datetime.now(UTC)).ended(0).notes
    assert "run_results.json was not reported. It is nested more than 100 levels deep." in note


def test_results_are_read_as_a_windows_shell_saves_them_or_the_encoding_is_named():
    text = json.dumps(run_results({"orders": "error"}, message="Ungültig"), ensure_ascii=False)
    for encoding in ("utf-8-sig", "utf-16"):
        assert parse_run_results(text.encode(encoding)).results[0].message == "Ungültig"
    with pytest.raises(RunResultsError, match="Save it as UTF-8"):
        parse_run_results(text.encode("cp1252"))
