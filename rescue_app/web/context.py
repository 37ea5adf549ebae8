"""Look-ups that the API and the pages share."""

import re
from collections.abc import Callable
from typing import TypeVar

from flask import abort, current_app, g, request, url_for

from rescue_app.core import format
from rescue_app.core.content.acceptance import Acceptance
from rescue_app.core.escape import UNPRINTABLE
from rescue_app.core.incidents.model import Incident
from rescue_app.core.recovery.model import Recovery
from rescue_app.core.scope import Target
from rescue_app.core.standing import Outcome
from rescue_app.services import targets
from rescue_app.services.application import Application
from rescue_app.services.board import Row
from rescue_app.services.decoded import Decoded
from rescue_app.services.investigate.answer import Answer
from rescue_app.services.recovery.audit_page import AuditPage, audit_page
from rescue_app.store import StoredInvestigation

T = TypeVar("T")

EXTENSION = "rescue"
ID_PATTERN = "[0-9a-f]{16}"


def application() -> Application:
    """One version of the settings serves the whole request."""
    if "application" not in g:
        g.application = current_app.extensions[EXTENSION].pinned()
    found: Application = g.application
    return found


def is_browsing() -> bool:
    return "text/html" in request.accept_mimetypes.values() and not request.path.startswith("/api/")


def pipeline_ids() -> str:
    return format.listed(list(application().settings.graph.pipelines), most=100)


def find_pipeline(pipeline_id: str) -> Target:
    graph = application().settings.graph
    if pipeline_id not in graph.pipelines:
        abort(404, f"No pipeline is called {pipeline_id[:100]!r}. The ids are: {pipeline_ids()}.")
    return graph.targets[pipeline_id]


def find_target(typed: str) -> Target:
    graph = application().settings.graph
    try:
        return graph.targets[targets.find_target(graph, typed)]
    except targets.UnknownTarget as error:
        for project in application().settings.dbt_projects.values():
            # The node may be in a manifest that we cannot read.
            if project.may_lack_an_upload and ":" in typed:
                abort(503, f"{error} {project.problem}")
        abort(404, str(error))


def requested_target(pipeline_id: str | None) -> Target:
    """Return the target that `target_url` put in this request's address."""
    if pipeline_id is not None:
        return find_pipeline(pipeline_id)
    if "target" not in request.args:
        abort(400, "Name a pipeline, dashboard, table or job, as in ?target=dashboard:NAME.")
    return find_target(request.args["target"])


def target_url(endpoint: str, target: str) -> str:
    """A node's id goes in the query, since browsers and proxies rewrite the slashes and dots of a path."""
    return url_for(endpoint, target=target) if ":" in target else url_for(endpoint, pipeline_id=target)


def node_url(node_id: str) -> str:
    """Return a node's page. A pipeline has no such page, so its id leads to its newest investigation."""
    return url_for("nodes.node", id=node_id) if ":" in node_id else target_url("pages.newest", node_id)


def page_to_return_to() -> str | None:
    """Return the page of the node that a form names in `back`, if it names one."""
    node = request.args.get("back", "")
    return node_url(node) if node in application().settings.graph.targets else None


def evidence_url(investigation_id: str, about: str | None = None) -> str:
    """Return the address of what an investigation found about one node, or else of all that it found."""
    if about and ":" in about:
        return url_for("pages.about", investigation_id=investigation_id, node=about)
    return url_for("pages.investigation", investigation_id=investigation_id)


def row_evidence_url(row: Row) -> str | None:
    """Return the address of the evidence for a target's status, or None if none is stored."""
    outcome = row.standing.outcome
    if not (outcome and row.investigation_id):
        return None
    return evidence_url(outcome.id, None if outcome.target == row.target.id else row.subject)


def outcome_url(outcome: Outcome) -> str:
    """Return the address of one entry in a target's history."""
    return (
        evidence_url(outcome.excerpt_of, outcome.target) if outcome.excerpt_of else evidence_url(outcome.id)
    )


def typed_parameter(name: str) -> str:
    """Return a query parameter as one short line that is safe to show."""
    return UNPRINTABLE.sub("", " ".join(request.args.get(name, "").split()))[:200]


def find(noun: str, given_id: str, read: Callable[[str], T | None]) -> T:
    return _found(noun, given_id, lambda each: application().store.read(read, each))


def _found(noun: str, given_id: str, get: Callable[[str], T | None]) -> T:
    found = get(given_id) if re.fullmatch(ID_PATTERN, given_id) else None
    if found is None:
        abort(404, f"No stored {noun} has that id.")
    return found


def find_investigation(investigation_id: str) -> StoredInvestigation:
    return find("investigation", investigation_id, application().store.investigations.get)


def find_decoded(investigation_id: str) -> Decoded:
    return _found("investigation", investigation_id, application().decoded.get)


def find_answer(investigation_id: str) -> Answer:
    return find_decoded(investigation_id).answer


def find_recovery(recovery_id: str) -> Recovery:
    return find("recovery", recovery_id, application().store.recoveries.get)


def find_acceptance(acceptance_id: str) -> Acceptance:
    return find("accepted change", acceptance_id, application().store.acceptances.get)


def find_incident(incident_id: str) -> Incident:
    """Return the incident, or the one that it has been merged into."""
    return find("incident", incident_id, application().store.incidents.surviving)


def requested_audit_page() -> AuditPage:
    before = request.args.get("before")
    if before is not None and not re.fullmatch("[0-9]{1,9}", before):
        abort(400, "before must be the value of `older` from the page before.")
    store = application().store
    return store.read(audit_page, store, int(before) if before else None)
