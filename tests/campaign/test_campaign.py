"""A slice of the campaign, and proof that it can fail. Nothing here judges time."""

import re
import shutil

import pytest

from tests.campaign import oracle, scenes
from tests.campaign.cases import FRESH, Case
from tests.campaign.replies import WELL
from tests.campaign.report import report
from tests.campaign.run import Plan, run
from tests.campaign.world import DEADLINE, ROOT, World


def test_every_fault_is_met_and_every_answer_is_right():
    plan = Plan(investigations=200, round_size=20, timed=False, repeated=tuple(scenes.REPEATED))
    with World() as world:
        found = run(world, plan)
    assert not found.breaches, report(found, plan)
    assert any(seen.healthy for seen in found.answers)


@pytest.mark.parametrize(
    ("patch", "rule"), [("liveness-guard-removed", oracle.FALSE_GREEN), ("never-healthy", oracle.FALSE_ALARM)]
)
def test_a_known_bad_build_is_caught(tmp_path, patch, rule):
    for folder in ("rescue_app", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    text = (ROOT / "blackbox" / "known_bad" / f"{patch}.patch").read_text()
    path, before, after = re.search(r"\+\+\+ b/(.+)\n@@.*\n-(.+)\n\+(.+)", text).groups()
    source = (tmp_path / path).read_text()
    assert source.count(before) == 1
    (tmp_path / path).write_text(source.replace(before, after))

    plan = Plan(investigations=3000, round_size=40, timed=False, once=(), repeated=(scenes.calm,))
    with World(build=tmp_path) as world:
        found = run(world, plan, stop=lambda found: rule in found.breaches)
    assert set(found.breaches) == {rule}, report(found, plan)


@pytest.mark.parametrize(
    ("changes", "timed", "rules"),
    [
        ({}, True, []),
        ({"status": 500, "healthy": False}, False, [oracle.ERROR]),
        ({"page_status": 500}, False, [oracle.ERROR]),
        ({"status": None, "healthy": False}, False, [oracle.ERROR]),
        ({"status": None, "healthy": False, "effects": {oracle.Effect.NO_WORKER}}, True, []),
        ({"effects": {oracle.Effect.BLINDS}}, False, [oracle.FALSE_GREEN]),
        ({"ended": DEADLINE + 1.1, "healthy": False}, True, [oracle.FALSE_ALARM, oracle.LATE]),
        ({"ended": DEADLINE + 1.1, "healthy": False}, False, []),
    ],
)
def test_the_oracle_judges_one_answer(changes, timed, rules):
    case = Case([WELL], None, people=1, opens_page=False, table=FRESH, served=[WELL])
    seen = oracle.Seen(case, **{"began": 0, "ended": 0.1, "status": 200, "healthy": True} | changes)
    assert list(oracle.breaches(seen, timed=timed)) == rules


def test_a_leak_is_growth_and_warming_up_is_not():
    samples = [{"threads": min(10 * n, 60), "descriptors": 30 + n, "MiB": 150 + n % 3} for n in range(40)]
    assert [each.split()[0] for each in oracle.growth(samples)] == ["descriptors"]
