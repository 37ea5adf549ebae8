"""What templates may call."""

import re

from jinja2 import Environment
from markupsafe import Markup, escape

from rescue_app.core import format
from rescue_app.core.audit import SYSTEM
from rescue_app.core.checks.nodes import why_not_checked
from rescue_app.services.past import place_of
from rescue_app.web.auth import access
from rescue_app.web.auth.visitors import LONGEST_TEXT
from rescue_app.web.context import evidence_url, node_url, outcome_url, row_evidence_url, target_url
from rescue_app.web.views.charts import strip_paths
from rescue_app.web.views.lineage.neighbours import neighbours


def _with_code(text: str) -> Markup:
    """Our own advice marks commands and settings with backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _is_web_address(url: str | None) -> bool:
    """The settings allow only web addresses, but an old stored investigation may hold another kind."""
    return url is not None and url.startswith(("http://", "https://"))


def install(environment: Environment) -> None:
    environment.filters.update(
        ago=format.ago,
        moment=format.moment,
        counted=format.count,
        listed=format.listed,
        duration=format.duration,
        place_of=place_of,
        title_in=lambda name, graph: graph.targets[name].title,
        with_code=_with_code,
        why_not_checked=why_not_checked,
        strip_paths=strip_paths,
    )
    environment.tests["web_address"] = _is_web_address
    environment.globals.update(visitor=access.visitor, may_respond=access.may_respond, target_url=target_url)
    environment.globals.update(node_url=node_url, longest_text=LONGEST_TEXT, system_name=SYSTEM)
    environment.globals.update(
        evidence_url=evidence_url, row_evidence_url=row_evidence_url, outcome_url=outcome_url
    )
    environment.globals["neighbours"] = neighbours
    environment.globals["panels"] = []  # templates that an embedding program adds above every page
