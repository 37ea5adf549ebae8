"""What templates may call."""

import re

from jinja2 import Environment
from markupsafe import Markup, escape

from rescue_app.core import words
from rescue_app.web import access
from rescue_app.web.charts import strip_paths


def _with_code(text: str) -> Markup:
    """Our own advice marks commands and settings with backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def install(environment: Environment) -> None:
    environment.filters.update(
        ago=words.ago,
        moment=words.moment,
        counted=words.count,
        listed=words.listed,
        with_code=_with_code,
        strip_paths=strip_paths,
    )
    environment.globals.update(visitor=access.visitor, may_respond=access.may_respond)
    environment.globals["panels"] = []  # templates that an embedding program adds above every page
