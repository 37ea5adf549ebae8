from datetime import timedelta

import pytest

from rescue_app.config import ConfigError, load_settings
from tests.support.memory import rescue_within

SETTINGS = """\
connectors:
  fivetran:
    kind: fivetran
    api_key: ${KEY}
    api_secret: ${SECRET}
    base_url: http://127.0.0.1:9/v1
warehouses:
  analytics:
    url: sqlite:///warehouse.db
pipelines:
  orders:
    title: Café orders
    connector: fivetran
    connection: calm_otter
    warehouse: analytics
    tables:
      - name: orders
        max_age: 6h
"""
ENVIRONMENT = {"KEY": "planted-key", "SECRET": "planted-secret"}


@pytest.fixture
def load(tmp_path):
    def load(text=SETTINGS, encoding="utf-8", **environment):
        path = tmp_path / "rescue.yml"
        path.write_bytes(text.encode(encoding))
        return load_settings(path, ENVIRONMENT | environment)

    return load


def test_defaults(load, tmp_path):
    settings = load()
    spec = settings.graph.scope("orders")
    assert (settings.default_pipeline, settings.deadline) == ("orders", timedelta(seconds=8))
    assert settings.store.database == str(tmp_path / "rescue.db")
    assert spec.verdict_ttl == timedelta(minutes=30)
    assert spec.tables[0].freshness.probe.column == "_fivetran_synced"


MISTAKES = {
    "misspelt key": ("max_age: 6h", "max_age: 6h\n        tiemzone: UTC", 19, "Did you mean timezone?"),
    "repeated key": ("max_age: 6h", "max_age: 6h\n        max_age: 7h", 19, "first on line 18"),
    "dangling connector": ("connector: fivetran", "connector: fivetrain", 13, "Did you mean fivetran?"),
    "dangling warehouse": ("warehouse: analytics", "warehouse: lake", 15, "Choose from: analytics"),
    "dangling after": ("max_age: 6h", "max_age: 6h\n        after: [order]", 19, "Did you mean orders?"),
    "circular after": ("max_age: 6h", "max_age: 6h\n        after: orders", 19, "circle"),
    "dangling default": ("connectors:", "default_pipeline: order\nconnectors:", 1, "Did you mean orders?"),
    "unset variable": ("${KEY}", "${NO_SUCH}", 4, "NO_SUCH is not set"),
    "no unit": ("6h", "6", 18, "a number and a unit"),
    "months or minutes": ("6h", "6M", 18, "minutes or months"),
    "zero limit": ("6h", "0h", 18, "more than zero"),
    "no limit": ("        max_age: 6h\n", "", 17, "either max_age"),
    "bad zone": ("max_age: 6h", "max_age: 6h\n        timezone: Europe/Berln", 19, "Europe/Berlin"),
    "bad cron": ("max_age: 6h", "due: {cron: every day}", 18, "five fields"),
    "unknown kind": ("kind: fivetran", "kind: stitch", 3, "Choose from"),
    "plain http": ("127.0.0.1:9", "fivetran.invalid", 6, "Use https"),
    "not a URL": ("sqlite:///warehouse.db", "warehouse.db", 9, "not a database URL"),
    "tab": ("    title", "\ttitle", 12, "Indent with spaces"),
    "secret as a duration": ("6h", "${SECRET}", 18, "the value of ${SECRET}"),
    "secret in a broken line": ("${SECRET}", "planted-secret: x", 5, "not valid YAML"),
    "no space in braces": ("sqlite:///warehouse.db", "x\nauth: {tokens: {ci: {token:planted}}}", 10, "column 22 has no value"),
    "no colon in braces": ("sqlite:///warehouse.db", "x\nauth: {tokens: {ci: {token planted}}}", 10, "Write `key: value`"),
    "comma in a secret": ("sqlite:///warehouse.db", "x\nauth: {tokens: {ci: {token: ab,planted}}}", 10, "holds a comma"),
    "no space and no comma": ("sqlite:///warehouse.db", "x\nmodel: {name: m api_key:planted}", 10, "space after `api_key:`"),
    "secret run into the line above": ("    api_key: ${KEY}", "      api_key:planted", 3, "space after `api_key:`"),
    "secret run into the next key": ("sqlite:///warehouse.db", "x\nmodel: {api_key:planted name: m}", 10, "space after `api_key:`"),
    "no colon, and run into the line above": ("    api_key: ${KEY}", "      api_key=planted", 3, "api_key [redacted]"),
    "no colon, and run into the next key": ("sqlite:///warehouse.db", "x\nmodel: {api_key planted name: m}", 10, "api_key [redacted]"),
    "secret as an alias": ("${SECRET}", "*planted's", 5, "undefined alias (not shown)"),
    "secret as a variable": ("${SECRET}", "${planted9Xy}", 5, "The variable that this names is not set"),
    "unclosed brace": ("max_age: 6h", "due: {cron: 0 2 * * *", 18, "The { on line 18 is not closed"),
    "unclosed bracket": ("Café orders", "[a, b", 12, "The [ on line 12 is not closed"),
    "unclosed quote": ("${SECRET}", '"planted', 5, "The quote on line 5 is not closed"),
    "secret in a broken URL": ("sqlite:///warehouse.db", "postgres://u:planted@secret@h/db", 9, "%40"),
}  # fmt: skip


