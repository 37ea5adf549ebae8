"""What templates may call."""

import re

from jinja2 import Environment
from markupsafe import Markup, escape

from rescue_app.core import words


def _with_code(text: str) -> Markup:
    """Our own advice marks commands and settings with backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def install(environment: Environment) -> None:
    environment.filters.update(ago=words.ago, moment=words.moment, counted=words.count, with_code=_with_code)
    environment.globals["panels"] = []  # templates that an embedding program adds above every page
