"""Database URLs, as both the store and the warehouses take them."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

# For each backend: SQLAlchemy's name for it, the module it needs, and what installs that.
_DRIVERS = {
    "postgresql": ("postgresql+psycopg", "psycopg", '"psycopg[binary]"'),
    "sqlite": ("sqlite", "sqlite3", ""),
    "duckdb": ("duckdb", "duckdb_sqlalchemy", "duckdb duckdb-sqlalchemy"),
}
_SECRET_OPTIONS = ("pass", "pwd", "secret", "token", "key", "credential")


def backend_of(text: str) -> str:
    scheme = text.partition(":")[0].partition("+")[0]
    return "postgresql" if scheme == "postgres" else scheme


def parse_url(text: str, folder: Path, backends: Sequence[str]) -> URL:
    """Files are relative to `folder`. The errors never repeat the URL, which may hold a password."""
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
    driver, module, packages = _DRIVERS[backend]
    if find_spec(module) is None:
        raise ValueError(f"The {backend} driver is not installed. Run: pip install {packages}")
    if backend == "postgresql":
        return url.set(drivername=driver)
    if url.host or not url.database or url.database == ":memory:":
        raise ValueError(f"Name a file: {backend}:///relative.db or {backend}:////absolute/path.db.")
    return URL.create(driver, database=str(folder / Path(url.database.removeprefix("file:")).expanduser()))


def secrets_of(url: URL) -> list[str]:
    options = url.normalized_query
    return [url.password or "", *(value for key in _secret_options(url) for value in options[key])]


def identity_of(url: URL) -> str:
    """Which database this is, without its credentials, so that a new password keeps the cache."""
    return url.difference_update_query(_secret_options(url)).render_as_string(hide_password=True)


def _secret_options(url: URL) -> list[str]:
    return [key for key in url.query if any(word in key.lower() for word in _SECRET_OPTIONS)]
