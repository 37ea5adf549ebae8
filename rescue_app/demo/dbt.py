"""Stands in for `dbt build`: runs the project's SQL in the demo's warehouse, and writes dbt's artifacts."""

import hashlib
import json
import sqlite3
import time
import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from rescue_app.demo import warehouse
from rescue_app.demo.dbt_project import EXPOSURES, PROJECT, SOURCES, DbtFault, Node, nodes, relation, table
from rescue_app.demo.loopback import Json

ARTIFACTS = "target"


def build(folder: Path, fault: DbtFault, now: datetime) -> None:
    project, results, stopped = nodes(fault), [], set[str]()
    with warehouse.open_database(folder / "warehouse.db") as database:
        for node in project:
            result: Json = {"status": "skipped"}
            if not stopped.intersection(node.parents):
                result, now = _timed(database, node, now)
            if result["status"] not in ("success", "pass"):
                stopped.update(node.parents if node.kind == "test" else [node.id])
            results.append({"unique_id": node.id, **result})
        database.commit()
    metadata = {"invocation_id": str(uuid.uuid4()), "generated_at": now.isoformat()}
    run_results = {"args": {"which": "build"}, "results": results}
    _write(folder, "manifest.json", "manifest/v12", metadata | {"project_name": PROJECT}, _manifest(project))
    _write(folder, "run_results.json", "run-results/v6", metadata, run_results)


def _timed(database: sqlite3.Connection, node: Node, now: datetime) -> tuple[Json, datetime]:
    """Return the result and its end. The next node starts then, as the order of builds is evidence."""
    began, result = time.monotonic(), _run(database, node)
    ended = now + timedelta(seconds=time.monotonic() - began)
    timing = {"name": "execute", "started_at": now.isoformat(), "completed_at": ended.isoformat()}
    return result | {"timing": [timing]}, ended


def _run(database: sqlite3.Connection, node: Node) -> Json:
    ran = {
        "compiled_code": node.compiled,
        "relation_name": relation(node.id) if node.kind == "model" else None,
    }
    try:
        rows = len(database.execute(node.compiled).fetchall())
    except sqlite3.Error as error:
        message = f"Database Error in {node.kind} {node.name} ({_file(node)})\n  {error}"
        return {**ran, "status": "error", "message": message}
    if node.kind == "test":
        message = f"Got {rows} results, configured to fail if != 0" if rows else ""
        return {**ran, "status": "fail" if rows else "pass", "failures": rows, "message": message}
    database.execute(f"DROP TABLE IF EXISTS {node.name}")
    database.execute(f"CREATE TABLE {node.name} AS {node.compiled}")
    return {**ran, "status": "success", "adapter_response": {"rows_affected": rows}}


def _file(node: Node) -> str:
    return f"{node.kind}s/{node.name}.sql"


def _manifest(project: Sequence[Node]) -> Json:
    exposures = {
        f"exposure.{PROJECT}.{each.name}": {
            "name": each.name,
            "resource_type": "exposure",
            "label": each.label,
            "owner": {"name": each.owner},
            "depends_on": {"nodes": [each.reads]},
        }
        for each in EXPOSURES
    }
    return {
        "sources": {each: {"source_name": each.split(".")[2], "name": table(each)} for each in SOURCES},
        "nodes": {node.id: _described(node) for node in project},
        "exposures": exposures,
    }


def _described(node: Node) -> Json:
    return {
        "name": node.name,
        "resource_type": node.kind,
        "package_name": PROJECT,
        "original_file_path": _file(node),
        "checksum": {"checksum": hashlib.sha256(node.sql.encode()).hexdigest()},
        "config": {"materialized": "table" if node.kind == "model" else "test"},
        "depends_on": {"nodes": node.parents},
        "relation_name": relation(node.id) if node.kind == "model" else None,
    }


def _write(folder: Path, name: str, schema: str, metadata: Json, body: Json) -> None:
    version = {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json"}
    draft = folder / ARTIFACTS / f"{name}.new"
    draft.parent.mkdir(exist_ok=True)
    draft.write_text(json.dumps({"metadata": version | metadata, **body}))
    draft.replace(draft.with_name(name))
