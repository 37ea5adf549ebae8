"""The shipped criteria and the false-green check, against the real demo."""

import json
import re
import time

import processes
import pytest
from false_green import send

from tests.blackbox.builds import RESCUE
from tests.blackbox.harness import run, tool_environment


@pytest.fixture
def demo_url(tmp_path):
    env = {name: value for name, value in tool_environment().items() if not re.match("SENTRY_|OTEL_", name)}
    log, ends = tmp_path / "demo.log", time.monotonic() + 120
    with log.open("wb") as output:
        demo = processes.start([RESCUE, "demo", "--port", "0"], tmp_path, env, output, output)
    try:
        while not (address := re.search(r"http://127\.0\.0\.1:\d+", log.read_text())):
            assert demo.poll() is None, log.read_text()
            assert time.monotonic() < ends, log.read_text()
            time.sleep(0.05)
        assert send("GET", f"{address[0]}/healthz", None, 120).status == 200, log.read_text()
        yield address[0]
    finally:
        processes.end(demo, 20)


def test_the_demo_has_no_false_green_and_is_right_and_repeatable(demo_url, tmp_path):
    false_green = run("false_green.py", "--url", demo_url)
    assert false_green.returncode == 0, false_green.stdout + false_green.stderr

    result = run("accept.py", "criteria/demo.json", "--url", demo_url, "--out", tmp_path / "out", seconds=600)
    report = json.loads((tmp_path / "out/report.json").read_text())
    # Not "fast", which would measure the machine that runs the tests.
    met = {row["id"] for row in report["criteria"] if row["result"] == "PASS"}
    assert met >= {"answers", "right", "repeatable"}, result.stdout
