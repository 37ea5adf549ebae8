"""`rescue dbt`, around a real dbt."""

import os
import signal
import subprocess
import sys

import pytest

from tests.dbt_runs.conftest import MODELS
from tests.support.programs import RESCUE, eventually, free_port
from tests.support.servers import LoopbackServer, hang


@pytest.mark.slow
def test_a_bad_ref_leaves_the_old_files_and_is_still_reported(shop):
    shop.model("revenue", "select * from {{ ref('odrers') }}")

    assert shop.wrapped("build", "--target", "dev").returncode == 2
    assert shop.trouble() == []

    done = shop.wrapped("build")
    assert (done.returncode, done.stderr) == (2, "")
    assert "odrers" in done.stdout
    assert shop.trouble() == [("transform_failed", "revenue")]
    cause = shop.investigate()["causes"][0]
    assert "exited with code 2" in cause["summary"]
    assert "depends on a node named 'odrers' which was not found" in cause["summary"]

    shop.model("revenue", MODELS["revenue"])
    assert shop.wrapped("run", "--target-path", str(shop.folder / "elsewhere")).returncode == 0
    assert shop.trouble() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "whole_group", "code"),
    [
        (signal.SIGINT, False, 2),
        (signal.SIGTERM, False, -signal.SIGTERM),
        (signal.SIGKILL, True, -signal.SIGKILL),
    ],
)
def test_a_run_that_is_stopped_fails_what_it_had_selected(shop, number, whole_group, code):
    shop.model("orders", MODELS["orders"] + ", pg_sleep(20)")
    sleeping = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"

    # A job in the background of a shell ignores SIGINT, and its children would inherit that.
    heed = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with shop.start_wrapped("run", "-s", "orders+", start_new_session=True, preexec_fn=heed) as process:
        eventually(lambda: shop.database.run(sleeping))
        (os.killpg if whole_group else os.kill)(process.pid, number)
        process.communicate(timeout=60)

    assert process.returncode == code
    assert eventually(shop.trouble) == [("transform_failed", "orders")]
    assert shop.investigate()["causes"][0]["command"].endswith("--select orders+")
    assert shop.trouble("dashboard:estate") == []


@pytest.mark.slow
def test_a_report_that_fails_costs_only_a_warning(shop):
    with LoopbackServer(hang) as silent:
        for options in (
            ["--config", "missing.yml"],
            ["--server", silent.url],
            ["--server", f"http://127.0.0.1:{free_port()}"],
        ):
            done = shop.wrapped("run", "-s", "stores", options=options)
            assert done.returncode == 0
            assert "Completed successfully" in done.stdout
            assert done.stderr.startswith("rescue dbt: This run "), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("log_format", ["debug", "json"])
def test_a_database_that_is_down_is_reported_with_dbts_error_and_no_secret(shop, log_format):
    profiles, port = shop.folder / "profiles.yml", str(free_port())
    profiles.write_text(profiles.read_text().replace(str(shop.database.port), port))

    assert shop.wrapped("build", "--log-format-file", log_format, env={"A_PASSWORD": port}).returncode == 2
    (cause,) = shop.investigate()["causes"]
    assert (cause["id"], cause["command"]) == ("transform_failed", "dbt build")
    assert "port [redacted] failed" in cause["summary"]


def test_ctrl_c_in_a_terminal_reaches_dbt_once(tmp_path):
    """A second one would interrupt dbt while it cancels its queries."""
    counting = (
        "import signal, sys, time; got = []; signal.signal(signal.SIGINT, lambda *_: got.append(1))\n"
        "print('ready', flush=True)\nwhile not got: time.sleep(0.01)\ntime.sleep(1); sys.exit(10 + len(got))"
    )
    keyboard, terminal = os.openpty()

    def attach():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.login_tty(terminal)

    command = [RESCUE, "dbt", "--program", sys.executable, "--", "-c", counting]
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=attach, pass_fds=[terminal]) as process:
        os.close(terminal)
        assert b"ready" in os.read(keyboard, 100)
        os.write(keyboard, b"\x03")
        assert process.wait(30) == 11
    os.close(keyboard)
