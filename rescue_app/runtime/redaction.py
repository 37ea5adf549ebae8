"""The one filter that text from outside passes before it is shown, stored, logged or traced."""

import json
import re
import unicodedata
from collections.abc import Iterable
from copy import copy
from urllib.parse import quote, quote_plus

HIDDEN = "[redacted]"
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,200}:)[^\s@]{1,1000}(?=@)")
# Other systems' errors and SQL may hold credentials that we were never told, as for dblink or COPY.
BEFORE_A_CREDENTIAL = (
    r"(?:passw(?:or)?d|pwd|secret|token|credentials|(?:secret|access|api|private|account)_?key)"
    r"(?:\s{0,3}=>?\s{0,3}|\s{1,3}(?='))"
)
CREDENTIAL = re.compile(rf"""({BEFORE_A_CREDENTIAL})(?:'[^']*'?|"[^"]*"?|[^\s'";&]+)""", re.IGNORECASE)
# Shorter secrets are hidden only as whole words, or a one-letter password would erase ordinary text.
_SHORT = 4
_JOINERS = "\u200c\u200d"  # emoji and some scripts need them
_WORD = re.compile(r"[A-Za-z_]{1,15}|.{1,7}")  # what may well be a name or an ordinary value too
# Installers set these, and names are full of them: "[redacted]_cleanup" would only give one away.
_STOCK_PASSWORDS = ("admin", "airflow")


class _Secrets:
    def __init__(self) -> None:
        self._forms: set[str] = set()
        self.pattern = self.unlike_words = re.compile("(?!)")

    def add(self, secrets: Iterable[str]) -> None:
        self._forms |= {
            form
            for secret in secrets
            if secret
            for form in (
                secret,
                quote(secret),
                quote(secret, safe=""),
                quote_plus(secret),
                json.dumps(secret)[1:-1],
                repr(secret)[1:-1],
            )
        }
        self.pattern = _any_of(self._forms)
        self.unlike_words = _any_of(form for form in self._forms if not _WORD.fullmatch(form))


def _any_of(forms: Iterable[str]) -> re.Pattern[str]:
    patterns = [
        re.escape(form) if len(form) >= _SHORT else rf"(?<!\w){re.escape(form)}(?!\w)"
        for form in sorted(forms, key=len, reverse=True)
    ]
    return re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets, self._of_names = _Secrets(), self
        self._is_of_a_source = False
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        """Also for every redactor made from this one. A secret that has left the settings stays hidden."""
        self._secrets.add(secrets)

    def for_source(self, own_secrets: Iterable[str]) -> "Redactor":
        """For another system's words. It also hides whatever is written like a credential."""
        narrowed = copy(self)
        narrowed._is_of_a_source = True
        narrowed._of_names = Redactor(each for each in own_secrets if each not in _STOCK_PASSWORDS)
        return narrowed

    def name(self, text: str, limit: int) -> str:
        """An identifier. Only its source's own secrets are hidden: a password may well be `postgres`."""
        return self._of_names.line(text, limit)

    def __call__(self, text: str) -> str:
        return _URL_PASSWORD.sub(rf"\1{HIDDEN}", self._secrets.pattern.sub(HIDDEN, text))

    def data(self, text: str) -> str:
        """SQL, or a column's value. A secret that could be a plain word stays, to keep the meaning."""
        return _URL_PASSWORD.sub(rf"\1{HIDDEN}", self._secrets.unlike_words.sub(HIDDEN, text))

    def line(self, text: object, limit: int = 300) -> str:
        """Redacted, then cut to one short line with nothing that could steer a terminal."""
        redacted = self(str(text))
        if self._is_of_a_source:
            redacted = CREDENTIAL.sub(rf"\1{HIDDEN}", redacted[: limit * 4])
        plain = "".join(
            c if c in _JOINERS or unicodedata.category(c)[0] != "C" else " " for c in redacted[: limit * 4]
        )
        line = " ".join(plain.split())
        return line if len(line) <= limit else f"{line[: limit - 1]}…"
