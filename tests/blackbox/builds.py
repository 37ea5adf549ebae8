"""Small git repositories whose commits install in a moment, with no package index."""

import subprocess
import sys
from pathlib import Path

from tests.blackbox.harness import tool_environment

RESCUE = Path(sys.executable).with_name("rescue")

# A build is its `rescue` command. The good one is the product that these tests run beside.
GOOD = f'#!/bin/sh\nexec "{RESCUE}" "$@"\n'
TOO_OLD = "#!/bin/sh\necho \"Error: No such command 'serve'.\" >&2\nexit 2\n"
NEVER_LISTENS = "#!/bin/sh\nexec sleep 600\n"
ALWAYS_HEALTHY = f"""#!{sys.executable}
import json, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        timeline = [dict(evidence=dict(mode="cached_fivetran_evidence"))]
        answer = dict(timeline=timeline, agentRun=dict(decision=dict(pipelineStatus="Healthy")))
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

HTTPServer(("127.0.0.1", int(sys.argv[-1])), Handler).serve_forever()
"""

_PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
_BACKEND = r"""
import zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    name = "stub-1-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.write("rescue", "stub-1.data/scripts/rescue")
        wheel.writestr("stub-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: stub\nVersion: 1\n")
        wheel.writestr("stub-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("stub-1.dist-info/RECORD", "")
    return name
"""


def write_command(folder, script):
    command = folder / "rescue"
    command.write_text(script)
    command.chmod(0o755)
    return command


def git(folder, *args, check=True):
    # A hook's GIT_DIR would aim these commands at the real repository, and a user's settings may sign.
    env = {name: value for name, value in tool_environment().items() if not name.startswith("GIT_")}
    env |= {"GIT_CONFIG_GLOBAL": "/dev/null", "LC_ALL": "C"}
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *map(str, args)]
    return subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, check=check, timeout=600
    )


class History:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        git(folder, "init", "--quiet")

    def write(self, script):
        (self.folder / "pyproject.toml").write_text(_PYPROJECT)
        (self.folder / "backend.py").write_text(_BACKEND)
        write_command(self.folder, script)

    def commit(self, script=None):
        if script:
            self.write(script)
        git(self.folder, "add", "--all")
        git(self.folder, "commit", "--quiet", "--allow-empty", "--message", "A step")
        return git(self.folder, "rev-parse", "HEAD").stdout.strip()
