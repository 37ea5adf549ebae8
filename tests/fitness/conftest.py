import os

import pytest

from tests.fitness.workshop import Workshop
from tests.support.model import FakeModel


@pytest.fixture
def shop(tmp_path, monkeypatch):
    # A developer's own model, and their git settings or hook variables, must never be used.
    for name in list(os.environ):
        if name.startswith(("FITNESS_", "GIT_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.chdir(tmp_path)
    with FakeModel() as model:
        yield Workshop(tmp_path, model)
