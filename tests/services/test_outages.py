"""One outage is one incident, under the default settings and the watcher's own sweeps."""

from dataclasses import replace
from datetime import timedelta

import pytest

from rescue_app.core.incidents.model import Change
from tests.support.dbt_artifacts import Artifacts
from tests.support.recovery import SIGNED
from tests.support.servers import answer
from tests.support.watching import Inbox, incidents, keep_running, sweep

COUNT = 20
ALL = range(COUNT)
STAGES = (range(3), range(3, 10), range(10, COUNT))
NAMES = [
    f"{size}{thing}"
    for size in ("", "old", "new", "big")
    for thing in ("orders", "users", "items", "carts", "leads")
]


class World:
    """Twenty pipelines. At each sweep, all that is not stopped has just run."""

    def __init__(self, project):
        self.project, self.most_open = project, 0
        self.tables, self.jobs, self.stopped, self.faults = {}, {}, set(), {}
        project.settings |= {"watch": True, "pipelines": {}}

    def add(self, table, job=None, *, after=None, owner=None, max_age="2h", **connection):
        listed = {"name": table, "max_age": max_age, "loaded_at": "written_at"}
        pipeline = {"warehouse": "analytics", "tables": [listed | ({"after": [after]} if after else {})]}
        pipeline |= {"connector": "fivetran", "connection": job} if job else {}
        self.project.settings["pipelines"][table] = pipeline | ({"owner": owner} if owner else {})
        self.tables[table] = None
        self.jobs |= {job: connection} if job else {}

    def fail(self, job, message=None):
        self.stopped.add(job)
        self.faults[job] = {"tasks": [{"code": "sync", "message": message}] if message else []}

    def mend(self, *names):
        self.stopped -= set(names)
        self.faults = {job: fault for job, fault in self.faults.items() if job not in names}

    def go(self, sweeps=1, **later):
        for _ in range(sweeps):
            self.project.shift += timedelta(**later or {"minutes": 15})
            now = self.project.clock() - timedelta(minutes=1)
            for table in self.tables.keys() - self.stopped:
                self.project.database.table(table, now, column="written_at")
            for job, connection in self.jobs.items():
                connection |= {} if job in self.stopped else {"succeeded_at": now}
                fault = self.faults[job] | {"failed_at": now} if job in self.faults else {}
                self.project.fivetran.set(id=job, **connection, **fault)
            sweep(self.project)
            self.most_open = max(self.most_open, len(self.unresolved))

    @property
    def unresolved(self):
        return [each for each in incidents(self.project) if each["state"] != "resolved"]

    def assert_one_incident(self):
        assert ([each["state"] for each in incidents(self.project)], self.most_open) == (["resolved"], 1)


@pytest.fixture
def world(project):
    return World(project)


def acknowledge(project):
    path = f"/api/incidents/{incidents(project)[0]['id']}/responses"
    assert project.client.post(path, json=SIGNED | {"response": "acknowledge"}).status_code == 200


def break_the_connection_of_models(world, count):
    world.add("raw", "c", owner="loading")
    for number in range(count):
        world.add(f"m{number}", after="raw", owner="models", max_age=f"{2 + number % 2}h")
    world.go()
    world.fail("c", "The password has expired")
    world.stopped |= set(world.tables)
    world.go(2)
    world.go(2, minutes=90)


@pytest.mark.parametrize(
    "is_planned", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["unplanned", "in a window"]
)
def test_a_broken_connection_is_one_incident_until_its_last_model_is_rebuilt(
    world, project, inbox, is_planned
):
    if is_planned:  # it ends before the last models are rebuilt
        window = {
            "targets": ["raw"],
            "from": project.clock().isoformat(),
            "duration": "260m",
            "why": "Upgrade",
        }
        project.settings["maintenance"] = [window]
    break_the_connection_of_models(world, COUNT)
    world.mend("c", "raw")
    world.go(2)
    for stage in STAGES:
        (incident,) = world.unresolved
        assert (incident["failing"], len(incident["waiting"])) == ([], COUNT - stage.start)
        world.mend(*(f"m{number}" for number in stage))
        world.go()
    world.go()
    world.assert_one_incident()
    assert inbox.kinds == ([] if is_planned else ["Opened", "Resolved"])


