"""The kinds of database, and their URLs as both the store and the warehouses take them."""

import base64
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from rescue_app.runtime.hosts import is_loopback

_KEY_FILES = ("credentials_path", "private_key_file")
_REDSHIFT = re.compile(r"^(jdbc:)?redshift\b|\.redshift(-serverless)?\.amazonaws\.com\b", re.IGNORECASE)
_SECRET_OPTIONS = ("pass", "pwd", "secret", "token", "key", "credential")


def _server_url(url: URL, _folder: Path) -> URL:
    return url


def _file_url(url: URL, folder: Path) -> URL:
    kind = url.drivername
    if url.host or not url.database or url.database == ":memory:":
        raise ValueError(f"Name a file: {kind}:///relative.db or {kind}:////absolute/path.db.")
    return URL.create(kind, database=str(folder / Path(url.database.removeprefix("file:")).expanduser()))


def _bigquery_url(url: URL, folder: Path) -> URL:
    url = _with_options(url, folder, "location credentials_path credentials_base64 api_endpoint")
    if not url.host or "/" in (url.database or ""):
        raise ValueError("Name the project: bigquery://project or bigquery://project/dataset.")
    service_account_of(url)
    if endpoint := str(url.query.get("api_endpoint", "")):
        _require_https(urlsplit(endpoint).scheme, urlsplit(endpoint).hostname)
    return url


def _snowflake_url(url: URL, folder: Path) -> URL:
    allowed = "warehouse role private_key_file private_key_file_pwd authenticator token account protocol"
    url = _with_options(url, folder, allowed)
    if not (url.username and url.host and url.database) or url.database.count("/") > 1:
        raise ValueError("Write it like snowflake://user@account/database/schema?warehouse=name.")
    _require_https(str(url.query.get("protocol", "https")), url.host if url.port else None)
    return url


@dataclass(frozen=True)
class Backend:
    dialect: str  # its class, in the module of warehouse/dialects that has the backend's name
    driver: str  # SQLAlchemy's name for it
    modules: str  # what the driver needs
    packages: str  # and what installs them
    checked: Callable[[URL, Path], URL] = _server_url
    alias: str | None = None


BACKENDS = {
    "postgresql": Backend(
        "PostgreSQL", "postgresql+psycopg", "psycopg", '"psycopg[binary]"', alias="postgres"
    ),
    "sqlite": Backend("SQLite", "sqlite", "sqlite3", "", _file_url),
    "duckdb": Backend(
        "DuckDB", "duckdb", "duckdb_sqlalchemy fsspec", "duckdb duckdb-sqlalchemy fsspec", _file_url
    ),
    "mysql": Backend("MySQL", "mysql+pymysql", "pymysql", '"pymysql[rsa]"', alias="mariadb"),
    "bigquery": Backend("BigQuery", "bigquery", "sqlalchemy_bigquery", "sqlalchemy-bigquery", _bigquery_url),
    "snowflake": Backend(
        "Snowflake",
        "snowflake",
        "snowflake.sqlalchemy",
        '"snowflake-sqlalchemy>=2.1" "snowflake-connector-python>=5.4"',
        _snowflake_url,
    ),
}


def backend_of(text: str) -> str:
    scheme = text.partition(":")[0].partition("+")[0]
    return next((name for name, backend in BACKENDS.items() if backend.alias == scheme), scheme)


def parse_url(text: str, folder: Path, backends: Sequence[str]) -> URL:
    """Files are relative to `folder`. The errors never repeat the URL, which may hold a password."""
    if _REDSHIFT.search(text):
        raise ValueError("Amazon Redshift is not supported: our PostgreSQL driver cannot connect to it.")
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise ValueError(
            "This is not a database URL. Write it like postgresql://user:password@host/db."
        ) from None
    backend = backend_of(text)
    if backend not in backends:
        raise ValueError(f"This kind of database is not supported. Use one of: {', '.join(backends)}.")
    if "@" in f"{url.host}{url.database if url.host else ''}":
        raise ValueError("The URL has more than one @. Write an @ in the password as %40.")
    kind = BACKENDS[backend]
    if not all(map(_is_installed, kind.modules.split())):
        raise ValueError(f"The {backend} driver is not installed. Run: pip install {kind.packages}")
    return kind.checked(url.set(drivername=kind.driver), folder)


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # its parent package is missing too
        return False


def _with_options(url: URL, folder: Path, names: str) -> URL:
    """The cloud drivers have other options that write to a table, or undo our timeouts and caps."""
    allowed = names.split()
    options = {key: values[-1] for key, values in url.normalized_query.items()}
    if not set(options) <= set(allowed):
        raise ValueError(f"The URL has an option that is not supported. Choose from: {', '.join(allowed)}.")
    for key in options.keys() & _KEY_FILES:
        options[key] = str(folder / Path(options[key]).expanduser())
        try:
            Path(options[key]).read_bytes()
        except OSError as error:
            raise ValueError(f"The file in {key} cannot be read: {error.strerror}.") from None
    return url.set(query=options)


def _require_https(scheme: str, host: str | None) -> None:
    if scheme != "https" and not (scheme == "http" and is_loopback(host or "")):
        raise ValueError("Credentials are sent only over https, except to this machine.")


def service_account_of(url: URL) -> dict[str, Any] | None:
    """The Google key that the URL holds or names."""
    path, encoded = url.query.get("credentials_path"), url.query.get("credentials_base64")
    if not path and not encoded:
        return None
    with suppress(OSError, ValueError):
        # A + that was not escaped in the URL has become a space.
        content = Path(str(path)).read_bytes() if path else base64.b64decode(str(encoded).replace(" ", "+"))
        key = json.loads(content)
        if isinstance(key, dict) and all(
            isinstance(key.get(f), str) for f in ("private_key", "client_email")
        ):
            return key
    raise ValueError("The credentials are not a service account's JSON key.")


def secrets_of(url: URL) -> list[str]:
    options = url.normalized_query
    values = [value for key in _secret_options(url) if key not in _KEY_FILES for value in options[key]]
    values += [value.replace(" ", "+") for value in options.get("credentials_base64", ())]
    return [url.password or "", *values, *_key_lines(url)]


def _key_lines(url: URL) -> list[str]:
    """Line by line, because an error may quote only part of a private key."""
    key = ""
    with suppress(OSError, ValueError):
        if path := url.query.get("private_key_file"):
            key = Path(str(path)).read_text()
        elif account := service_account_of(url):
            key = account["private_key"]
    return [line for line in key.splitlines() if not line.startswith("-----")]


def identity_of(url: URL) -> str:
    """Which database this is, without its credentials, so that a new password keeps the cache."""
    return url.difference_update_query(_secret_options(url)).render_as_string(hide_password=True)


def _secret_options(url: URL) -> list[str]:
    return [key for key in url.query if any(word in key.lower() for word in _SECRET_OPTIONS)]
