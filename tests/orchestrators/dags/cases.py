"""One DAG for each way in which Airflow can look fine. EmptyOperator needs no worker, and so is quick."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.sensors.bash import BashSensor
from airflow.sdk import DAG, task

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
DAILY = {"schedule": timedelta(days=1), "start_date": LONG_AGO}

for name in ("fine", "paused_later", "noted"):
    with DAG(name, **DAILY):
        EmptyOperator(task_id="load")

with DAG("at_three", schedule="0 3 * * *", start_date=LONG_AGO):
    EmptyOperator(task_id="load")

for name in ("fails", "marked_task", "marked_in_bulk"):
    with DAG(name, **DAILY):
        BashOperator(task_id="load", bash_command="exit 1") >> EmptyOperator(task_id="done")

with DAG("fails_quietly", **DAILY):
    BashOperator(task_id="load", bash_command="exit 1") >> EmptyOperator(
        task_id="done", trigger_rule="all_done"
    )

with DAG("skips", **DAILY):
    EmptyOperator(task_id="begin") >> BashOperator(task_id="load", bash_command="exit 99")

for name in ("no_such_pool", "marked_unfinished", "marked_unrun"):
    with DAG(name, max_active_runs=1, **DAILY):
        EmptyOperator(task_id="begin") >> BashOperator(task_id="load", bash_command="true", pool="missing")

with DAG("nothing_new", **DAILY):
    task.short_circuit(task_id="has_news")(lambda: False)() >> BashOperator(
        task_id="load", bash_command="true"
    )

with DAG("nothing_came", **DAILY):
    wait = BashSensor(task_id="wait", bash_command="false", soft_fail=True, timeout=1, poke_interval=1)
    EmptyOperator(task_id="begin") >> wait >> BashOperator(task_id="load", bash_command="true")

with DAG("branches", **DAILY):
    task.branch(task_id="choose")(lambda: "rest")() >> [
        BashOperator(task_id="load", bash_command="true"),
        EmptyOperator(task_id="rest"),
    ]

with DAG("dated", schedule="0 3 * * *", start_date=LONG_AGO):

    @task
    def load(ds=None):
        if not Path(__file__).with_name(f"ready-{ds}").exists():
            raise ValueError("could not convert string to float: 'planted row value'")

    EmptyOperator(task_id="announce") >> load() >> EmptyOperator(task_id="publish")

with DAG("retried", schedule=None):

    @task(task_id="load")
    def load_on_demand():
        if Path(__file__).with_name("fail").exists():
            raise OSError
        while Path(__file__).with_name("wait").exists():
            time.sleep(0.5)

    load_on_demand()

with DAG("only_old", schedule=None):
    EmptyOperator(task_id="load")

with DAG("by_hand", schedule=None):
    EmptyOperator(task_id="load")
