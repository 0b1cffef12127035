"""Stand-ins for systemctl and launchctl are all that is on PATH: no real manager is reached."""

import os
import plistlib
import shutil
import subprocess
from pathlib import Path

import pytest

from node.client.service import units
from node.common.home import program

pytestmark = pytest.mark.posix("tests/windows has the service on Windows")

AWKWARD = 'a "b" 100%h $HOME \\ <&> é'
STAND_IN = f"""#!/bin/sh
echo "$@" >> "$HOME/calls"
[ -e "$HOME/broken" ] && echo "no bus" >&2 && exit 1
[ "$1" = bootstrap ] && [ -s "$HOME/unloading" ] && : > "$HOME/unloading" && exit 5
case "$*" in *" start "* | bootstrap*) '{program()}' serve > /dev/null 2>&1 & ;; esac
"""


@pytest.fixture
def server(device, tmp_path):
    for name in ("systemctl", "launchctl"):
        (tmp_path / name).write_text(STAND_IN)
        (tmp_path / name).chmod(0o755)
    return device("server", PATH=str(tmp_path), MEMLANE_PASSPHRASE="never written")


def calls(server):
    return (server.user_home / "calls").read_text().splitlines()


def test_systemd_takes_over_from_a_background_node_and_lets_go(server):
    server.capture("kept")
    background, options = server.pid, ("--manager", "systemd")
    planned = server.json("service", "install", "--dry-run", *options)
    unit = Path(planned["file"])
    assert not unit.exists() and not (server.user_home / "calls").exists()

    (server.user_home / "broken").touch()
    assert "no bus" in server.run("service", "install", *options, check=False).stderr
    assert not unit.exists() and server.pid == background
    (server.user_home / "broken").unlink()

    server.run("service", "install", *options)
    assert [f"systemctl {call}" for call in calls(server)[-4:]] == planned["commands"]
    assert server.pid not in (background, None) and server.json("status")["shards"] == 1
    assert unit.read_text() == planned["content"] and "never written" not in unit.read_text()

    assert server.json("service", "remove", *options)["done"] and not unit.exists()
    assert "--user disable memlane.service" in calls(server)


def test_launchd_is_given_a_job_that_keeps_every_character(server):
    server.env["CODEX_HOME"] = AWKWARD
    (server.user_home / "unloading").write_text("The first bootstrap is refused.")
    file = Path(server.json("service", "install", "--manager", "launchd")["file"])
    job = plistlib.loads(file.read_bytes())
    assert job["ProgramArguments"] == [program(), "serve"]
    assert job["EnvironmentVariables"]["CODEX_HOME"] == AWKWARD
    assert calls(server)[-2:] == [f"bootstrap gui/{os.getuid()} {file}"] * 2 and server.pid


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_reads_back_awkward_paths_unchanged(tmp_path, monkeypatch):
    home, executable = tmp_path / AWKWARD, tmp_path / "100%h $HOME" / "memlane"
    home.mkdir()
    executable.parent.mkdir()
    executable.touch(0o755)
    monkeypatch.setattr(units, "program", lambda: str(executable))
    service = units.describe_service(home, {"CODEX_HOME": "a\nUser=x"}, "systemd", system=True)
    assert service.file == Path("/etc/systemd/system/memlane.service")
    unit = tmp_path / service.file.name
    unit.write_text(service.content)

    def verify(level):
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "SYSTEMD_LOG_LEVEL": level}
        done = subprocess.run(["systemd-analyze", "verify", unit], env=env, capture_output=True)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    status, _, complaints = verify("warning")
    assert status == 0 and "memlane" not in complaints
    understood = verify("debug")[1]
    assert f"Environment: MEMLANE_HOME={home}\n" in understood
    assert "Environment: CODEX_HOME=a\nUser=x\n" in understood
    assert f"User: {home.owner()}\n" in understood
