"""A machine on which a real agent works in a project, with no network but loopback."""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.clients.model import Model
from tests.harness import wait_until
from tests.network.lan import Host, shell

REMOTE = "https://example.invalid/acme/shop.git"
# An administrator's settings for the agents are hidden, in the run's own mount namespace.
_WITHOUT_SYSTEM_SETTINGS = """
for folder in /etc/claude-code /etc/codex /etc/gemini-cli /etc/opencode /etc/qwen-code; do
    if [ -d $folder ]; then mount -t tmpfs none $folder; fi
done
"$@"
"""


def programs_folder():
    return Path(os.environ.get("MEMLANE_CLIENTS", ""), "node_modules/.bin").absolute()


def require(*agents):
    for agent in agents:
        if "MEMLANE_CLIENTS" not in os.environ or not (programs_folder() / agent.program).exists():
            pytest.skip(f"{agent.name} is not installed: see tests/clients/run")


@contextmanager
def loopback_only():
    """Yield the name of a new network namespace."""
    name = f"memlane-{os.getpid()}-{os.urandom(3).hex()}"
    try:
        shell("ip", "netns", "add", name)
    except OSError as error:
        pytest.skip(f"network namespaces cannot be made here: {error}")
    try:
        shell("ip", "-n", name, "link", "set", "lo", "up")
        yield name
    finally:
        shell("ip", "netns", "delete", name)


class Machine(Host):
    """`with Machine(...)` runs its node and its model."""

    def __init__(self, folder, name, namespace):
        super().__init__(folder, name, namespace)
        self.env |= {"MEMLANE_LISTEN": "127.0.0.1:0", "MEMLANE_MDNS": "0", "SHELL": "/bin/bash"}
        self.env["PATH"] = f"{programs_folder()}{os.pathsep}{self.env['PATH']}"
        self.env["TMPDIR"] = str(self.user_home / "tmp")
        self.project, self._record = self.user_home / "shop", self.user_home / "hooks.jsonl"
        self.write("tmp/empty", "")
        self.write(self._record, "")
        shell("git", "init", "-q", "-b", "main", str(self.project))
        shell("git", "-C", str(self.project), "remote", "add", "origin", REMOTE)

    def __enter__(self):
        self.model = self.inside(Model)
        threading.Thread(target=self.model.serve_forever, daemon=True).start()
        script = Path(__file__).with_name("recording_node.py")
        command = [*self.prefix, sys.executable, "-P", script, self._record]
        self._node = subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL)
        wait_until(lambda: self.pid or self._node.poll() is not None, 90)
        return self

    def __exit__(self, *_):
        self.kill()
        self._node.wait()
        self.model.shutdown()
        self.model.server_close()
        for cache in (".cache", "tmp"):  # Some agents unpack hundreds of megabytes here.
            shutil.rmtree(self.user_home / cache, ignore_errors=True)

    def write(self, name, content):
        path = self.user_home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def execute(self, *command):
        """Run a program in the project. Whatever it leaves running ends with it."""
        contained = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
        done = subprocess.run(
            [*self.prefix, *contained, "sh", "-c", _WITHOUT_SYSTEM_SETTINGS, "sh", *command],
            env=self.env | {"PWD": str(self.project)},
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=150,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def converse(self, agent, prompt, *steps):
        """Play the model's steps, and return the text of each request that the model was sent."""
        self.model.steps, self.model.turns = [*steps, *agent.ending], []
        self.screen = self.execute(*agent.command, prompt)
        assert not self.model.steps and "No tool fits" not in self.screen, self.screen
        return self.model.turns

    def hooks(self, moment):
        """Return each request that the node had for this moment, with its `text` and `receipt`."""
        exchanges = map(json.loads, self._record.read_text().splitlines())
        return [exchange for exchange in exchanges if exchange["moment"] == moment]