def test_models_that_do_not_catch_up_are_announced_once_and_their_owner_is_told(world, project, inbox):
    with Inbox() as models:
        project.settings["notify"].append({"url": models.apprise_url, "owners": ["models"]})
        break_the_connection_of_models(world, 3)
        acknowledge(project)
        world.mend("c", "raw")
        for _ in range(3):  # the models are not looked at, yet the incident waits for them
            project.fivetran.set(id="c", succeeded_at=project.clock())
            project.database.table("raw", project.clock(), column="written_at")
            project.investigate("raw")
        world.go(2)
        (incident,) = world.unresolved
        assert (inbox.kinds, models.kinds) == (["Opened"], [])
        assert "Still to catch up" in project.client.get(f"/incidents/{incident['id']}").text
        world.go(3, minutes=115)
    assert (inbox.kinds, models.kinds, world.most_open) == (["Opened", "Update"], ["Opened"], 1)
    assert all(words in models.notices[0]["message"] for words in ("has cleared", "m0", "then rebuild it"))


def test_a_model_that_breaks_while_it_waits_gets_an_incident_of_its_own(world, project, inbox):
    break_the_connection_of_models(world, 2)
    acknowledge(project)
    world.mend("c", "raw")
    project.database.table("m0", column="written_at")
    world.go(2)
    assert [(each["cause"], each["waiting"]) for each in world.unresolved] == [
        ("table_emptied", []),
        ("connection_broken", ["table:m1"]),
    ]
    assert inbox.kinds == ["Opened", "Opened"]


def test_a_skipped_model_that_then_fails_to_build_is_another_incident(project, inbox):
    shop = Artifacts(project).watch()
    project.restart()
    for results in ({"orders": "error", "revenue": "skipped"}, {"orders": "success", "revenue": "error"}):
        shop.write(results)
        for _ in range(2):
            project.investigate("shop")
    found = [(each["resource"].rpartition(".")[2], each["state"]) for each in incidents(project)]
    assert found == [("revenue", "open"), ("mart_orders", "resolved")]


def in_stages(world, change, **later):
    for stage in STAGES:
        for number in stage:
            change(number)
        world.go(**later)
    world.go()


@pytest.mark.parametrize(
    ("connection", "error", "resource"),
    [
        (lambda number: {}, "Failed to write {name}: No space left on device", "destination fivetran/warehouse_group"),
        (lambda number: {"group_id": f"g{number % 8}", "service": "hubspot"}, None, "service fivetran/hubspot"),
    ],
    ids=["one error that names each table", "one source service"],
)  # fmt: skip
def test_connections_that_fail_and_mend_in_stages_are_one_incident(
    world, project, inbox, connection, error, resource
):
    for number in ALL:
        world.add(f"t{number}", f"c{number}", max_age="40m", **connection(number))
    for number in range(48):  # so that most of each destination's connections still work
        project.fivetran.set(id=f"other{number}", **connection(number) | {"service": "postgres"})
    world.go()

    def fail(number):
        world.fail(f"c{number}", error and error.format(name=NAMES[number]))
        world.stopped.add(f"t{number}")

    in_stages(world, fail)
    assert [(each["resource"], len(each["failing"])) for each in world.unresolved] == [(resource, COUNT)]
    in_stages(world, lambda number: world.mend(f"c{number}", f"t{number - 1}"))
    world.mend(*world.tables)
    world.go(2)
    world.assert_one_incident()
    assert [each for each in inbox.kinds if each != "Reminder"] == ["Opened", "Update", "Resolved"]
    assert len(inbox.kinds) <= 4


