"""Reading a stored investigation back, whichever release stored it."""

import json
from contextlib import suppress

from pydantic import ValidationError

from rescue_app.core.situation import Situation
from rescue_app.services.investigate.answer import Answer
from rescue_app.services.investigate.inputs import Inputs
from rescue_app.services.investigate.released import upgraded
from rescue_app.store import StoredInvestigation, released


def stored_answer(stored: StoredInvestigation) -> Answer:
    with suppress(ValidationError):
        return Answer.model_validate_json(stored.answer)
    return Answer.model_validate(_upgraded(stored)[1])


def stored_situation(stored: StoredInvestigation) -> Situation:
    return stored_inputs(stored).situation


def stored_inputs(stored: StoredInvestigation) -> Inputs:
    with suppress(ValidationError):
        return Inputs.model_validate_json(stored.inputs)
    return Inputs.model_validate(_upgraded(stored)[0])


def _upgraded(stored: StoredInvestigation) -> tuple[released.Json, released.Json]:
    return upgraded(json.loads(stored.inputs), json.loads(stored.answer))
