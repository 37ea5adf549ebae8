"""Connection payloads and the verdict each deserves. The labels are model-labelled, from public reports and docs."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.fivetran import ABSENT

NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)  # a Monday
WEEKDAYS = ["MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY"]
AT_TWO = {"schedule_type": "TIME_OF_DAY", "time_of_day": "14:00", "days_of_week": WEEKDAYS}
HOURLY_ON_WEEKDAYS = {"schedule_type": "INTERVAL", "interval": 60, "days_of_week": WEEKDAYS}


def before(**span):
    return NOW - timedelta(**span)


@pytest.fixture
def judge(project):
    del project.pipeline["tables"], project.pipeline["warehouse"]
    project.frozen = NOW

    def investigate(**changes):
        project.fivetran.set(**{"succeeded_at": before(minutes=10)} | changes)
        return project.investigate()

    return investigate


HEALTHY = {
    "ordinary": {},
    "old failure, newer success": {"failed_at": before(days=100)},
    "syncing": {"sync_state": "syncing"},
    "schema ready": {"schema_status": "ready"},
    "left-over reschedule time": {"rescheduled_for": before(days=3)},
    "just inside interval plus an hour": {"succeeded_at": before(minutes=119)},
    "daily, inside 36 hours": {"sync_frequency": 1440, "succeeded_at": before(hours=35)},
    "weekdays at two, after a weekend": {"schedule": AT_TWO, "succeeded_at": before(hours=69, minutes=54)},
    "monthly cron": {
        "schedule": {"schedule_type": "CRON", "cron": "0 3 15 * *"},
        "succeeded_at": before(days=17),
    },
    "long daily run still going": {
        "sync_frequency": 1440,
        "daily_sync_time": "08:00",
        "sync_state": "syncing",
        "succeeded_at": before(hours=23),
    },
    "fraction digits differ": {
        "succeeded_at": "2026-06-01T11:50:00.245100Z",
        "failed_at": "2026-06-01T11:50:00.245Z",
    },
    "fields we do not know": {"new_field": {"a": [1]}},
}


@pytest.mark.parametrize("changes", HEALTHY.values(), ids=HEALTHY)
def test_a_working_connection_is_healthy(judge, changes):
    result = judge(**changes)
    assert (result.verdict, result.causes) == ("Healthy", [])
    assert result.decision["likelyIssue"] == "No active freshness breach"
    assert result.decision["dataStatus"] is None


BROKEN = {
    "last sync failed, status green": ({"succeeded_at": before(minutes=70), "failed_at": before(minutes=8)}, "sync_failed"),
    "failure and success at one instant": ({"failed_at": before(minutes=10)}, "sync_failed"),
    "only ever failed": ({"succeeded_at": None, "failed_at": before(minutes=5)}, "sync_failed"),
    "new, never synced": (
        {"paused": True, "succeeded_at": None, "sync_frequency": None, "setup_state": "incomplete", "is_historical_sync": True},
        "connection_broken",
    ),
    "broken with a task": (
        {"setup_state": "broken", "tasks": [{"code": "reconnect"}], "succeeded_at": before(hours=3), "failed_at": before(hours=2)},
        "connection_broken",
    ),
    "a task with no keys": ({"tasks": [{}]}, "connection_broken"),
    "rescheduled by quota": ({"sync_state": "rescheduled", "rescheduled_for": before(hours=-19)}, "rate_limited"),
    "manual, reschedule time past": (
        {"schedule_type": "manual", "sync_state": "rescheduled", "rescheduled_for": before(hours=3)},
        "never_triggered",
    ),
    "stuck syncing": ({"sync_state": "syncing", "succeeded_at": before(hours=9)}, "hung_sync"),
    "stuck scheduled": ({"succeeded_at": before(minutes=121)}, "never_triggered"),
    "daily, past 36 hours": ({"sync_frequency": 1440, "succeeded_at": before(hours=37)}, "never_triggered"),
    "missed its daily time": (
        {"sync_frequency": 1440, "daily_sync_time": "08:00", "succeeded_at": before(hours=27)},
        "never_triggered",
    ),
    "weekdays at two, missed Friday": ({"schedule": AT_TWO, "succeeded_at": before(hours=93)}, "never_triggered"),
    "hourly on weekdays, none on Monday": ({"schedule": HOURLY_ON_WEEKDAYS, "succeeded_at": before(hours=60, minutes=30)}, "never_triggered"),
    "pause flag while syncing": ({"paused": True, "sync_state": "syncing"}, "paused"),
    "paused state without the flag": ({"sync_state": "paused"}, "paused"),
    "delayed": ({"update_state": "delayed"}, "never_triggered"),
    "warning while syncs succeed": ({"warnings": [{"code": "type_coercion_to_null_warning"}]}, "data_quality"),
    "schema waits for review": ({"schema_status": "blocked_on_customer"}, "schema_blocked"),
}  # fmt: skip


@pytest.mark.parametrize(("changes", "cause"), BROKEN.values(), ids=BROKEN)
def test_a_fault_behind_a_green_status_is_named(judge, changes, cause):
    result = judge(**changes)
    assert (result.verdict, result.decision["reviewKind"]) == ("Needs review", "broken")
    assert result.decision["likelyIssue"] == "Connector health"
    assert result.causes[0][0] == cause
    assert (result["timeline"][0]["status"], result.connector["mode"]) == ("failed", "live")


UNPROVEN = {
    "tasks and warnings missing": {"tasks": ABSENT, "warnings": ABSENT},
    "warnings null": {"warnings": None},
    "failed_at missing": {"failed_at": ABSENT},
    "new setup state": {"setup_state": "degraded"},
    "padded setup state": {"setup_state": " connected"},
    "new sync state": {"sync_state": "SCHEDULED"},
    "new update state": {"update_state": "unknown"},
    "new schema status": {"schema_status": "reviewing"},
    "success in the future": {"succeeded_at": before(hours=-2)},
    "manual with no limit": {"schedule_type": "manual", "succeeded_at": before(days=5)},
    "manual by the newer schedule": {"schedule": {"schedule_type": "MANUAL"}},
    "no frequency": {"sync_frequency": None},
    "new kind of schedule": {"schedule": {"schedule_type": "ON_CHANGE"}},
    "six-field cron": {"schedule": {"schedule_type": "CRON", "cron": "0 0 6 * * *"}},
    "cron that never fires": {"schedule": {"schedule_type": "CRON", "cron": "0 0 31 2 *"}},
    "unknown weekday": {"schedule": AT_TWO | {"days_of_week": ["CATURDAY"]}},
}


@pytest.mark.parametrize("changes", UNPROVEN.values(), ids=UNPROVEN)
def test_what_we_do_not_recognise_is_unknown(judge, changes):
    result = judge(**changes)
    assert (result.verdict, result.decision["reviewKind"]) == ("Needs review", "cannot_tell")
    assert result.causes[0] == ("cannot_observe", "confirmed")


@pytest.mark.parametrize("succeeded_at", [None, before(days=2)])
def test_a_historical_load_is_not_broken_and_not_proven(judge, succeeded_at):
    result = judge(is_historical_sync=True, sync_state="syncing", succeeded_at=succeeded_at)
    assert result.decision["reviewKind"] == "cannot_tell"
    assert result.causes == [("initial_sync", "confirmed")]


def test_a_weekday_interval_rests_over_the_weekend(judge, project):
    project.frozen = before(hours=11)  # Monday 01:00
    result = judge(schedule=HOURLY_ON_WEEKDAYS, succeeded_at=before(hours=60, minutes=30))
    assert result.verdict == "Healthy"
    assert result.check("sync_age")["turnsAt"] == "2026-06-01T02:00:00Z"


@pytest.mark.parametrize(("hours", "verdict"), [(2, "Healthy"), (4, "Needs review")])
def test_max_sync_age_replaces_the_schedule(judge, project, hours, verdict):
    project.pipeline["max_sync_age"] = "3h"
    assert judge(schedule_type="manual", succeeded_at=before(hours=hours)).verdict == verdict


@pytest.mark.parametrize(("hours", "status"), [(1, "PASS"), (3, "FAIL")])
def test_a_manual_schedule_takes_the_tightest_table_limit(project, hours, status):
    project.pipeline["tables"].append({"name": "customers", "max_age": "2h"})
    project.frozen = NOW
    project.fivetran.set(schedule_type="manual", succeeded_at=before(hours=hours))
    assert project.investigate().check("sync_age")["status"] == status


def test_an_accepted_warning_is_advisory_and_a_new_one_still_fails(judge, project):
    project.pipeline["accept_warnings"] = ["resync_table_warning"]
    known = {"code": "resync_table_warning"}
    result = judge(warnings=[known])
    assert result.verdict == "Healthy"
    assert (result.check("accepted_warnings")["status"], result.check("accepted_warnings")["mode"]) == (
        "FAIL",
        "ADVISORY",
    )
    assert judge(warnings=[known, {"code": "other"}]).check("warnings")["observed"] == "other"
