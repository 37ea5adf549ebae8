"""A warehouse's settings, and the drivers that they need. Nothing here reaches a server."""

import re
import subprocess
import sys

import pytest

from rescue_app import databases
from rescue_app.config import ConfigError, load_settings
from tests.support.programs import rescue

BIGQUERY, SNOWFLAKE = "bigquery://acme/shop", "snowflake://u:planted@acme/db"


def load(project, url, **more):
    project.settings["warehouses"]["analytics"] = {"url": url, **more}
    return load_settings(project.write()).warehouses["analytics"]


@pytest.mark.parametrize(
    ("url", "more", "words"),
    [
        ("bigquery://", {}, "Name the project"),
        (f"{BIGQUERY}?destination=a.b.planted", {}, "Choose from: location"),
        (f"{BIGQUERY}?use_query_cache=true", {}, "not supported"),
        (f"{BIGQUERY}?credentials_path=gone.json", {}, "credentials_path cannot be read"),
        (f"{BIGQUERY}?credentials_base64=planted", {}, "not a service account"),
        (f"{BIGQUERY}?api_endpoint=http://bigquery.example", {}, "only over https"),
        (BIGQUERY, {"max_bytes_billed": 0}, "at least 10MiB"),
        (BIGQUERY, {"max_bytes_billed": "lots"}, "max_bytes_billed"),
        (SNOWFLAKE, {"max_bytes_billed": "1GB"}, "Only BigQuery"),
        ("sqlite:///shop.db", {"allow_hidden_rows": True}, "Only PostgreSQL, BigQuery and Snowflake"),
        ("redshift+psycopg2://u:planted@127.0.0.1/db", {}, "Redshift is not supported"),
        ("postgresql://u:planted@a.b.eu-west-1.redshift.amazonaws.com:5439/db", {}, "Redshift is not"),
        ("postgres://u:planted@/db?host=a.1.cn-north-1.redshift-serverless.amazonaws.com.cn", {}, "Redshift"),
        ("snowflake://u:planted@acme", {}, "Write it like"),
        (f"{SNOWFLAKE}?protocol=http", {}, "only over https"),
        (f"{SNOWFLAKE}?private_key_file=gone.p8", {}, "private_key_file cannot be read"),
    ],
)
def test_bad_settings_are_refused_without_their_secrets(project, url, more, words):
    with pytest.raises(ConfigError, match=words) as raised:
        load(project, url, **more)
    assert "planted" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "more", "seconds", "metered"),
    [
        ("mariadb://u@127.0.0.1/db", {}, 8, False),
        ("postgresql://redshift@127.0.0.1/redshift", {}, 8, False),
        (BIGQUERY, {}, 60, True),
        (SNOWFLAKE, {}, 60, True),
        (SNOWFLAKE, {"deadline": "5s"}, 5, True),
    ],
)
def test_deadlines_and_whether_probes_cost_money(project, url, more, seconds, metered):
    settings = load(project, url, **more)
    assert (settings.deadline.total_seconds(), settings.metered) == (seconds, metered)


@pytest.mark.parametrize(
    ("url", "package"),
    [
        ("mysql://u@127.0.0.1/db", "pymysql"),
        (BIGQUERY, "sqlalchemy-bigquery"),
        (SNOWFLAKE, "snowflake-sqlalchemy"),
    ],
)
def test_a_missing_driver_gives_the_install_command(project, monkeypatch, url, package):
    monkeypatch.setattr(databases, "find_spec", lambda module: module == "sqlite3" or None)
    with pytest.raises(ConfigError, match=f"Run: pip install .*{package}"):
        load(project, url)


def test_drivers_load_only_when_used(project):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from rescue_app.cli import rescue; rescue(['check', '--config', sys.argv[1]], standalone_mode=False)"
    command = [sys.executable, "-c", script, project.write()]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=90)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "rescue_app.warehouse.dialects.sqlite" in loaded
    assert not loaded & {
        f"rescue_app.warehouse.dialects.{name}" for name in databases.BACKENDS if name != "sqlite"
    }
    assert not loaded & {"duckdb", "google.auth", "google.cloud.bigquery", "psycopg", "pymysql", "snowflake"}


def test_check_reports_each_probes_time(project):
    done = rescue("check", "--config", project.write())
    assert re.search(r"works +orders: orders \(freshness\): [\d,]+ ms$", done.stdout, re.MULTILINE), (
        done.stdout
    )
