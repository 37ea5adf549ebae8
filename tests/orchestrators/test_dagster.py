"""Dagster's variants and Dagster+, against the fake. The right answers are model-labelled."""

import pytest

from rescue_app.config import ConfigError, load_settings
from tests.support import recovery
from tests.support.dagster import FakeDagster, seconds
from tests.support.databases import ago
from tests.support.servers import answer
from tests.support.watching import sweep

PASSED = {"status": "SUCCEEDED", "evaluation": {"severity": "ERROR"}}
FAILED = PASSED | {"status": "FAILED"}
WARNED = FAILED | {"evaluation": {"severity": "WARN"}}
BROKEN = {"__typename": "PythonError", "message": "DagsterImportError", "errorChain": []}
BACKFILL = {"tags": [{"key": "dagster/backfill", "value": "b"}]}
STEPS = {"stepKeysToExecute": ["extract", "load"]}
SCHEDULED = {"key": "dagster/schedule_name", "value": "nightly_schedule"}


@pytest.fixture
def dagster(project):
    with FakeDagster() as fake:
        yield fake.attach(project)


def history(dagster, *minutes_ago):
    dagster.runs.clear()
    return [dagster.run(minutes) for minutes in minutes_ago]


def last(dagster):
    return dagster.runs["nightly"][0]


def ticked(dagster, status, **tick):
    dagster.ticks["nightly_schedule"] = [
        {"status": status, "timestamp": seconds(1), "skipReason": None, "error": None} | tick
    ]


def cron(dagster, text, zone="UTC"):
    dagster.repository["schedules"][0] |= {"cronSchedule": text, "executionTimezone": zone}


def retry_of_the_wrong_step(dagster):
    failed = dagster.run(6, "FAILURE", {"extract": "SUCCESS", "load": "FAILURE"})
    dagster.run(3, steps={"extract": "SUCCESS"}, parentRunId=failed["runId"])


def repeat_of_a_success(dagster, *steps):
    dagster.runs.clear()
    success = dagster.run(200, stepKeysToExecute=["extract", "load"])
    dagster.run(3, parentRunId=success["runId"], stepKeysToExecute=list(steps))


def only_checks_after_a_failure(dagster):
    dagster.asset("orders", last(dagster))
    dagster.run(6, "FAILURE")
    dagster.run(3, assetCheckSelection=[{"name": "recent"}])


def check_of_another_job_crashed(dagster):
    dagster.asset(
        "orders", last(dagster), recent=[{"status": "EXECUTION_FAILED", "evaluation": None}, PASSED]
    )
    dagster.assets[0]["assetChecksOrError"]["checks"][0]["jobNames"] = ["checks"]


def twin_in_a_broken_location(dagster):
    dagster.locations["old"] = BROKEN
    dagster.run(5, location="old")


def hour(hours_ago):
    return f"{ago(hours=hours_ago):%Y-%m-%d-%H}:00"


def of(dagster, key, minutes_ago, status="SUCCESS", *tags):
    """A run of one partition. The job has one for each hour that is over."""
    dagster.repository["partitionSets"] = [{"name": "set", "pipelineName": "nightly"}]
    dagster.partition_keys = [hour(each) for each in range(50, 0, -1)]
    return dagster.run(minutes_ago, status, tags=[{"key": "dagster/partition", "value": key}, *tags])


def one_of_the_missed_partitions(dagster):
    history(dagster)
    of(dagster, hour(11), 600, "SUCCESS", SCHEDULED)
    of(dagster, hour(10), 3)


def regions(dagster, minutes_ago, **statuses):
    history(dagster)
    for offset, (region, status) in enumerate(statuses.items()):
        of(dagster, region, minutes_ago - offset, status, SCHEDULED)


def failed_at_load(dagster):
    return dagster.run(6, "FAILURE", {"extract": "SUCCESS", "load": "FAILURE"}, **STEPS)


