"""A small repository, a rubric about it, and a model that answers as a test tells it to."""

import json
import re
import subprocess
from pathlib import Path

from click.testing import CliRunner

from fitness.cli import main
from fitness.ledger import Ledger
from tests.support.model import completion

KEY = "planted-model-key"
CORE = "def decide(checks):\n    return all(check.passed for check in checks)\n"
QUOTE = ("app/core.py", "return all(check.passed for check in checks)")
RUBRIC = """\
name: layers
version: 1
purpose: Does each part keep to its job?
scope:
  - app/**/*.py
  - design.md
threshold: 80
min_evidence: 1
criteria:
  - id: pure
    weight: 0.3
    question: Is the core pure?
  - id: thin
    weight: 0.1
    question: Are the routes thin?
"""


def opinion(score=100, confidence=90, cites=(QUOTE,)):
    evidence = [{"path": path, "quote": quote} for path, quote in cites]
    return {
        "evidence": evidence,
        "reason": "It only reads its input.",
        "score": score,
        "confidence": confidence,
    }


class Workshop:
    def __init__(self, root, model):
        self.root, self.model, self.ledger = root, model, Ledger(root / ".fitness")
        self.env = {"FITNESS_MODEL": "judge", "FITNESS_BASE_URL": model.url, "FITNESS_API_KEY": KEY}
        self.git("init")
        self.write("layers.yml", RUBRIC)
        self.write("app/core.py", CORE)
        self.write("design.md", "The core decides, and does no I/O.\n")
        self.write(".gitignore", ".fitness/\nlocal_*\n")
        self.commit("Start")
        self.answers()

    def git(self, *arguments):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True)

    def commit(self, subject):
        self.git("add", ".")
        self.git("commit", "-m", subject)

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text, encoding="utf-8")

    def edit_rubric(self, old, new):
        text = Path("layers.yml").read_text()
        assert old in text
        self.write("layers.yml", text.replace(old, new))

    def answers(self, pure=None, thin=None, **changes):
        def respond(http):
            data = json.loads(http.seen.body)["messages"][1]["content"]
            codes = dict(re.findall(r"^(start_code|end_code): (\w+)$", data, re.MULTILINE))
            criteria = {"pure": pure or opinion(), "thin": thin or opinion()}
            completion(codes | {"criteria": criteria, "risks": ["The core may grow."]} | changes)(http)

        self.model.respond = respond

    def fitness(self, *arguments):
        return CliRunner().invoke(main, arguments, env=self.env, catch_exceptions=False)

    def review(self, *options):
        """The stored result. `done` keeps the exit code and output."""
        self.done = self.fitness("run", "layers.yml", *options)
        return self.ledger.results()[-1]

    def rule(self, result, verdict):
        return self.fitness("rule", result.id, verdict, "--who", "Ada", "--why", "Read the routes.")

    @property
    def sent(self):
        return self.model.asked[-1]["messages"][1]["content"]
