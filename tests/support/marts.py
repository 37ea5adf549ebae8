"""Typed models over a table of orders, for playing a fault, its repair and the rebuilds."""

from datetime import timedelta

from tests.support.databases import literal
from tests.support.orders import SPOILERS, Orders
from tests.support.project import Result

MINUTES = timedelta(minutes=3)
# Each model's time: a column of build times, or the newest load time that it took from its input.
STAMPS = {"built_at": "{now}", "_fivetran_synced": "max(_fivetran_synced)"}


class Marts:
    """orders feeds the view stage, which feeds revenue. That feeds summary, in another pipeline."""

    def __init__(self, project, stamp="built_at"):
        self.project, self.stamp, self.orders = project, stamp, Orders(project)
        self.run = self.orders.database.run
        dated = {"loaded_at": stamp, "timezone": "UTC"}
        project.pipeline["tables"] += [
            {"name": "stage", "after": "orders", "content": False},
            {"name": "revenue", "after": "stage"} | dated,
        ]
        summary = {"name": "summary", "after": "revenue"} | dated
        project.settings["pipelines"]["marts"] = {"warehouse": "analytics", "tables": [summary]}
        project.settings["dashboards"] = {"Sales": {"reads": ["summary"]}}
        self.run("CREATE VIEW stage AS SELECT * FROM orders")

    def start(self):
        self.build()
        assert self.trouble() == []
        return self

    def tick(self):
        self.project.frozen += MINUTES

    @property
    def now(self):
        return literal(self.project.frozen.replace(tzinfo=None))

    def build(self, *names):
        selects = {
            "revenue": "SELECT CAST(sum(total) AS REAL) AS total, CAST(count(customer_id) AS INT) AS known, {} FROM stage",
            "summary": "SELECT CAST(sum(total) + sum(known) AS REAL) AS score, {} FROM revenue",
        }
        for name in names or selects:
            self.tick()
            time = STAMPS[self.stamp].format(now=self.now)
            select = selects[name].format(f"{time} AS {self.stamp}")
            self.run(f"DROP TABLE IF EXISTS {name}", f"CREATE TABLE {name} AS {select}")

    def load(self, spoil):
        self.good = self.orders.next_rows()
        self.orders.insert(spoil(self.good))

    def repair(self):
        self.tick()
        self.run(f"DELETE FROM orders WHERE {self.orders.in_last_load}")
        self.orders.insert(self.good)

    def repair_by_key(self):
        self.tick()
        self.run("DELETE FROM orders WHERE rowid NOT IN (SELECT min(rowid) FROM orders GROUP BY id)")

    def look(self, target="dashboard:Sales"):
        self.tick()
        reply = self.project.client.post("/api/investigate", json={"target": target})
        assert not reply.json["trace"]["attributes"]["false_green.detected"]
        return Result(reply.json)

    def trouble(self, target="dashboard:Sales"):
        found = self.look(target)
        causes = [(each["id"], each["node"]) for each in found["causes"] if not each["advisory"]]
        assert (found.verdict == "Healthy") == (not causes)
        return causes

    def spoil(self, cause="duplicates"):
        self.load(SPOILERS[cause])
        self.build()
        assert self.trouble() == [(cause, "table:orders")]

    def gaps(self):
        return [each["node"] for each in self.look()["coverage"]["gaps"] if each["what"] == "rebuild"]
