import pytest

from fitness.summary import summarise
from tests.fitness.workshop import CORE, opinion

PASS, ALARM, UNSURE = opinion(), opinion(0), opinion(confidence=10)


def reviewed(shop, change, *opinions):
    """One new input, answered once for each opinion. Returns the first result."""
    shop.write("app/core.py", f"{CORE}# {change}\n")
    results = []
    for each in opinions:
        shop.answers(each)
        results.append(shop.review())
    return results[0]


def summaries(shop):
    return summarise(shop.ledger.results(), shop.ledger.rulings())


def test_the_latest_ruling_settles_its_input_and_no_other(shop):
    result = reviewed(shop, "a", UNSURE)
    assert f"For a person:  {result.id}" in shop.fitness("summary").output
    for verdict, code in (("breaks", 1), ("meets", 0)):
        shop.rule(result, verdict)
        assert shop.review("--block").outcome == "needs a person"
        assert shop.done.exit_code == code
        assert f"it {verdict} the rubric. Read the routes." in shop.done.output
    assert len(shop.ledger.rulings()) == 2
    assert "For a person" not in shop.fitness("summary").output

    shop.write("app/core.py", CORE)
    shop.review("--block")
    assert shop.done.exit_code == 3


def test_a_ruling_does_not_carry_over_to_a_new_version(shop):
    shop.rule(reviewed(shop, "a", ALARM), "meets")
    shop.edit_rubric("version: 1", "version: 2")
    shop.review("--block")
    assert shop.done.exit_code == 1
    assert [(each.series.version, each.false_alarms) for each in summaries(shop)] == [
        ("1", (1, 1)),
        ("2", (0, 0)),
    ]


def test_agreement_false_alarms_and_stability(shop):
    shop.rule(reviewed(shop, "a", PASS, PASS, opinion(90)), "meets")
    shop.rule(reviewed(shop, "b", PASS), "breaks")
    shop.rule(reviewed(shop, "c", ALARM, PASS), "meets")
    shop.rule(reviewed(shop, "d", ALARM), "breaks")
    shop.rule(reviewed(shop, "e", ALARM), "breaks")
    shop.rule(reviewed(shop, "f", UNSURE), "meets")
    reviewed(shop, "never ruled, and answered only once", ALARM, opinion(score=-1))
    assert shop.fitness("summary").output.splitlines()[1:] == [
        "  Outcomes:      5 passed, 4 low score, 1 needs a person, 1 not run",
        "  Agreement:     3 of 5 ruled inputs",
        "  False alarms:  1 of 3 ruled low scores",
        "  Misses:        1 of 2 ruled passes",
        "  Stable:        1 of 2 repeated inputs; scores up to 75 apart",
    ]


def test_models_and_edits_under_one_version_are_never_pooled(shop):
    shop.review("--repeat", "2")
    shop.env["FITNESS_MODEL"] = "other"
    shop.review()
    assert "edited without a new version" not in shop.fitness("summary").output
    shop.edit_rubric("threshold: 80", "threshold: 50")
    shop.review()
    assert sorted((each.series.model, each.stable) for each in summaries(shop)) == [
        ("judge", (1, 1)),
        ("other", (0, 0)),
        ("other", (0, 0)),
    ]
    assert "edited without a new version" in shop.fitness("summary").output


def test_a_ruling_needs_a_result_that_ran_a_name_and_a_reason(shop):
    ran, not_run = shop.review(), shop.review("--context", "1")
    for result_id, why, cause in (
        (not_run.id, "Read it", "nothing to rule on"),
        ("missing", "Read it", "no result with the id 'missing'"),
        (ran.id, " ", "Say who you are and why"),
    ):
        done = shop.fitness("rule", result_id, "meets", "--who", "Ada", "--why", why)
        assert done.exit_code == 2
        assert cause in done.output
    assert shop.ledger.rulings() == []


@pytest.mark.parametrize("kind", ["results", "rulings"])
def test_a_damaged_record_is_named_and_not_skipped(shop, kind):
    shop.write(f".fitness/{kind}/broken.json", "{")
    done = shop.fitness("summary")
    assert done.exit_code == 2
    assert "broken.json: It is damaged" in done.output


def test_a_result_that_cannot_be_kept_is_still_shown(shop):
    done = shop.fitness("run", "layers.yml", "--results", "design.md/inside")
    assert done.exit_code == 2
    assert "layers v1: PASSED" in done.output
    assert "Cannot write it" in done.output
