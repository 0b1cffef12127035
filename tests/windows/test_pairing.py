"""A Windows node under Wine and a Linux node. `tests/windows/run` installs Wine, and runs this."""

import json
import os
from pathlib import Path

import pytest

from tests.harness import IS_WINDOWS, Device, wait_until
from tests.node.importing.support import claude, json_lines

pytestmark = pytest.mark.skipif(
    IS_WINDOWS or "MEMLANE_WINE" not in os.environ, reason="run tests/windows/run"
)

SAID = "The checkout deadlocks at 東京, says Дмитрий → retry 🔁"  # None of this is in cp1252.


class WindowsDevice(Device):
    """Only its command line is used, since its process id and its locks are Wine's."""

    def command(self, *arguments):
        """Wine hands Linux's standard error down to every process, the node included. That would
        keep the test's pipe open, so errors go to a file."""
        wine, errors = Path(os.environ["MEMLANE_WINE"]), self.user_home / "errors"
        shell = ["bash", "-c", 'exec "$@" 2> >(exec cat >> "$0" 2>&1)', errors]
        return [*shell, wine / "wine", wine / "venv/Scripts/memlane.exe", *map(str, arguments)]


@pytest.fixture
def windows(tmp_path):
    home, claude_code = (f"Z:{tmp_path}/windows/{name}" for name in ("memlane", ".claude"))
    made = WindowsDevice(tmp_path, "windows", MEMLANE_HOME=home, CLAUDE_CONFIG_DIR=claude_code)
    yield made
    print((made.user_home / "errors").read_text())
    made.run("down")


def test_a_windows_node_scans_pairs_syncs_and_forgets(windows, device):
    transcript = windows.user_home / ".claude/projects/C--work-shop/s1.jsonl"
    transcript.parent.mkdir(parents=True)
    transcript.write_text(json_lines([claude("user", SAID, "u1", cwd=r"C:\work\shop")]))
    assert windows.json("up", timeout=100)["shards"] == 1

    linux = device("linux")
    note = linux.capture("Ο έλεγχος runs nightly")
    invited = linux.call("invite")
    windows.run("join", invited["code"], "--at", invited["addresses"][0], "--yes")
    windows.run("sync")
    [hit] = linux.call("recall", query="checkout deadlocks")["hits"][:1]
    assert (hit["body"], hit["project"]) == (SAID, "shop")
    assert "Ο έλεγχος runs" in windows.run("recall", "nightly").stdout
    assert SAID in windows.run("show", hit["id"]).stdout

    windows.run("capture", "-", input="पाइप से आया\n")
    wait_until(lambda: "पाइप से आया" in linux.bodies("पाइप"))

    windows.run("forget", note, "--yes")
    linux.call("forget", ids=[hit["id"]], yes=True)
    windows.run("sync")
    for each in (linux, windows):
        left = [json.loads(line)["body"] for line in each.run("export").stdout.splitlines()]
        assert left == ["पाइप से आया"]
