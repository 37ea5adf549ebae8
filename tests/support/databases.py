"""Real databases behind one small interface."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import psycopg

from tests.support.programs import free_port, require

POSTGRES_PASSWORD = "planted p@ss/word"


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def literal(value):
    if value is None:
        return "NULL"
    return repr(value) if isinstance(value, int | float) else f"'{value}'"


class Database:
    def run(self, *statements):
        with closing(self.connect()) as connection:
            for statement in statements:
                cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def table(self, name, *values, column="_fivetran_synced", type="timestamptz"):
        """A table with one time column, replacing any of that name."""
        self.run(f"DROP TABLE IF EXISTS {name}", f"CREATE TABLE {name} ({column} {type})")
        if values:
            self.run(f"INSERT INTO {name} VALUES {', '.join(f'({literal(value)})' for value in values)}")


class SQLite(Database):
    def __init__(self, path):
        self.path, self.url = path, f"sqlite:///{path}"
        self.run("PRAGMA user_version = 1")

    def connect(self):
        connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA synchronous = OFF")
        return connection


class DuckDB(Database):
    def __init__(self, path):
        self.path, self.url = path, f"duckdb:///{path}"
        self.run("SELECT 1")

    def connect(self):
        return duckdb.connect(self.path)


class Postgres(Database):
    def __init__(self, port, name):
        self.port, self.name = port, name
        self.url = f"postgresql://tester:planted%20p%40ss%2Fword@127.0.0.1:{port}/{name}"

    def connect(self):
        return psycopg.connect(self.url, autocommit=True)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self.run(f"CREATE DATABASE {name}")
        return Postgres(self.port, name)


@contextmanager
def postgres_server():
    folders = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    initdb = require("PostgreSQL", "initdb", hint="apt install postgresql", path=os.pathsep.join(folders))
    programs, port = Path(initdb).resolve().parent, free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root

    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL, timeout=90)

        Path(folder, "password").write_text(POSTGRES_PASSWORD)
        run(
            "initdb",
            "-U",
            "tester",
            "--pwfile=password",
            "--auth=password",
            "--no-sync",
            "-E",
            "UTF8",
            "--locale=C",
        )
        # A zone and date style that are not ours, so that nothing can depend on the server's defaults.
        options = f"-h 127.0.0.1 -p {port} -k '' -F -c timezone=America/Denver -c datestyle=SQL,DMY"
        run("pg_ctl", "-o", options, "-l", "log", "-w", "start")
        try:
            yield Postgres(port, "postgres")
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