def retry_that_stops_short(dagster):
    failed = dagster.run(6, "FAILURE", {"extract": "FAILURE"}, **STEPS)
    dagster.run(3, steps={"extract": "SUCCESS"}, parentRunId=failed["runId"], stepKeysToExecute=["extract"])


def old_run_repeated(dagster):
    configured = {"runConfig": {"day": "planted"}, "tags": [SCHEDULED]}
    old = dagster.run(3000, **configured)
    dagster.run(6, "FAILURE", **configured)
    dagster.run(3, parentRunId=old["runId"], **configured)


def one_asset_by_hand(dagster, name):
    before, failed = last(dagster), dagster.run(6, "FAILURE")
    mended = dagster.run(3, assetSelection=[{"path": [name]}])
    dagster.asset("orders", mended if name == "orders" else failed)
    dagster.asset("totals", mended if name == "totals" else before, mended if name == "totals" else failed)


def check_passes_only_on_an_old_partition(dagster):
    history(dagster)
    newest, old = of(dagster, hour(1), 6, "SUCCESS", SCHEDULED), of(dagster, hour(40), 3)
    dagster.asset(
        "orders", old, recent=[PASSED | {"runId": old["runId"]}, FAILED | {"runId": newest["runId"]}]
    )


def policy(dagster, status):
    dagster.asset("orders", last(dagster))
    dagster.freshness = status and {"orders": status}


