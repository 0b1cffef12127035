import os
import re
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


def test_the_readme_shows_what_its_example_prints():
    def words(text):
        """A shard's id differs in each lane."""
        return " ".join(re.sub(r"\b[0-9a-f]{8,}\b", "ID", text).split())

    readme = (EXAMPLES.parent / "README.md").read_text(encoding="utf-8")
    shown, printed = re.findall(r"```text\n(.*?)```", readme, re.DOTALL), run("past_session.py")
    assert shown and all(words(block) in words(printed) for block in shown)


def test_the_two_node_demo():
    printed = run("two_nodes.py")
    assert "Lock stock first" in printed
    assert "«Staging» Postgres listens on 5433" in printed


def test_the_api_script(laptop):
    assert "must finish before 04:00 UTC" in run("use_the_api.py", laptop.home)


def test_the_theft_story():
    printed = run("lost_laptop.py")
    recovered, shut_out = printed.split("# The laptop is stolen")[1].split("# The thief")
    assert "Recovered personal, with 2 shards" in recovered
    assert "Revoked laptop in personal" in recovered
    assert "The NAS «snapshots» at 03:00" in recovered
    assert "new-laptop removed this device" in shut_out
    assert "Rotated every credential" not in shut_out
    assert "Staging Postgres listens on 5433" in shut_out