def test_rows_that_stop_landing_across_a_warehouse_are_one_incident_for_every_owner(world, project, inbox):
    for stage, hours in zip(STAGES, (1, 5, 9), strict=True):
        for number in stage:
            job = f"c{number}" if number % 2 else None
            world.add(f"t{number}", job, max_age=f"{hours}h", owner=f"team{hours}")
    with Inbox() as last:
        project.settings["notify"].append({"url": last.apprise_url, "owners": ["team9"]})
        world.go()
        world.stopped.update(world.tables)
        for hours in (1, 4, 4):
            world.go(hours=hours)
            world.go()
        assert [(each["resource"], len(each["failing"])) for each in world.unresolved] == [
            ("warehouse analytics", COUNT)
        ]
        in_stages(world, lambda number: world.mend(f"t{number}"))
    world.assert_one_incident()
    assert [each for each in inbox.kinds if each != "Reminder"] == ["Opened", "Update", "Resolved"]
    assert last.kinds == ["Opened", "Resolved"]


def test_an_api_that_is_down_and_the_late_syncs_and_tables_behind_it_are_one_incident(world, project, inbox):
    for number in ALL:
        world.add(f"t{number}", f"c{number}", max_age=f"{2 + number % 2}h")
    world.go()
    project.fivetran.fault = answer(503)
    world.stopped |= {*world.tables, *world.jobs}
    world.go(2)
    world.go(2, minutes=90)
    project.fivetran.fault = None
    world.go(2)
    in_stages(world, lambda number: world.mend(f"c{number}", f"t{number}"), minutes=15)
    world.assert_one_incident()
    assert inbox.kinds == ["Opened", "Update", "Resolved"]
    assert "Now late too" in inbox.notices[1]["message"]


@pytest.mark.parametrize("error", [None, "Internal error while running the sync"])
def test_syncs_that_have_failed_when_the_api_returns_stay_in_its_incident(world, project, inbox, error):
    for number in range(4):
        world.add(f"t{number}", f"c{number}")
    world.go()
    project.fivetran.fault = answer(503)
    world.stopped |= {*world.tables, *world.jobs}
    world.go(2)
    acknowledge(project)
    project.fivetran.fault = None
    for job in world.jobs:
        world.fail(job, error)
    world.go(2)
    (incident,) = world.unresolved
    assert (incident["cause"], incident["state"], len(incident["failing"])) == ("shared_outage", "open", 4)
    project.restart()
    world.mend(*world.tables, *world.jobs)
    world.go(2)
    world.assert_one_incident()
    assert inbox.kinds == ["Opened", "Update", "Resolved"]


def test_an_acknowledged_api_outage_does_not_cover_a_table_that_turns_late_afterwards(world, project, inbox):
    world.add("hourly", "c0", max_age="1h")
    world.add("nightly", "c1", max_age="6h")
    world.go()
    project.fivetran.fault = answer(503)
    world.stopped.update(world.tables)
    world.go(2)
    world.go(2, hours=1)
    acknowledge(project)
    world.go(2)
    assert inbox.kinds == ["Opened", "Update"]
    world.go(hours=3)
    world.go(2)
    assert inbox.kinds == ["Opened", "Update", "Update"]


def test_connections_that_fail_one_at_a_time_with_one_error_are_one_incident(world, project, inbox):
    for number in range(3):
        world.add(f"t{number}", f"c{number}", max_age="1d")
    for number in range(12):
        project.fivetran.set(id=f"other{number}")
    world.go()
    for number in range(3):
        world.fail(f"c{number}", f"Failed to write {NAMES[number]}: No space left on device")
        world.go(2)
        project.restart()
    for job in world.jobs:
        world.mend(job)
        world.go()
    world.go()
    world.assert_one_incident()
    assert [each for each in inbox.kinds if each != "Reminder"] == ["Opened", "Update", "Resolved"]


def test_a_critical_incident_that_is_merged_into_a_warning_keeps_its_pager(world, project, inbox):
    for number, hours in enumerate((1, 2, 3)):
        world.add(f"t{number}", max_age=f"{hours}h")
        table = project.settings["pipelines"][f"t{number}"]["tables"][0]
        table["severity"] = "CRITICAL" if number == 1 else "WARNING"
    with Inbox() as pager:
        project.settings["notify"].append({"url": pager.apprise_url, "min_severity": "CRITICAL"})
        world.go()
        world.stopped.update(world.tables)
        for _ in range(2):
            world.go(hours=1)
            world.go()
        project.shift += timedelta(hours=1)
        for _ in range(2):
            project.investigate("t2")
        project.app.notices.flush()
    assert [each["severity"] for each in world.unresolved] == ["CRITICAL"]
    assert sorted(pager.kinds) == ["Merged", "Opened", "Opened"]
    assert "severity rose to CRITICAL" in next(e["message"] for e in inbox.notices if "Update" in e["title"])


