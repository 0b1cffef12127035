import os
import subprocess
import sys
from pathlib import Path

from node.common.home import program

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(script, *arguments):
    path = f"{Path(program()).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, EXAMPLES / script, *arguments]
    return subprocess.run(
        command, env={"PATH": path}, check=True, capture_output=True, encoding="utf-8"
    ).stdout


def test_the_two_node_demo():
    printed = run("two_nodes.py")
    assert "Lock stock first" in printed
    assert "«Staging» Postgres listens on 5433" in printed


def test_the_api_script(laptop):
    assert "must finish before 04:00 UTC" in run("use_the_api.py", laptop.home)