TROUBLE = {
    "some steps": (lambda d: (failed_at_load(d), d.run(3, stepKeysToExecute=["extract"])), "sync_failed", "in step load"),
    "some steps while late": (lambda d: (history(d, 200), d.run(3, stepKeysToExecute=["load"])), "never_triggered", "only part of it"),
    "a retry that stops short": (retry_that_stops_short, "sync_failed", "load did not run"),
    "the wrong asset by hand": (lambda d: one_asset_by_hand(d, "orders"), "sync_failed", "newest run failed"),
    "an old partition after a failure": (lambda d: (history(d), of(d, hour(1), 6, "FAILURE", SCHEDULED), of(d, hour(40), 3)), "sync_failed", "newest run failed"),
    "only an old partition": (lambda d: (history(d), of(d, hour(40), 3)), "never_triggered", "only up to"),
    "one of the missed partitions": (one_of_the_missed_partitions, "never_triggered", "only up to"),
    "another region": (lambda d: regions(d, 8, north="FAILURE", south="SUCCESS"), "sync_failed", "no later run has made up for it"),
    "one region while late": (lambda d: (regions(d, 200, north="SUCCESS", south="SUCCESS"), of(d, "south", 3)), "never_triggered", "only up to"),
    "an old run repeated": (old_run_repeated, "sync_failed", "newest run failed"),
    "fails after a later success": (lambda d: d.run(20, "FAILURE", endTime=seconds(2)), "sync_failed", "no later run has made up for it"),
    "a check passes only on an old partition": (check_passes_only_on_an_old_partition, "test_failed", "orders:recent"),
    "freshness policy": (lambda d: policy(d, "DEGRADED"), "transform_late", "orders is older than its freshness policy"),
    "freshness warning": (lambda d: policy(d, "WARNING"), "data_quality", "warning time"),
    "sensor daemon": (lambda d: (d.repository["sensors"].append({"name": "s", "targets": [{"pipelineName": "nightly"}], "state": {"status": "RUNNING"}}), d.daemons["SENSOR"].update(lastHeartbeatTime=seconds(5))), "scheduler_down", "its sensor"),
    "queue daemon": (lambda d: d.daemons["QUEUED_RUN_COORDINATOR"].update(lastHeartbeatTime=None), "scheduler_down", "no heartbeat"),
    "broken": (lambda d: d.locations.update(shop=BROKEN), "scheduler_down", "code location shop"),
    "broken before any run": (lambda d: (history(d), d.locations.update(shop=BROKEN)), "scheduler_down", "no code location that loads"),
    "gone": (lambda d: d.repository["jobs"].clear(), "scheduler_down", "no code location defines it"),
    "two of one name": (lambda d: d.job("nightly", location="other"), "cannot_observe", "as in shop.nightly"),
    "a twin that does not load": (twin_in_a_broken_location, "cannot_observe", "as in old.nightly"),
    "tick failed": (lambda d: ticked(d, "FAILURE", error=BROKEN), "never_triggered", "an error in the schedule"),
    "skips": (lambda d: (history(d, 200), ticked(d, "SKIPPED", skipReason="Holiday")), "never_triggered", '"Holiday"'),
    "one of several crons": (lambda d: (history(d, 200), cron(d, "['0 3 29 2 *', '0 * * * *']")), "never_triggered", "One was due"),
    "odd cron": (lambda d: cron(d, "0 0 * * * *"), "cannot_observe", "Set max_sync_age"),
    "cancelled": (lambda d: d.run(5, "CANCELED"), "sync_failed", "was cancelled"),
    "died unnoticed": (lambda d: (history(d, 200, 260), d.run(140, "STARTED", {"load": "IN_PROGRESS"})), "hung_sync", "step load"),
    "queued": (lambda d: (history(d, 200), d.run(140, "QUEUED")), "sync_queued", "A run was queued"),
    "some ops": (lambda d: (d.run(6, "FAILURE"), d.run(3, solidSelection=["extract"])), "sync_failed", "newest run failed"),
    "backfill": (lambda d: (d.run(6, "FAILURE"), d.run(3, **BACKFILL)), "sync_failed", "newest run failed"),
    "wrong retry": (retry_of_the_wrong_step, "sync_failed", "load failed, and the retry"),
    "only checks": (only_checks_after_a_failure, "sync_failed", "newest run failed"),
    "one step repeated": (lambda d: repeat_of_a_success(d, "extract"), "never_triggered", "only part of it"),
    "a check of another job crashed": (check_of_another_job_crashed, "not_checked", "orders:recent crashed"),
    "new": (history, "never_triggered", "Its first run is due at"),
    "new, and skipped": (lambda d: (history(d), ticked(d, "SKIPPED")), "never_triggered", "No run has succeeded yet"),
    "first run": (lambda d: (history(d), ticked(d, "SUCCESS"), d.run(2, "STARTED")), "initial_sync", "running since"),
    "warning": (lambda d: d.asset("orders", last(d), recent=[WARNED]), "data_quality", "orders:recent"),
    "failed check, next run begun": (lambda d: (d.asset("orders", last(d), recent=[None, FAILED]), d.run(1, "STARTED")), "test_failed", "orders:recent"),
    "not produced, next run begun": (lambda d: d.asset("orders", d.run(70), d.run(1, "STARTED")), "sync_failed", "not produced"),
    "odd status": (lambda d: d.run(5, "MANAGED"), "cannot_observe", "known to be good"),
}  # fmt: skip


@pytest.mark.parametrize("case", TROUBLE)
def test_trouble_has_one_cause(project, dagster, case):
    arrange, cause, said = TROUBLE[case]
    arrange(dagster)
    result = project.investigate()
    assert (result.verdict, [each for each, _ in result.causes]) == ("Needs review", [cause])
    assert said in result["causes"][0]["summary"]


