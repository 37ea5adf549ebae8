import json
import operator

import pytest

from rescue_app.core.graph_limits import MAX_NODES
from rescue_app.services.replay.diff import changed_by_replay
from rescue_app.services.replay.export import LIMITS, Unreadable, replay
from tests.support.databases import ago
from tests.support.history import live_through
from tests.support.memory import rescue_within
from tests.support.programs import rescue

STATE = "state:fivetran/calm_otter"


def export(project, result):
    path = project.folder / "export.json"
    path.write_bytes(project.client.get(f"/api/investigations/{result['id']}/export").data)
    return path


def edit(path, change):
    values = json.loads(path.read_text())
    change(values)
    path.write_text(json.dumps(values))
    return path


def test_an_export_replays_offline_months_later_and_holds_no_secret(project, postgres):
    project.use(postgres).table["checks"] = [{"id": "c", "sql": "select 0.10", "op": "<", "threshold": "0.5"}]
    path = export(project, project.investigate_at(live_through(project), rows=3))
    for private in ("planted", "127.0.0.1", "tester"):
        assert private not in path.read_text()
    project.fivetran.requests.clear()
    done = rescue("replay", path, cwd="/")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "Same result: Needs review, 15 checks.")
    assert project.fivetran.requests == []

    edit(path, lambda values: values["baselines"]["orders"].update(stored=[]))
    assert "volume of orders" in rescue("replay", path).stdout


def test_edited_evidence_gives_a_difference_check_by_check(project):
    path = export(project, project.investigate())
    edit(
        path,
        lambda values: values["evidence"][STATE]["facts"]["reported"].update(setup_state="broken\x1b[2J"),
    )
    done = rescue("replay", path)
    assert done.returncode == 1
    assert "Verdict\n    was  Healthy\n    now  Needs review" in done.stdout
    assert "setup_state of calm_otter\n    was  PASS" in done.stdout
    assert "freshness of" not in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize(("max_age", "code"), [("5m", 1), ("1h", 0)])
def test_new_rules_judge_old_evidence_without_credentials(project, max_age, code):
    path = export(project, project.investigate())
    project.table["max_age"] = max_age
    project.settings["connectors"]["fivetran"]["api_secret"] = "${NOT_SET_HERE}"
    project.settings["warehouses"]["analytics"]["url"] = "${NOR_THIS}"
    done = rescue("replay", path, "--config", project.write())
    assert (done.returncode, done.stderr) == (code, "")
    assert "Old evidence judged by new rules" in done.stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_saved_by_another_program_is_the_same(project, encoding):
    path = export(project, project.investigate())
    path.write_text(path.read_text(), encoding, newline="\r\n")
    result = replay(path)
    assert changed_by_replay(result.export.result, result.answer) == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda values: values.pop("format"), "not an export"),
        (lambda values: values.update(formatVersion=3), "formatVersion 1 to 2"),
        (lambda values: values.update(formatVersion="2"), "must be a number"),
        (lambda values: values.pop("evaluatedAt"), "evaluatedAt: Field required"),
        (lambda values: values["evidence"][STATE].update(mdoe="cached"), "calm_otter.mdoe"),
        (lambda values: values["evidence"][STATE]["facts"].update(paused="maybe"), "paused"),
        (
            lambda values: values["scope"]["pipelines"][0]["comparison"].update(timezone="Mars/Base"),
            "cannot be judged",
        ),
    ],
)
def test_a_broken_export_is_refused_with_its_cause(project, change, cause):
    with pytest.raises(Unreadable, match=cause):
        replay(edit(export(project, project.investigate()), change))


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "not valid JSON"), ("{", "not valid JSON"), ("[" * 100_000, "100 levels deep")],
    ids=["empty", "cut", "deep"],
)
def test_an_unreadable_file_exits_2(tmp_path, content, cause):
    (tmp_path / "export.json").write_text(content)
    done = rescue("replay", tmp_path / "export.json")
    assert done.returncode == 2
    assert cause in done.stderr


