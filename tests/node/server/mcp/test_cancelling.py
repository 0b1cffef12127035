import json
import os
from contextlib import closing
from http.client import HTTPConnection

import pytest

from node.client import mcp_wire as wire
from node.client.shim import AT_ONCE
from tests.harness import IS_WINDOWS, python_command, wait_until
from tests.node.server.mcp.support import ACCEPT, Agent, greeting, post, request, text_of

# The first command's child writes its id, and waits until it is released.
CHILD = """import os, time
with open('child', 'w') as file: file.write(str(os.getpid()))
while not os.path.exists('release'): time.sleep(0.05)"""
BATCH = [
    python_command(f"import subprocess, sys; subprocess.run([sys.executable, '-c', {CHILD!r}])"),
    python_command("open('second', 'w')"),
]


@pytest.fixture(scope="module")
def node(devices):
    return devices(MEMLANE_EXEC="1")


def batch(folder, identifier=7, **params):
    arguments = {"commands": BATCH, "cwd": str(folder)}
    return request("tools/call", identifier, name="exec", arguments=arguments, **params)


def cancellation(identifier=7):
    return {"jsonrpc": "2.0", "method": wire.CANCELLED, "params": {"requestId": identifier}}


def child_in(folder):
    return int(wait_until(lambda: (folder / "child").exists() and (folder / "child").read_text()))


def is_running(pid):
    if IS_WINDOWS:
        import psutil

        return psutil.pid_exists(pid)
    with os.popen(f"ps -o stat= -p {pid}") as state:
        return state.read().strip()[:1] not in ("", "Z")


def session_of(node):
    response = node.client.post("/mcp", json.dumps(greeting()).encode(), ACCEPT)
    node.client.read(response)
    return {wire.SESSION: response.getheader(wire.SESSION)}


def begin(node, message, headers):
    """Send a request on a connection of its own, and return that without waiting for an answer."""
    connection = HTTPConnection(node.client.url.removeprefix("http://"), timeout=30)
    standard = {"Authorization": f"Bearer {node.client.token}", "Content-Type": "application/json"}
    connection.request("POST", "/mcp", json.dumps(message), standard | ACCEPT | headers)
    return closing(connection)


def test_through_the_shim_a_cancelled_batch_stops_and_is_not_answered(node, tmp_path):
    with Agent(node) as agent:
        agent.send(batch(tmp_path))
        child = child_in(tmp_path)
        assert is_running(child)
        agent.send(cancellation())
        wait_until(lambda: not is_running(child), 10)
        assert agent.use("recall", query="anything") == "Nothing found."
        assert agent.process.communicate(timeout=10)[0] == b""
    assert not (tmp_path / "second").exists()
    assert "ERROR" not in (node.home / "node.log").read_text()


def test_calls_cancelled_at_once_or_while_they_wait_their_turn_are_stopped(node, tmp_path):
    numbers = range(100, 102 + AT_ONCE)
    with Agent(node) as agent:
        for message in [*(batch(tmp_path, n) for n in numbers), *map(cancellation, numbers)]:
            agent.send(message)
        assert agent.process.communicate(timeout=12)[0] == b""
    (tmp_path / "release").touch()
    assert not (tmp_path / "second").exists()


def test_over_http_only_the_client_that_asked_can_cancel(node, tmp_path):
    ours, theirs = session_of(node), session_of(node)
    with begin(node, batch(tmp_path), ours) as connection:
        child_in(tmp_path)
        for headers, identifier in ((theirs, 7), ({}, 7), (ours, "7"), (ours, None)):
            assert post(node, cancellation(identifier), headers) == (202, None)
        (tmp_path / "release").touch()
        assert text_of(json.load(connection.getresponse())).count("[exit 0;") == 2

    (again := tmp_path / "again").mkdir()
    with begin(node, batch(again, 8), ours) as connection:
        child = child_in(again)
        post(node, cancellation(8), ours)
        response = connection.getresponse()
        assert (response.status, response.read()) == (202, b"")
    wait_until(lambda: not is_running(child), 10)
    assert not (again / "second").exists()


def test_without_sessions_hanging_up_cancels(node, tmp_path):
    version = "2026-07-28"
    meta = {wire.META_VERSION: version, "io.modelcontextprotocol/clientCapabilities": {}}
    headers = {wire.VERSION: version, wire.METHOD: "tools/call", wire.NAME: "exec"}
    with begin(node, batch(tmp_path, _meta=meta), headers):
        child = child_in(tmp_path)
    wait_until(lambda: not is_running(child), 10)
    assert not (tmp_path / "second").exists()
