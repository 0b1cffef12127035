"""Commands find, replace and stop a node, whatever has happened to its home or its code."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import node
from node.client.process import is_taken, node_lock
from node.common.home import program
from node.common.logs import LOG_BYTES
from tests.harness import IS_WINDOWS, wait_until

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")

# This node behaves as 0.1.0 did: node.json names no build, and is written once.
OLD_NODE = """
import json, os, pathlib
from node.server import node, residence

def publish(self, info):
    del info["build"]
    pathlib.Path("node.json").write_text(json.dumps(info))

residence.Residence.publish, residence.Residence.check = publish, lambda self: None
node.serve(pathlib.Path(os.environ["MEMLANE_HOME"]))
"""


def info(device):
    return json.loads((device.home / "node.json").read_bytes())


@pytest.fixture
def run_node():
    """Runs a node as this process's child, as a service manager would."""
    started = []

    def run(device, *command, **options):
        options |= {"env": device.env, "cwd": device.user_home}
        started.append(subprocess.Popen(command or device.command("serve"), **options))
        # On Windows the node is a child of the program that was started.
        wait_until(lambda: device.pid if IS_WINDOWS else device.pid == started[-1].pid)
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def old_node(run_node):
    return lambda device: run_node(device, sys.executable, "-c", OLD_NODE, "serve")


@pytest.fixture
def install(tmp_path):
    """Another install of memlane, which PYTHONPATH selects. Its files are the newer ones."""
    for package in ("protocol", "lanes", "node"):
        shutil.copytree(Path(node.__file__).parents[1] / package, tmp_path / "install" / package)
    (tmp_path / "install/node/entry.py").touch()
    return tmp_path / "install"


def test_a_node_puts_node_json_right(device):
    laptop = device()
    laptop.capture("The spare key is with the florist.")
    file, good = laptop.home / "node.json", info(laptop)
    for wrong in ("", json.dumps(good | {"token": "stale"}), None):
        file.unlink() if wrong is None else file.write_text(wrong)
        assert "florist" in laptop.run("recall", "florist").stdout
        assert info(laptop) == good
    file.unlink()
    assert laptop.json("down") == {"stopped": True}
    assert not is_taken(node_lock(laptop.home)) and not file.exists()


@needs_linux
@pytest.mark.parametrize("command", ["status", "down"])
def test_an_old_node_is_found_without_node_json(device, old_node, command):
    laptop = device()
    old = old_node(laptop)
    (laptop.home / "node.json").unlink()
    laptop.run(command)
    assert old.wait(30) == 0


@pytest.mark.posix("needs signals")
def test_down_stops_a_suspended_node(device, run_node):
    laptop = device()
    suspended = run_node(laptop)
    suspended.send_signal(signal.SIGSTOP)
    assert laptop.json("down") == {"stopped": True}
    assert suspended.wait(30) == 0


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
@pytest.mark.posix("a folder in use cannot be moved")
def test_a_node_ends_with_its_home_and_leaves_the_next_one_alone(device, run_node, fate):
    laptop, moved = device(), device("moved")
    first = run_node(laptop)
    laptop.run("capture", "First attempt.")
    laptop.home.rename(moved.home)
    if fate == "replaced":
        shutil.copytree(moved.home, laptop.home)
    shutil.rmtree(moved.home)
    laptop.run("capture", "Second attempt.")
    assert first.wait(30) == 0
    assert laptop.pid != first.pid and "Second attempt." in laptop.bodies("attempt")


def test_a_copy_of_a_home_does_not_use_the_originals_node(device):
    laptop, copy = device(), device("copy")
    laptop.call("status")
    copy.home.mkdir()
    for name in ("node.json", "node.lock"):
        shutil.copy(laptop.home / name, copy.home)
    copy.run("capture", "Meant for the copy.")
    assert (laptop.call("status")["shards"], copy.call("status")["shards"]) == (0, 1)


