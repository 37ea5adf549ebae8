"""Files shaped as dbt writes them, and their tables, for tests that need many runs or runs in the past.

The source raw_orders feeds the view stg. That feeds the incremental order_log, and orders, which feeds revenue.
The seed countries feeds stores.
"""

import json
import os
import uuid
from datetime import timedelta, timezone
from io import BytesIO

from tests.support.databases import SQLite, ago
from tests.support.manifests import FakeManifest

_CURSOR = "where ordered_at > (select max(ordered_at) from {})"
_MODELS = ("stg", "orders", "revenue", "order_log", "stores")
_TESTS = {"unique_orders_id": "error", "not_null_orders_price": "warn"}
OF_SOURCE = "not_null_raw_orders_id"  # a test that the manifest has only with `tests_source`
EVERYTHING = dict.fromkeys(["countries", *_MODELS], "success") | dict.fromkeys(_TESTS, "pass")


def unique_id(name):
    kinds = {"raw_orders": "source.shop.raw", "countries": "seed.shop"} | dict.fromkeys(
        [*_TESTS, OF_SOURCE], "test.shop"
    )
    return f"{kinds.get(name, 'model.shop')}.{name}"


def _alias(name):
    return "mart_orders" if name == "orders" else name


def _relation(name, schema):
    return f'"{schema}"."{_alias(name)}"'


def manifest(
    schema="main",
    invocation="parse",
    checksums=None,
    order_log="select id, ordered_at",
    tests_source=False,
    **config,
):
    """`config` is that of order_log."""

    def named(name):
        checksum = {"checksum": (checksums or {}).get(name, "first")}
        return {"schema": schema, "relation_name": _relation(name, schema), "checksum": checksum}

    made = FakeManifest(adapter="sqlite")
    made.metadata["invocation_id"] = invocation
    made.source("raw.raw_orders", "loaded_at", **named("raw_orders"))
    made.seed("countries", **named("countries"))
    made.model("stg", "select * from {{ source('raw', 'raw_orders') }}", "view", **named("stg"))
    newer = "{% if is_incremental() %}" + _CURSOR.format("{{ this }}") + "{% endif %}"
    made.model(
        "order_log", order_log + " from {{ ref('stg') }} " + newer, "incremental", **named("order_log")
    )["config"].update(config)
    for name, parent in ("orders", "stg"), ("revenue", "orders"), ("stores", "countries"):
        made.model(name, f"select id from {{{{ ref('{parent}') }}}}", alias=_alias(name), **named(name))
    for name, severity in _TESTS.items():
        made.test(name, "orders", severity=severity)
    if tests_source:
        made.test(OF_SOURCE, "raw.raw_orders", attached=False)
    return json.loads(made.content())


def run_results(
    outcomes,
    at=None,
    *,
    schema="main",
    rows=3,
    each_takes=timedelta(microseconds=10),
    message="Database Error: no such column",
    **args,
):
    """The run ends `at`. Its nodes each take `each_takes`, one after another."""
    at = at or ago()

    def result(name, status, ended):
        is_test, began = name in (*_TESTS, OF_SOURCE), ended - each_takes
        timing = {"name": "execute", "started_at": began.isoformat(), "completed_at": ended.isoformat()}
        read = "raw_orders" if name == OF_SOURCE else "orders" if is_test else "stg"
        code = f"select 1 from {_relation(read, schema)} "
        return {
            "unique_id": unique_id(name),
            "status": status,
            "timing": [] if status == "skipped" else [timing],
            "message": message if status == "error" else None,
            "failures": 4285 if status in ("fail", "warn") else None,
            "adapter_response": {"rows_affected": rows},
            "relation_name": None if is_test or name == "countries" else _relation(name, schema),
            "compiled_code": code + _CURSOR.format(_relation(name, schema)) * (name == "order_log"),
        }

    ends = (at - left * each_takes for left in reversed(range(len(outcomes))))
    return {
        "metadata": {
            "dbt_schema_version": "https://schemas.getdbt.com/dbt/run-results/v6.json",
            "invocation_id": str(uuid.uuid4()),
            "generated_at": at.isoformat(),
        },
        "results": [result(*each, ended) for each, ended in zip(outcomes.items(), ends, strict=True)],
        "elapsed_time": (len(outcomes) * each_takes).total_seconds(),
        "args": {"which": "build"} | args,
    }