def test_a_symptom_that_is_not_watched_does_not_keep_an_incident_open(world, project, inbox):
    world.add("raw", "c")
    world.add("model", after="raw")
    project.settings["pipelines"]["model"]["watch"] = False
    world.go()
    world.fail("c", "The password has expired")
    world.stopped.update(world.tables)
    world.go(2, minutes=90)
    project.investigate("model")
    keep_running(project, 1)
    world.mend("c", "raw")
    world.go(2)
    assert [each["waiting"] for each in world.unresolved] == [["table:model"]]
    keep_running(project, 2)
    project.app.notices.flush()
    assert inbox.kinds == ["Opened", "Resolved"]
    assert "model is not watched" in inbox.notices[1]["message"]


@pytest.mark.parametrize("count", [1, 4])
def test_an_acknowledged_incident_from_before_errors_were_kept_goes_on_quietly(world, project, inbox, count):
    for number in range(count):
        world.add(f"t{number}", f"c{number}", max_age="1d", service=f"s{number}", group_id=f"g{number}")
        world.fail(f"c{number}", "No space left on device")
        world.jobs[f"c{number}"]["succeeded_at"] = project.clock()
    world.go(2)
    acknowledge(project)
    (incident,) = world.unresolved
    project.app.store.incidents.change(incident["id"], lambda each: Change(replace(each, errors=())))
    world.go(3)
    assert (inbox.kinds, [each["state"] for each in incidents(project)]) == (["Opened"], ["acknowledged"])


def test_a_connection_that_is_broken_when_the_api_returns_gets_an_incident_of_its_own(world, project):
    for number in range(3):
        world.add(f"t{number}", f"c{number}")
    world.go()
    project.fivetran.fault = answer(503)
    world.stopped |= {*world.tables, "c0"}
    world.go(2, minutes=90)
    project.fivetran.fault = None
    world.mend("t1", "t2")
    world.fail("c0", "The password has expired")
    world.go(2)
    assert [(each["resource"], each["waiting"]) for each in world.unresolved] == [
        ("connection fivetran/c0", ["table:t0"])
    ]


def test_other_errors_and_tables_that_stopped_on_other_days_stay_apart(world, project):
    errors = [
        "password authentication failed",
        "Replication slot was dropped",
        *["No space left on device"] * 3,
    ]
    for number, error in enumerate(errors):
        world.add(f"t{number}", f"c{number}")
        world.fail(f"c{number}", error)
        world.jobs[f"c{number}"]["succeeded_at"] = project.clock()
    for number in range(12):
        project.fivetran.set(id=f"other{number}")
    for days in (1, 2, 3):
        world.add(f"s{days}")
        world.stopped.add(f"s{days}")
        project.database.table(f"s{days}", project.clock() - timedelta(days=days), column="written_at")
    world.go(3)
    assert sorted(len(each["failing"]) for each in world.unresolved) == [1, 1, 1, 1, 1, 3]


def test_an_acknowledgement_does_not_cover_another_error(world, project, inbox):
    world.add("raw", "c")
    world.fail("c", 'FATAL: password authentication failed for user "etl" at 10:31')
    world.go(2)
    acknowledge(project)
    world.fail("c", 'FATAL: password authentication failed for user "loader" at 11:02')
    world.go(2)
    assert inbox.kinds == ["Opened"]
    world.fail("c", "Replication slot was dropped")
    world.go(4)
    assert (inbox.kinds, world.unresolved[0]["state"]) == (["Opened", "Update"], "open")
    assert "Replication slot was dropped" in inbox.notices[1]["message"]