def test_an_upgrade_in_place_restarts_the_node_in_its_own_process(device, run_node, install):
    laptop = device(PYTHONPATH=str(install))
    supervised = run_node(laptop)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(laptop.command("mcp"), env=laptop.env, **pipes) as shim:

        def ping():
            shim.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
            assert "result" in json.loads(shim.stdout.readline())

        ping()
        before = info(laptop)
        laptop.run("status")
        assert info(laptop) == before
        (install / "lanes/storage.py").touch()
        laptop.run("status")
        after = info(laptop)
        assert after["token"] != before["token"] and (IS_WINDOWS or after["pid"] == supervised.pid)
        ping()
        assert info(laptop) == after


def test_of_two_installs_the_newer_one_keeps_the_node(device, install):
    laptop = device()
    laptop.run("status")
    laptop.env["PYTHONPATH"] = str(install)
    laptop.run("status")
    newer = info(laptop)
    assert newer["build"]["root"] == str(install)
    del laptop.env["PYTHONPATH"]
    laptop.run("status")
    assert info(laptop) == newer


def test_the_hook_leaves_an_old_node_to_be_replaced_after_it(device, old_node):
    laptop = device()
    old = old_node(laptop)
    laptop.run("hook", "session-start", input="{}")
    assert old.wait(30) == 0
    wait_until(lambda: laptop.pid, 60)
    assert "build" in info(laptop)


@pytest.mark.parametrize("manager", ["systemd", "launchd"])
@pytest.mark.posix("needs systemd or launchd")
def test_an_old_service_comes_back_under_its_manager(device, old_node, tmp_path, manager):
    start = f"'{program()}' serve > /dev/null 2>&1 & echo $! > \"$HOME/started\""
    for name in ("systemctl", "launchctl"):
        script = f'#!/bin/sh\ncase "$*" in *" start "* | bootstrap*) {start} ;; esac\n'
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    server = device(PATH=str(tmp_path))
    plan = server.json("service", "install", "--dry-run", "--manager", manager)
    file = Path(plan["file"])
    file.parent.mkdir(parents=True)
    old = old_node(server)

    file.write_text(plan["content"].replace(program(), "/another/install/memlane"))
    assert "run `memlane service install`" in server.run("status").stderr
    assert server.pid == old.pid

    file.write_text(plan["content"])
    assert server.run("status").stderr == ""
    assert server.pid == int((server.user_home / "started").read_text())


def test_a_sandbox_is_named_and_the_node_outside_is_left_alone(device):
    if not shutil.which("unshare") or subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("network namespaces cannot be made here")
    laptop = device()
    laptop.prefix = no_loopback = ["unshare", "--net"]
    assert "loopback (127.0.0.1) cannot be used" in laptop.run("status", check=False).stderr
    assert not laptop.home.exists()
    laptop.prefix = []
    laptop.run("status")
    outside = info(laptop)
    own_loopback = [*no_loopback, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    for laptop.prefix in (no_loopback, own_loopback):
        assert "sandbox" in laptop.run("status", check=False, timeout=30).stderr
    assert info(laptop) == outside


@pytest.mark.posix("tests/windows has its way of rotating")
def test_node_log_is_rotated_at_the_start_and_while_the_node_runs(device, run_node):
    laptop = device()
    laptop.home.mkdir()
    log, older = laptop.home / "node.log", laptop.home / "node.log.1"
    log.write_bytes(b"a" * (LOG_BYTES + 1))
    with log.open("ab") as output:
        running = run_node(laptop, stderr=output)
    assert older.read_bytes().startswith(b"a")
    wait_until(lambda: b"serving" in log.read_bytes())
    with log.open("ab") as output:
        output.write(b"b" * LOG_BYTES)
    wait_until(lambda: older.read_bytes().endswith(b"b"))
    laptop.run("down")
    assert running.wait(30) == 0
    assert log.read_text().endswith("stopped\n") and os.stat(log).st_mode & 0o777 == 0o600
