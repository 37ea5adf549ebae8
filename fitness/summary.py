"""How far the model can be trusted with a rubric: against people's rulings, and against itself."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fitness.results import Outcome, Result, Ruling


class Series(NamedTuple):
    """Results that may be pooled. The digest keeps apart a rubric that was edited under one version."""

    rubric: str
    version: str
    rubric_digest: str
    model: str
    prompt_version: int


class Share(NamedTuple):
    part: int
    of: int


@dataclass(frozen=True)
class Summary:
    series: Series
    outcomes: Counter[Outcome]
    agreement: Share  # of ruled passes and low scores
    false_alarms: Share  # of ruled low scores, those where the code met the rubric
    misses: Share  # of ruled passes, those where it did not
    stable: Share  # of inputs answered more than once, those with one outcome
    widest_spread: float | None  # in score, on one input
    waiting: list[str]  # results that need a person


def summarise(results: Sequence[Result], rulings: Sequence[Ruling]) -> list[Summary]:
    """Both come oldest first."""
    grouped = defaultdict(list)
    for each in results:
        if each.model:
            key = Series(
                each.rubric, each.rubric_version, each.rubric_digest, each.model, each.prompt_version
            )
            grouped[key].append(each)
    return [_summary(series, grouped[series], rulings) for series in sorted(grouped)]


def _summary(series: Series, results: Sequence[Result], rulings: Sequence[Ruling]) -> Summary:
    meets: dict[str | None, bool] = {
        each.input_digest: each.meets for each in rulings if each.rubric_digest == series.rubric_digest
    }
    by_input = defaultdict(list)
    for each in results:
        if each.outcome is not Outcome.NOT_RUN:
            by_input[each.input_digest].append(each)

    # Only the first answer to an input is marked, or repeating an easy one would raise the agreement.
    marked = Counter((runs[0].outcome, meets[key]) for key, runs in by_input.items() if key in meets)
    true_passes, misses = marked[Outcome.PASSED, True], marked[Outcome.PASSED, False]
    true_alarms, false_alarms = marked[Outcome.LOW_SCORE, False], marked[Outcome.LOW_SCORE, True]

    repeated = [runs for runs in by_input.values() if len(runs) > 1]
    scores = [[each.score for each in runs if each.score is not None] for runs in repeated]
    unsure = {each.input_digest: each.id for each in results if each.outcome is Outcome.NEEDS_PERSON}
    return Summary(
        series=series,
        outcomes=Counter(each.outcome for each in results),
        agreement=Share(true_passes + true_alarms, true_passes + true_alarms + misses + false_alarms),
        false_alarms=Share(false_alarms, false_alarms + true_alarms),
        misses=Share(misses, misses + true_passes),
        stable=Share(sum(len({each.outcome for each in runs}) == 1 for runs in repeated), len(repeated)),
        widest_spread=max((round(max(each) - min(each), 1) for each in scores), default=None),
        waiting=[result_id for key, result_id in unsure.items() if key not in meets],
    )