def _append(path, text, at):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)
    os.utime(path, (at.timestamp(), at.timestamp()))


class Artifacts:
    """Adds the pipeline shop to a Project."""

    def __init__(self, project):
        self.project, self.folder = project, project.folder / "target"
        self.schema = "main" if isinstance(project.database, SQLite) else "public"

    def watch(self, loaded=None, **shape):
        """Everything was built half an hour after the only load, which is an hour old unless given."""
        loaded = loaded or ago(hours=1)
        self.fill("raw_orders", loaded, column="loaded_at")
        for name in ("countries", "orders", "revenue", "stores"):
            self.fill(name, 1, 2, 3, column="id", type="integer")
        self.fill("order_log", loaded, column="ordered_at")
        self.project.database.run("CREATE VIEW stg AS SELECT 1 AS id")
        self.folder.mkdir()
        self.describe(**shape)
        self.project.settings["pipelines"]["shop"] = {
            "warehouse": "analytics",
            "dbt": {"artifacts": "target", "builds_in": f"warehouse.{self.schema}"},
        }
        self.project.restart()
        self.write(EVERYTHING, loaded + timedelta(minutes=30))
        self.project.app.dbt_runs.bad_news(self.project.app.settings.graph.nodes.values())
        return self

    def fill(self, name, *values, **column):
        self.project.database.table(_alias(name), *values, **column)

    def describe(self, **shape):
        (self.folder / "manifest.json").write_text(json.dumps(manifest(self.schema, **shape)))

    def write(self, outcomes, at=None, **more):
        results = run_results(outcomes, at, **{"schema": self.schema} | more)
        (self.folder / "run_results.json").write_text(json.dumps(results))
        return results

    def log(self, line, at, outcomes=None, *, error=None, ends=True, target="prod", invocation=None):
        """Adds a run to dbt's log, which is on Indian time. It leaves the SQL that it ran."""
        clock = f"{at.astimezone(timezone(timedelta(hours=5.5))):%H:%M:%S.%f}"
        said = [f"running dbt with arguments {{'invocation_command': 'dbt {line}', 'empty': 'False'}}"]
        said += [f"Concurrency: 4 threads (target='{target}')"] if outcomes else []
        for name, word in (outcomes or {}).items():
            schema = self.schema if target == "prod" else target
            said += [
                f"Began running node {unique_id(name)}",
                f'Writing runtime sql for node "{unique_id(name)}"',
                f"1 of 9 {word} created sql table model {schema}.{_alias(name)} .... [SELECT 3 in 0.01s]",
            ]
            _append(self.folder / "run" / "shop" / f"{name}.sql", "", at)
        said += [f"Encountered an error:\n{error}"] if error else []
        how = "failed" if error else "succeeded"
        said += [f"Command `dbt {line.split()[0]}` {how} at {clock} after 1 seconds"] if ends else []
        header = f"\n\n{'=' * 30} {clock} | {invocation or uuid.uuid4()} {'=' * 30}\n"
        lines = "".join(f"\x1b[0m{clock} [debug] [MainThread]: {each}\n" for each in said)
        _append(self.project.folder / "logs" / "dbt.log", header + lines, at)

    def upload(self, outcomes, at=None, **more):
        results = run_results(outcomes, at, **{"schema": self.schema} | more)
        reply = self.project.client.post("/api/dbt/runs", json=results)
        assert reply.status_code == 200, reply.text
        return results

    def send(self, **parts):
        """As a form. Returns the receipt."""
        files = {name: (BytesIO(json.dumps(each).encode()), name) for name, each in parts.items()}
        reply = self.project.client.post("/api/dbt/runs", data=files)
        assert reply.status_code == 200, reply.text
        return reply.json["pipelines"][0]

    def gaps(self):
        return {each["what"] for each in self.project.investigate("shop")["coverage"]["gaps"]}

    def trouble(self, target="shop"):
        """Each deciding cause, with its table."""
        reply = self.project.client.post("/api/investigate", json={"target": target}).json
        causes = [(c["id"], c["node"].rpartition(".")[2]) for c in reply["causes"] if not c["advisory"]]
        assert (reply["agentRun"]["decision"]["pipelineStatus"] == "Healthy") == (not causes)
        assert not reply["trace"]["attributes"]["false_green.detected"]
        return causes