CALM = {
    "every step by hand": lambda d: (failed_at_load(d), d.run(3, **STEPS)),
    "the failed step by hand": lambda d: (failed_at_load(d), d.run(3, stepKeysToExecute=["load"])),
    "the failed asset by hand": lambda d: one_asset_by_hand(d, "totals"),
    "mapped steps": lambda d: (history(d), d.run(3, stepKeysToExecute=["extract", "load[?]"])),
    "the newest partition by hand": lambda d: (
        history(d),
        of(d, hour(1), 6, "FAILURE", SCHEDULED),
        of(d, hour(1), 3),
    ),
    "the newest partition by backfill": lambda d: (
        history(d),
        of(d, hour(1), 6, "FAILURE", SCHEDULED),
        of(d, hour(1), 3, "SUCCESS", *BACKFILL["tags"]),
    ),
    "an old partition fails": lambda d: (
        history(d),
        of(d, hour(1), 6, "SUCCESS", SCHEDULED),
        of(d, hour(40), 3, "FAILURE"),
    ),
    "a schedule that runs a day behind": lambda d: (
        history(d),
        of(d, hour(25), 6, "FAILURE", SCHEDULED),
        of(d, hour(25), 3),
    ),
    "a region mended": lambda d: (regions(d, 8, north="FAILURE", south="SUCCESS"), of(d, "north", 3)),
    "a policy that is met": lambda d: policy(d, "HEALTHY"),
    "a daemon that it does not use": lambda d: d.daemons["SENSOR"].update(lastHeartbeatTime=None),
    "another location broken": lambda d: d.locations.update(other=BROKEN),
    "every step repeated": lambda d: repeat_of_a_success(d, "extract", "load"),
    "one skip": lambda d: ticked(d, "SKIPPED"),
    "a named cron in a zone": lambda d: cron(d, "@daily", "Asia/Kolkata"),
    "an old run that died": lambda d: (d.run(70), d.run(3000, "STARTED")),
    "an old run that died is cancelled": lambda d: (d.run(70), d.run(3000, "CANCELED", endTime=seconds(2))),
    "a page full of backfills": lambda d: [
        d.run(tenth / 10, "FAILURE", **BACKFILL) for tenth in range(10, 50)
    ],
    "a new asset": lambda d: d.asset("orders", None, recent=[None]),
    "a check still to run": lambda d: d.asset("orders", d.run(1, "STARTED"), recent=[None, PASSED]),
    "rebuilt by another job just now": lambda d: d.asset(
        "orders", d.run(1, "STARTED", job="other"), recent=[None, PASSED]
    ),
    "a check mended": lambda d: d.asset("orders", last(d), recent=[PASSED, FAILED]),
}


@pytest.mark.parametrize("case", CALM)
def test_what_only_looks_odd_is_healthy(project, dagster, case):
    CALM[case](dagster)
    result = project.investigate()
    assert result.verdict == "Healthy", result.decision


def test_a_location_tells_jobs_of_one_name_apart(project, dagster):
    dagster.job("nightly", location="defs.py")
    dagster.run(5, "FAILURE", location="defs.py")
    project.settings["pipelines"] = {
        name: {"connector": "dagster", "connection": f"{name}.nightly"} for name in ("shop", "defs.py")
    }
    assert project.investigate("shop").verdict == "Healthy"
    assert project.investigate("defs.py").causes == [("sync_failed", "confirmed")]


def test_what_cannot_be_seen_is_a_gap(project, dagster):
    dagster.daemons.clear()
    dagster.asset("orders", of(dagster, "north", 3), recent=[None])
    result = project.investigate()
    assert result.verdict == "Healthy"
    gaps = [(gap["what"], gap.get("unknowable", False)) for gap in result["coverage"]["gaps"]]
    assert ("asset checks", False) in gaps
    assert gaps[-2:] == [("daemons", True), ("partitions", True)]


def test_a_failed_step_shows_its_error_without_values_and_its_events_are_read_once(project, dagster):
    failed_at_load(dagster)
    wrapped = "dagster._core.errors.DagsterExecutionStepExecutionError: Error occurred while executing op"
    chain = ["ValueError: could not convert string to float: 'planted value'\n", "KeyError: 'handled'"]
    error = {"message": wrapped, "errorChain": [{"error": {"message": each}} for each in chain]}
    dagster.events = [[{}, {}], [{}, {"error": error}]]
    for _ in range(2):
        result = project.investigate()
        assert "ValueError: could not convert string to float: [hidden]" in result["causes"][0]["summary"]
        assert "planted" not in str(result)
    assert len([each for each in dagster.requests if b"logsForRun" in each.body]) == 2


