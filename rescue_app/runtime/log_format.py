"""Formats the log so that it holds no secret, and its tracebacks no cell's value."""

import logging
import traceback
from typing import Any

from rescue_app.runtime.error_values import error_without_values
from rescue_app.runtime.redaction import Redactor

_LONGEST_MESSAGE = 1000


class RedactingFormatter(logging.Formatter):
    def __init__(self, redact: Redactor) -> None:
        super().__init__("%(levelname)s %(name)s: %(message)s")
        self._redact = redact

    def format(self, record: logging.LogRecord) -> str:
        record.exc_text = None  # another handler may have left its own
        return self._redact(super().format(record))

    def formatException(self, ei: Any) -> str:
        chain: list[BaseException] = []
        error = ei[1]
        while error is not None and not any(error is each for each in chain):
            chain.append(error)
            error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        return "\n\nThat led to:\n\n".join(map(self._traceback, reversed(chain)))

    def _traceback(self, error: BaseException) -> str:
        frames = "".join(traceback.format_tb(error.__traceback__))
        said = error_without_values(error, self._redact, _LONGEST_MESSAGE)
        return f"Traceback (most recent call last):\n{frames}{type(error).__name__}: {said}"
