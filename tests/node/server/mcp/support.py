"""Speaking MCP to real nodes, byte by byte."""

import json
import re
import subprocess
import threading
from itertools import count

ACCEPT = {"Accept": "application/json, text/event-stream"}


def request(method, identifier=1, **params):
    return {"jsonrpc": "2.0", "id": identifier, "method": method, "params": params}


def greeting(name="test-agent", version="2025-06-18"):
    client = {"name": name, "version": "1"}
    return request("initialize", protocolVersion=version, capabilities={}, clientInfo=client)


def post(device, message, headers=None):
    """The status, and the JSON if there is any."""
    body = message if isinstance(message, bytes) else json.dumps(message).encode()
    response = device.client.post("/mcp", body, ACCEPT | (headers or {}))
    return response.status, json.loads(device.client.read(response) or "null")


def attempt(device, tool, **arguments):
    return post(device, request("tools/call", name=tool, arguments=arguments))[1]


def use(device, tool, **arguments):
    return text_of(attempt(device, tool, **arguments))


def text_of(response):
    assert "result" in response and not response["result"]["isError"], response
    [content] = response["result"]["content"]
    return content["text"]


def ids_in(text):
    return re.findall(r"^\[([0-9a-f]{12})\]", text, re.MULTILINE)


def load_sdk(device):
    """The first request to /mcp waits until the node has imported the SDK."""
    assert post(device, request("no/such"))[1]["error"]["code"] == -32601


class Agent:
    """A client of `memlane mcp`. Leaving the `with` block closes its stdin and waits."""

    def __init__(self, device, name="test-agent", cwd=None, **variables):
        self.process = subprocess.Popen(
            device.command("mcp"),
            env=device.env | variables,
            cwd=cwd or device.user_home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._numbers = count(2)
        self._watchdog = threading.Timer(90, self.process.kill)  # a lost answer fails, not hangs
        self._watchdog.daemon = True
        self._watchdog.start()
        self.send(greeting(name))

    def __enter__(self):
        assert "result" in self.receive()
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return self

    def __exit__(self, *failure):
        try:
            self.process.communicate(timeout=30)
        finally:
            self._watchdog.cancel()
            self.process.kill()

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, tool, **arguments):
        self.send(request("tools/call", next(self._numbers), name=tool, arguments=arguments))

    def use(self, tool, **arguments):
        self.ask(tool, **arguments)
        return text_of(self.receive())
