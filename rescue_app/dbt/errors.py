"""Makes dbt's error text and SQL safe to store and to send on."""

import re

from rescue_app.runtime.error_values import error_without_values
from rescue_app.runtime.redaction import BEFORE_A_CREDENTIAL, CREDENTIAL, Redactor

_MESSAGE_LENGTH = 600

# The database cuts its excerpt of the SQL anywhere, so a secret in it may no longer be recognised.
_EXCERPT = re.compile(r"^[ \t]*(LINE \d+:.*|\^+[ \t]*|compiled code at .*)$", re.MULTILINE)
_SQL_CREDENTIAL = re.compile(
    rf"""\.\w{{1,100}}=[a-z_]\w*\.\w+(?![^\s,)])  # a join, such as a.account_key=b.account_key, is kept
    | (?P<name>{BEFORE_A_CREDENTIAL})
      (?: (?P<quote>''|'|")
          (?!\s|[,)]+[\s'"]|,\d+\)|\|\||::)       # not a quote that ends a string, as in 'token=' || id
          (?:(?<=')[^']+|(?<=")[^"]+) (?P=quote)
        | (?<==)(?![{{(>]|(?:true|false|null|\d)[,)])  # not a template, a subquery or a flag
          [^\s'";&]*[^\s'";&,)]                   # up to any brackets and commas that follow
      )""",
    re.IGNORECASE | re.VERBOSE,
)


def error_line(message: object, redact: Redactor) -> str:
    return error_without_values(
        _EXCERPT.sub("", redact(str(message))), redact.for_source(()), _MESSAGE_LENGTH
    )


def without_credentials(sql: str, redact: Redactor) -> str:
    """Redact credentials so that the SQL still parses and names the same columns, as both are relied on."""

    def hidden(found: re.Match[str]) -> str:
        quote = found["quote"] or ""
        return f"{found['name']}{quote}redacted{quote}" if found["name"] else found[0]

    return _SQL_CREDENTIAL.sub(hidden, redact.data(sql))


def without_access_key(url: str) -> str:
    """Drop a URL's query if it holds a token or key, as a BI tool's share link may."""
    address = re.split("[?#]", url)[0]
    return address if CREDENTIAL.search(url, len(address)) else url
