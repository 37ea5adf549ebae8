import os
import subprocess
import sys
from pathlib import Path

import requests

from tests.support.programs import serving

ROOT = Path(__file__).parents[1]


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, ROOT]
    subprocess.run(install, check=True, timeout=300, env=os.environ | {"PIP_DISABLE_PIP_VERSION_CHECK": "1"})
    env, python = {"PYTHONPATH": str(site)}, (sys.executable, "-P")
    where = [*python, "-c", "import rescue_app; print(rescue_app.__file__)"]
    assert subprocess.check_output(where, env=os.environ | env, text=True).startswith(str(site))

    with serving("demo", env=env, command=(*python, site / "bin/rescue"), cwd=tmp_path) as demo:
        result = demo.investigate()
        assert result["saved"]
        for path in ("/", f"/investigations/{result['id']}", "/static/app.js"):
            assert requests.get(demo.url + path, timeout=30).status_code == 200
