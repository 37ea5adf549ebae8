import contextlib
import socket
import sys

import pytest

from tests.blackbox.builds import History
from tests.blackbox.harness import BLACKBOX, Server

# The tools import their parts as top-level modules, so that the folder works under any name.
sys.path.append(str(BLACKBOX))


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "repository")


@pytest.fixture
def serve():
    with contextlib.ExitStack() as servers:
        yield lambda behaviour, tls=None: servers.enter_context(Server(behaviour, tls))


@pytest.fixture
def refusing_url():
    # Bound but not listening: connections are refused, and nothing else can take the port.
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