def reworded(values):
    values["specVersion"] = values["result"]["specVersion"] = "0" * 16
    for check in values["result"]["checks"]:
        check.update(reason="Other words.", title="Another title")
    for cause in values["result"]["causes"]:
        cause.update(summary="Other words.", action="Other advice.")
        del cause["blindSpot"]


def without_check(check_id, *, recount=True):
    """With `recount`, as a release that lacked this check would have written it."""

    def change(values):
        result = values["result"]
        gone = next(check for check in result["checks"] if check["id"] == check_id)
        result["checks"].remove(gone)
        result["causes"] = [c for c in result["causes"] if c["checks"] != [f"{check_id}:{gone['subject']}"]]
        result["summary"]["total"] -= recount
        result["summary"][{"PASS": "passed", "FAIL": "failed"}[gone["status"]]] -= recount

    return change


def decision(**fields):
    return lambda values: values["result"]["agentRun"]["decision"].update(fields)


@pytest.mark.parametrize(
    ("change", "parts"),
    [
        (reworded, []),
        (without_check("enabled"), []),
        (without_check("hint"), []),
        (without_check("enabled", recount=False), ["count of checks"]),
        (decision(pipelineStatus="Healthy"), ["verdict"]),
        (decision(reviewKind="cannot_tell"), ["review kind"]),
        (lambda values: values["scope"]["tables"][0].update(checks=[]), ["checks", "causes"]),
        (lambda values: values["result"]["causes"][0].update(id="paused"), ["causes"]),
        (lambda values: values["result"]["causes"][0].update(certainty="possible"), ["causes"]),
        (lambda values: values["result"]["causes"].reverse(), ["causes"]),
        (lambda values: values["result"]["causes"].pop(), ["causes"]),
    ],
)
def test_only_a_changed_decision_is_a_difference(project, change, parts):
    hint = {"id": "hint", "sql": "select 1", "op": "<", "threshold": "1", "mode": "ADVISORY"}
    project.table["checks"] = [hint]
    project.fivetran.set(failed_at=ago(minutes=1))
    result = replay(edit(export(project, project.investigate()), change))
    assert changed_by_replay(result.export.result, result.answer) == parts


def test_the_limits_have_room_for_the_largest_graph(project):
    def size_with(tables):
        project.pipeline["tables"] = [project.table | {"name": f"orders_{n}"} for n in range(tables)]
        for each in project.pipeline["tables"]:
            project.database.table(each["name"], ago(minutes=5))
        project.restart()
        text = json.dumps(json.loads(export(project, project.investigate()).read_text()), separators=",:")
        return len(text), text.count(","), text.count("{") + text.count("[")

    few, more = size_with(1), size_with(11)
    needed = [(large - small) / 10 * MAX_NODES for small, large in zip(few, more, strict=True)]
    assert all(map(operator.lt, needed, (LIMITS.mib * 2**20, LIMITS.values, LIMITS.containers))), needed


HEADER = '{"format": "pipeline-rescue-export", "formatVersion": 2, '
JUNK = {
    "60 MB of lists": (lambda: "[" + "[]," * 20_000_000 + "[]]", "16,000,000 values"),
    "nested lists": (lambda: "[" + "[[[[[[[[[]]]]]]]]]," * 2_000_000 + "[]]", "6,000,000 objects"),
    "wide text": (lambda: '["\N{ROCKET}", "' + "x" * 60_000_000 + '"]', "not an export"),
    "empty checks": (lambda: HEADER + '"result": {"checks": [' + "{}," * 590_000 + "{}]}}", "Field required"),
    "unknown keys": (
        lambda: HEADER + "".join(f'"{n}": 1,' for n in range(210_000)) + '"z": 1}',
        "200,000 keys",
    ),
}


@pytest.mark.parametrize(("junk", "cause"), JUNK.values(), ids=JUNK)
def test_junk_is_refused_in_little_memory(tmp_path, junk, cause):
    path = tmp_path / "export.json"
    path.write_text(junk(), "utf-8")
    done = rescue_within(800, "replay", path)
    path.unlink()
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr[-500:]
