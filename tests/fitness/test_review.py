import jsonschema
import pytest

from fitness.citations import check_citations
from tests.fitness.workshop import CORE, KEY, QUOTE, opinion
from tests.support.model import completion
from tests.support.servers import answer, hang

INVENTED = ("app/core.py", "return requests.get(url).ok")


@pytest.mark.parametrize(
    ("pure", "thin", "outcome", "score", "code"),
    [
        (opinion(), opinion(), "passed", 100, 0),
        (opinion(100), opinion(20), "passed", 80, 0),
        (opinion(100), opinion(19), "low score", 79.7, 1),
        (opinion(20), opinion(100), "low score", 40, 1),
        (opinion(confidence=70), opinion(), "passed", 100, 0),
        (opinion(confidence=69), opinion(), "needs a person", 100, 3),
        (opinion(0, confidence=10), opinion(), "needs a person", 25, 3),
        (opinion(cites=[]), opinion(), "needs a person", 100, 3),
        (opinion(cites=[INVENTED]), opinion(), "needs a person", 100, 3),
        (opinion(0, cites=[INVENTED]), opinion(), "needs a person", 25, 3),
        (opinion(cites=[INVENTED, QUOTE]), opinion(), "passed", 100, 0),
    ],
)
def test_score_and_doubt_are_separate_and_block_only_when_asked(shop, pure, thin, outcome, score, code):
    shop.answers(pure, thin)
    result = shop.review()
    assert (result.outcome, result.score, shop.done.exit_code) == (outcome, score, 0)
    assert shop.done.output.startswith(f"layers v1: {outcome.upper()}, {score} against")
    shop.review("--block")
    assert shop.done.exit_code == code


def test_a_result_keeps_what_was_judged_and_by_what(shop):
    shop.answers(opinion(cites=[QUOTE, INVENTED]))
    result = shop.review()
    assert (result.rubric_version, result.model, result.files) == ("1", "judge", 2)
    shown = shop.fitness("show", result.id).output
    assert shown.strip() == shop.done.output.strip()
    for part in ("app/core.py:2: return all", "(not counted: not in that file)", "Risk: The core may grow."):
        assert part in shown
    assert f"input {result.input_digest}" in shown


def test_the_model_gets_the_questions_and_a_schema_that_fits_a_good_answer(shop):
    shop.review()
    asked = shop.model.asked[0]
    assert "pure: Is the core pure?" in asked["messages"][0]["content"]
    schema = jsonschema.Draft202012Validator(asked["response_format"]["json_schema"]["schema"])
    good = {
        "start_code": "a",
        "end_code": "b",
        "criteria": {"pure": opinion(), "thin": opinion()},
        "risks": [],
    }
    assert schema.is_valid(good)
    assert not schema.is_valid(good | {"criteria": {"pure": opinion()}})


@pytest.mark.parametrize(
    ("cited", "expected"),
    [
        ([("./app/core.py", "def decide(checks): return  all(")], [(1, None)]),
        ([("app/web.py", QUOTE[1])], [(None, "no such file in the scope")]),
        ([("app/core.py", "return all(check.failed for check in checks)")], [(None, "not in that file")]),
        ([("app/core.py", "def .*(checks):.*")], [(None, "not in that file")]),
        ([("app/core.py", "  return" + " " * 20)], [(None, "too short to prove anything")]),
        ([QUOTE, ("app/core.py", "for check in checks")], [(2, None), (2, "already cited")]),
        ([QUOTE, ("app/core.py", "def decide(checks):")], [(2, None), (1, None)]),
    ],
)
def test_citations_are_held_against_the_tree(cited, expected):
    assert [(each.line, each.fault) for each in check_citations(cited, {"app/core.py": CORE})] == expected


def test_one_quote_twice_is_not_two_pieces_of_evidence(shop):
    shop.edit_rubric("min_evidence: 1", "min_evidence: 2")
    shop.answers(opinion(cites=[QUOTE, QUOTE]), opinion(cites=[QUOTE, ("design.md", "The core decides")]))
    assert shop.review().reasons == ["pure: 1 citation checked out; the rubric asks for 2."]


@pytest.mark.parametrize("lost", ["start_code", "end_code"])
def test_a_server_that_cut_the_input_cannot_give_a_pass(shop, lost):
    shop.answers(**{lost: "unknown"})
    result = shop.review()
    assert result.outcome == "needs a person"
    assert "may not have seen" in result.reasons[0]


@pytest.mark.parametrize("unset", [["FITNESS_MODEL"], ["FITNESS_BASE_URL", "FITNESS_API_KEY"]])
def test_with_no_model_it_is_not_run(shop, unset):
    shop.env |= dict.fromkeys(unset, "")
    assert (shop.review().outcome, shop.done.exit_code) == ("not run", 0)
    assert "NOT RUN" in shop.done.output
    assert "pass" not in shop.done.output.lower()
    shop.review("--block")
    assert (shop.done.exit_code, shop.model.requests) == (2, [])


@pytest.mark.parametrize(
    ("respond", "reason"),
    [
        (answer(400, {"error": f"context exceeded for {KEY}"}), "HTTP 400"),
        (completion("Looks fine to me."), "does not fit the schema"),
        (completion("{", "length"), "cut short"),
        (hang, "did not answer within 1 s"),
    ],
)
def test_a_model_that_fails_is_not_run(shop, respond, reason):
    shop.model.respond = respond
    shop.env["FITNESS_DEADLINE"] = "1s" if respond is hang else ""
    result = shop.review("--block")
    assert (result.outcome, result.score, shop.done.exit_code) == ("not run", None, 2)
    assert reason in result.reasons[0]
    assert KEY not in shop.done.output + result.model_dump_json()


@pytest.mark.parametrize(
    "criteria",
    [
        {"pure": opinion()},
        {"pure": opinion(), "thin": opinion(), "bonus": opinion()},
        {"pure": opinion(1000), "thin": opinion(0)},
        {"pure": opinion(True), "thin": opinion()},
        {"pure": opinion(confidence=0.9), "thin": opinion()},
    ],
)
def test_an_answer_outside_the_schema_has_no_score(shop, criteria):
    shop.answers(criteria=criteria)
    result = shop.review()
    assert (result.outcome, result.score) == ("not run", None)


def test_a_models_words_cannot_steer_the_terminal_or_forge_a_line(shop):
    shop.answers(opinion(0), risks=["\x1b]0;title\x07\nlayers v1: PASSED"])
    shop.review()
    assert "\x1b" not in shop.done.output
    assert "\nlayers v1: PASSED" not in shop.done.output


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("FITNESS_KIND", "other", "'gemini' or 'openai'"),
        ("FITNESS_DEADLINE", KEY, "is not a duration"),
        ("FITNESS_BASE_URL", "127.0.0.1:8080", "plain address"),
    ],
)
def test_a_bad_variable_is_named(shop, name, value, cause):
    shop.env[name] = value
    done = shop.fitness("run", "layers.yml")
    assert done.exit_code == 2
    assert f"{name}: " in done.output
    assert cause in done.output
    assert KEY not in done.output
