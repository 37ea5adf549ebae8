"""What a review leaves behind, and what a person says of it."""

from enum import StrEnum

from pydantic import AwareDatetime, BaseModel

from fitness.citations import Citation


class Outcome(StrEnum):
    PASSED = "passed"
    LOW_SCORE = "low score"
    NEEDS_PERSON = "needs a person"
    NOT_RUN = "not run"


class Finding(BaseModel):
    criterion: str
    score: int
    confidence: int
    reason: str
    citations: list[Citation]

    @property
    def evidence(self) -> int:
        return sum(citation.fault is None for citation in self.citations)


class Result(BaseModel):
    id: str
    at: AwareDatetime
    rubric: str
    rubric_version: str
    rubric_digest: str
    prompt_version: int
    threshold: int
    model: str | None
    commit: str | None
    outcome: Outcome = Outcome.NOT_RUN
    reasons: list[str] = []  # why it was not run, or needs a person
    input_digest: str | None = None
    files: int | None = None
    tokens: int | None = None
    score: float | None = None
    findings: list[Finding] = []
    risks: list[str] = []


class Ruling(BaseModel):
    """Whether the code met the rubric, whatever the model said."""

    result: str
    input_digest: str
    rubric_digest: str
    meets: bool
    who: str
    why: str
    at: AwareDatetime