@pytest.mark.parametrize("status", [None, "UNKNOWN"], ids=["an older Dagster", "not judged yet"])
def test_a_freshness_policy_that_cannot_be_read_is_a_gap(project, dagster, status):
    policy(dagster, status)
    result = project.investigate()
    assert result.verdict == "Healthy"
    assert "freshness policies" in [gap["what"] for gap in result["coverage"]["gaps"]]


@pytest.mark.parametrize(("requests", "state"), [(1, "verifying"), (0, "refused"), (2, "refused")])
def test_a_missed_run_is_launched_only_as_its_schedule_asks(project, dagster, requests, state):
    project.settings["connectors"]["dagster"]["actions"] = ["sync"]
    history(dagster)
    of(dagster, hour(5), 240, "SUCCESS", SCHEDULED)
    tags = [{"key": "dagster/partition", "value": hour(1)}, SCHEDULED]
    dagster.requested = [{"tags": tags, "runConfigYaml": "key: planted", "assetSelection": None}] * requests
    found = recovery.step(project, recovery.decide(project, project.investigate()))
    assert (found["state"], "planted" in str(found)) == (state, False)
    sent = [(b"key: planted" in each.body, hour(1).encode() in each.body) for each in dagster.launches]
    assert sent == [(True, True)] * (requests == 1)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (answer(200, {"data": {"q0": {}, "q1": {}}}), "instance is missing"),
        (
            answer(200, {"data": {"q0": {"daemonHealth": {"allDaemonStatuses": []}}, "q1": BROKEN}}),
            "workspaceOrError is PythonError",
        ),
        (answer(200, {"data": {}, "errors": [{"message": "Rate limited"}]}), "Rate limited"),
        (answer(400, {"data": None, "errors": [{"message": "Cannot query field"}]}), "may lack a field"),
        (answer(401), "Check the token"),
    ],
    ids=["empty", "union", "errors", "old schema", "token"],
)
def test_a_reply_that_is_no_success_is_refused(project, dagster, reply, said):
    dagster.fault = reply
    assert said in project.investigate().connector["fallbackReason"]


def test_plain_http_is_for_a_server_with_no_token(project, dagster):
    connector = project.settings["connectors"]["dagster"]
    connector["base_url"] = "http://dagster.invalid:3000/graphql"  # it is never called
    with pytest.raises(ConfigError, match="Use https"):
        load_settings(project.write())
    del connector["token"]
    assert load_settings(project.write()).connectors["dagster"].base_url == "http://dagster.invalid:3000"


def test_a_sweep_of_many_jobs_takes_few_calls(project, dagster):
    names = [f"job{number}" for number in range(60)]
    for name in names:
        dagster.job(name)
        dagster.run(10, "FAILURE" if name == "job7" else "SUCCESS", job=name)
    project.settings["pipelines"] = {name: {"connector": "dagster", "connection": name} for name in names}
    project.settings["watch"] = True
    sweep(project)
    statuses = project.client.get("/api/pipelines").json["pipelines"]
    assert [each["id"] for each in statuses if each["status"] != "Healthy"] == ["job7"]
    assert len(dagster.requests) <= 8


@pytest.mark.parametrize(
    ("reply", "state", "said"),
    [
        ("LaunchRunSuccess", "verifying", "launched the run"),
        ("RunConfigValidationInvalid", "refused", "needs run configuration"),
        ("UnauthorizedError", "refused", "read-only"),
        ("PythonError", "verifying", "Outcome unknown"),
    ],
)
def test_only_a_launch_that_says_so_has_launched(project, dagster, reply, state, said):
    project.settings["connectors"]["dagster"]["actions"] = ["sync"]
    dagster.run(5, "FAILURE")
    dagster.launch = reply
    approval = recovery.decide(project, project.investigate())
    found = recovery.step(project, approval)
    assert (found["state"], said in found["note"]) == (state, True)
    recovery.step(project, approval, seconds=20)
    assert len(dagster.launches) == 1
