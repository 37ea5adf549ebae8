import pytest

from tests.support.airbyte import FakeAirbyte


@pytest.fixture
def airbyte(project):
    """Turns `project` into a Healthy Airbyte pipeline."""
    with FakeAirbyte() as fake:
        yield fake.attach(project)
