"""Soda Core and dbt, each in its own environment, checking the same tables. Their usage reporting is off."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.databases import POSTGRES_PASSWORD

_ENVIRONMENTS = Path(__file__).parents[1] / ".bench"


def _program(name, *requirements):
    folder = _ENVIRONMENTS / name
    if not (folder / "bin" / name).exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run(
            [folder / "bin/pip", "install", "--quiet", *requirements], check=True, capture_output=True
        )
    return folder / "bin" / name


def _write(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(values, indent=2))


def soda(folder, database, tables):
    """The command and its options."""
    source = {"type": "postgres", "host": "127.0.0.1", "port": database.port, "username": "tester"}
    source |= {"password": POSTGRES_PASSWORD, "database": database.name, "schema": "public"}
    _write(folder / "soda.yml", {"data_source bench": source})
    _write(folder / ".soda/config.yml", {"send_anonymous_usage_stats": False})
    _write(folder / "checks.yml", {f"checks for {table}": ["freshness(loaded_at) < 6h"] for table in tables})
    program = _program("soda", "soda-core-postgres>=3.5,<4", "setuptools")
    env = os.environ | {"HOME": str(folder), "OTEL_SDK_DISABLED": "true"}
    return [program, "scan", "-d", "bench", "-c", "soda.yml", "checks.yml"], {"cwd": folder, "env": env}


def dbt(folder, database, tables):
    output = {"type": "postgres", "host": "127.0.0.1", "port": database.port, "user": "tester", "threads": 4}
    output |= {"password": POSTGRES_PASSWORD, "dbname": database.name, "schema": "public"}
    _write(folder / "profiles.yml", {"bench": {"target": "w", "outputs": {"w": output}}})
    flags = {"send_anonymous_usage_stats": False}
    _write(
        folder / "dbt_project.yml", {"name": "bench", "profile": "bench", "version": "1.0.0", "flags": flags}
    )
    rule = {"loaded_at_field": "loaded_at", "freshness": {"error_after": {"count": 6, "period": "hour"}}}
    source = {
        "name": "w",
        "schema": "public",
        "tables": [{"name": table, "config": rule} for table in tables],
    }
    _write(folder / "models/sources.yml", {"version": 2, "sources": [source]})
    program = _program("dbt", "dbt-core<1.12", "dbt-postgres")
    return [program, "source", "freshness"], {
        "cwd": folder,
        "env": os.environ | {"DO_NOT_TRACK": "1", "HOME": str(folder)},
    }
