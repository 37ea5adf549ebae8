"""Look-ups that the API and the pages share."""

import re

from flask import abort, current_app

from rescue_app.core import words
from rescue_app.core.spec import PipelineSpec
from rescue_app.services.application import Application
from rescue_app.store import StoredInvestigation

EXTENSION = "rescue"


def application() -> Application:
    found: Application = current_app.extensions[EXTENSION]
    return found


def pipeline_ids() -> str:
    return words.listed(list(application().settings.pipelines), most=100)


def find_pipeline(pipeline_id: str) -> PipelineSpec:
    spec = application().settings.pipelines.get(pipeline_id)
    if spec is None:
        abort(404, f"No pipeline is called {pipeline_id[:100]!r}. The ids are: {pipeline_ids()}.")
    return spec


def find_investigation(investigation_id: str) -> StoredInvestigation:
    well_formed = re.fullmatch("[0-9a-f]{16}", investigation_id)
    stored = well_formed and application().records.read(lambda store: store.investigation(investigation_id))
    if not stored:
        abort(404, "No stored investigation has that id.")
    return stored
