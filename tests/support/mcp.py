"""Putting the stand-in MCP server in front of the fake Fivetran."""

import json
import os
import sys
from pathlib import Path


class StandIn:
    def __init__(self, project, version="0.3"):
        self.project, self.folder = project, project.folder
        script = Path(__file__).with_name("mcp_stand_in.py")
        command = [sys.executable, "-I", str(script), f"{project.fivetran.url}/v1", version, str(self.folder)]
        project.settings["connectors"]["fivetran"]["mcp"] = {"command": command}

    def warm(self):
        self.project.restart()
        self.project.app.sources.warm_up()
        return self

    def misbehave(self, fault):
        (self.folder / "fault").write_text(fault)

    @property
    def starts(self):
        return [json.loads(line) for line in (self.folder / "starts").read_text().splitlines()]

    @property
    def running(self):
        return [start["pid"] for start in self.starts if _exists(start["pid"])]


def _exists(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