@pytest.mark.parametrize(("old", "new", "line", "hint"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gets_file_line_and_hint_and_shows_no_secret(load, old, new, line, hint):
    with pytest.raises(ConfigError) as refusal:
        load(SETTINGS.replace(old, new))
    assert f"rescue.yml:{line}: " in str(refusal.value)
    assert hint in str(refusal.value)
    assert "planted" not in str(refusal.value)


@pytest.mark.parametrize(
    "typed", ["90m", "1.5h", "1h30m", "1 hour 30 minutes", "1H, 30 min", "PT1H30M", "5400s"]
)
def test_ordinary_spellings_of_a_duration(load, typed):
    table = load(SETTINGS.replace("6h", typed)).graph.scope("orders").tables[0]
    assert table.freshness.limit == timedelta(minutes=90)


@pytest.mark.parametrize(
    ("newline", "encoding"), [("\r\n", "utf-8"), ("\n", "utf-8-sig"), ("\r\n", "utf-16")]
)
def test_a_file_as_editors_save_it_gives_the_same_rules(load, newline, encoding):
    assert load(SETTINGS.replace("\n", newline), encoding).graph.scope("orders") == load().graph.scope(
        "orders"
    )


def test_a_legacy_encoding_is_named(load):
    with pytest.raises(ConfigError, match="Save it as UTF-8"):
        load(encoding="cp1252")


@pytest.mark.parametrize("secret", ["0123", "1e5", "a: b # c", "${KEY}", "{x: [y}", "null"])
def test_a_secret_stays_text(load, secret):
    assert load(SECRET=secret).connectors["fivetran"].api_secret.get_secret_value() == secret


def test_the_spec_version_follows_rules_and_not_credentials(load):
    version = load().graph.scope("orders").version
    assert load(SECRET="rotated", KEY="other").graph.scope("orders").version == version
    assert load(SETTINGS.replace("6h", "7h")).graph.scope("orders").version != version


@pytest.mark.parametrize(
    ("text", "limit"),
    [("a: " + "[" * 5000, "20 levels"), ("a: &a [*a]", "20 levels"), ("#" * (5 * 2**20 + 1), "5 MiB")],
    ids=["deep", "recursive", "large"],
)
def test_limits_are_stated(load, text, limit):
    with pytest.raises(ConfigError, match=limit):
        load(text)


@pytest.mark.parametrize(
    ("anchored", "cause"),
    [
        ("x" * 70_000, "20,000,000 characters"),
        ("{? " + "x" * 70_000 + ": 1}", "20,000,000 characters"),
        ('"' + "${LONG}" * 20_000 + '"', "20,000,000 characters"),
        ("{" + "k: 1, " * 2000 + "}", "This key is repeated"),
    ],
    ids=["a value", "a key", "a variable", "a mistake"],
)
def test_a_small_file_that_expands_is_refused_in_little_memory(tmp_path, monkeypatch, anchored, cause):
    monkeypatch.setenv("LONG", "x" * 50_000)
    (tmp_path / "rescue.yml").write_text(f"a: &a {anchored}\nb:\n" + "- *a\n" * 10_000)
    done = rescue_within(300, "check", "--config", tmp_path / "rescue.yml")
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr[-500:]


def test_parsing_stops_at_the_limit_on_values(load, monkeypatch):
    monkeypatch.setattr("rescue_app.config.document.MAX_VALUES", 100)
    with pytest.raises(ConfigError, match="more than 100 values"):
        load("- a\n" * 200 + "]not YAML")
