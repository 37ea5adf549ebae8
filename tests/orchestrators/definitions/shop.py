"""One job for each way in which Dagster can look fine."""

from datetime import timedelta
from pathlib import Path

import dagster as dg

RUNNING = dg.DefaultScheduleStatus.RUNNING


def switched_on(name):
    return Path(__file__).with_name(name).exists()


@dg.asset
def orders(): ...


@dg.asset(deps=[orders])
def totals():
    if switched_on("totals_fail"):
        raise ValueError("planted row value")


@dg.asset_check(asset=orders)
def has_rows():
    return dg.AssetCheckResult(passed=not switched_on("check_fails"))


@dg.asset(output_required=False)
def optional():
    yield from ()


@dg.asset(partitions_def=dg.StaticPartitionsDefinition(["north", "south"]))
def by_region(): ...


@dg.asset(partitions_def=dg.DailyPartitionsDefinition(start_date="2020-01-01"))
def by_day():
    if switched_on("day_fails"):
        raise ValueError("planted row value")


@dg.asset(freshness_policy=dg.FreshnessPolicy.time_window(fail_window=timedelta(minutes=1)))
def perishable(): ...


class Day(dg.Config):
    day: str = "unset"


@dg.op
def report(config: Day): ...


@dg.job
def configured():
    report()


@dg.schedule(cron_schedule="0 3 29 2 *", job=configured, default_status=RUNNING)
def configuring(context):
    return {"ops": {"report": {"config": {"day": f"{context.scheduled_execution_time:%m-%d}"}}}}


@dg.op
def extract():
    return 1


@dg.op
def load(rows):
    if switched_on("load_fails"):
        raise ValueError("planted row value")


@dg.op
def copy():
    if switched_on("copy_fails"):
        raise ValueError("planted row value")


@dg.graph
def nested():
    copy()


@dg.job
def two_steps():
    extract()
    nested()


def op_job(name):
    @dg.job(name=name)
    def job():
        load(extract())

    return job


@dg.schedule(cron_schedule="* * * * *", job_name="tick_raises", default_status=RUNNING)
def raising():
    raise KeyError("region")


@dg.sensor(job_name="tick_skips", default_status=dg.DefaultSensorStatus.RUNNING)
def skipping():
    return dg.SkipReason("No new file")


defs = dg.Definitions(
    assets=[orders, totals, optional, by_region, by_day, perishable],
    asset_checks=[has_rows],
    jobs=[
        dg.define_asset_job("marts", [orders, totals]),
        dg.define_asset_job("sometimes", [optional]),
        dg.define_asset_job("regions", [by_region]),
        dg.define_asset_job("days", [by_day]),
        dg.define_asset_job("perishes", [perishable]),
        configured,
        two_steps,
        *map(op_job, ("nightly", "stopped", "tick_raises", "tick_skips")),
    ],
    schedules=[
        # On the one day in four years, so that no run starts by itself.
        dg.ScheduleDefinition(
            job_name="nightly", cron_schedule=["0 3 29 2 *", "0 9 29 2 *"], default_status=RUNNING
        ),
        dg.ScheduleDefinition(job_name="stopped", cron_schedule="@daily", execution_timezone="Europe/Berlin"),
        raising,
        configuring,
        dg.ScheduleDefinition(
            name="leap_day", target=[optional], cron_schedule="0 3 29 2 *", default_status=RUNNING
        ),
    ],
    sensors=[skipping],
    executor=dg.in_process_executor,
)
