import pytest

from tests.contents.test_catching import HOUR, deciding
from tests.support.orders import DAY, SPOILERS, Orders
from tests.support.programs import rescue
from tests.support.project import Result
from tests.support.recovery import step
from tests.support.watching import incidents

SIGNED = {"who": "on-call", "why": "The shop changed on purpose."}


def accept(project, result, node="table:orders"):
    return project.client.post(
        f"/api/investigations/{result['id']}/acceptances", json=SIGNED | {"node": node}
    )


def undo(project, place=0):
    made = project.client.get("/api/acceptances").json["acceptances"][place]
    return project.client.post(f"/api/acceptances/{made['id']}/undo", json=SIGNED)


@pytest.mark.parametrize("every", [DAY, 6 * HOUR], ids=["daily", "six-hourly"])
@pytest.mark.parametrize("cause", SPOILERS)
def test_an_accepted_change_is_usual_from_then_on_until_it_is_undone(project, cause, every):
    orders = Orders(project, loads=14 if every == DAY else 40, every=every)
    project.investigate()
    assert Result(accept(project, orders.load(SPOILERS[cause])).json).verdict == "Healthy"
    assert [orders.load(SPOILERS[cause]).verdict for _ in range(5)] == ["Healthy"] * 5
    # Only a unit cannot be both the old and the new.
    assert deciding(orders.load()) == ([cause] if cause == "value_shift" else [])
    assert deciding(undo(project).json) == [cause]
    assert project.status()["status"] == "Needs review"
    entries = project.client.get("/api/audit").json["entries"]
    assert [(each["who"], each["what"].split()[0]) for each in entries] == [
        ("on-call", "Undid"),
        ("on-call", "Accepted"),
    ]
    assert entries[1]["detail"] == SIGNED["why"]


def test_it_covers_only_what_was_seen(project):
    orders = Orders(project)
    seen = orders.load(SPOILERS["null_spike"])
    both = orders.load(SPOILERS["duplicates"])
    assert "Something else has been found" in accept(project, seen).text
    assert accept(project, both).status_code == 200
    assert "already been fixed or accepted" in accept(project, both).text
    assert accept(project, both, "table:other").status_code == 409
    result = orders.load(SPOILERS["value_shift"])
    assert deciding(result) == ["value_shift"]
    accept(project, result)
    assert "Undo that one first" in undo(project, 1).text
    assert [undo(project, place).status_code for place in (0, 0, 1)] == [200, 409, 200]


def test_a_lost_column_and_a_declared_rule_can_be_accepted(project):
    project.table["content"] = {"key": "id"}
    orders = Orders(project)
    project.investigate()
    orders.database.run("ALTER TABLE orders DROP email")
    del orders.columns["email"]
    result = orders.load(SPOILERS["duplicates"])
    assert set(deciding(result)) == {"duplicates", "schema_changed"}
    assert Result(accept(project, result).json).verdict == "Healthy"
    assert deciding(orders.load(SPOILERS["duplicates"])) == ["duplicates"]
    assert set(deciding(undo(project).json)) == {"duplicates", "schema_changed"}


def test_one_acceptance_covers_what_the_change_did_downstream(project):
    orders = Orders(project)
    project.pipeline["tables"].append({"name": "mart", "after": "orders"})
    orders.insert(SPOILERS["value_shift"](orders.next_rows()))
    orders.database.run("CREATE TABLE mart AS SELECT * FROM orders")
    assert Result(accept(project, project.investigate()).json).verdict == "Healthy"


@pytest.mark.parametrize("place", [0, 1], ids=["one entry", "the other"])
def test_undo_takes_back_all_that_one_acceptance_covered(project, place):
    orders = Orders(project)
    project.pipeline["tables"].append({"name": "mart", "after": "orders"})
    orders.insert(SPOILERS["null_spike"](orders.next_rows()))
    orders.database.run("CREATE TABLE mart AS SELECT * FROM orders")
    accept(project, project.investigate())
    orders.wait(HOUR)
    assert undo(project, place).status_code == 200
    made = project.client.get("/api/acceptances").json["acceptances"]
    assert [each["undoneBy"] for each in made] == ["on-call"] * 2
    orders.database.run("UPDATE orders SET customer_id = id % 900 WHERE customer_id IS NULL")
    orders.wait(2 * HOUR)
    result = project.investigate()
    assert result.check("content.nulls", "mart")["status"] == "FAIL"
    assert result["causes"][0]["node"] == "table:mart"


def test_in_a_terminal(project):
    project.without_connector()
    orders = Orders(project)
    project.table["max_age"] = "none"

    def run(*arguments):
        return rescue(*arguments, "--config", project.write())

    assert (
        "orders  The contents of orders are in line with 13 earlier days." in run("baselines", "learn").stdout
    )
    orders.insert(SPOILERS["segment_missing"](orders.next_rows()))
    orders.insert(orders.next_rows())
    assert "1 of them has a finding" in run("baselines", "learn", "table:orders").stdout
    assert "store = Old Mill is missing" in run("investigate").stdout
    accepted = run("baselines", "accept-change", "orders", "--why", "It has closed.").stdout
    assert "table:orders is now Healthy" in accepted
    assert "It has closed." in run("baselines", "list", "orders").stdout
    assert "is now Needs review" in run("baselines", "undo", accepted.split()[-1]).stdout


def test_a_finding_opens_an_incident_that_a_verified_fix_resolves(project):
    orders = Orders(project)
    orders.load(SPOILERS["null_spike"])
    result = project.investigate()
    assert [each["state"] for each in incidents(project)] == ["open"]
    orders.database.run("UPDATE orders SET customer_id = id % 900 WHERE customer_id IS NULL")
    orders.wait(HOUR * 0.52)
    fix = project.client.post(f"/api/investigations/{result['id']}/fixes", json=SIGNED)
    assert step(project, fix)["state"] == "recovered"
    for _ in range(3):
        project.investigate()
    assert [each["state"] for each in incidents(project)] == ["resolved"]
