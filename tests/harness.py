"""Real nodes in scratch homes, on loopback with mDNS off."""

import json
import os
import signal
import stat
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

from node.client.connection import Client, NodeUnavailable
from node.client.process import node_lock, stop_node
from node.common.command_lines import join_words
from node.common.home import program

# What a child may inherit: nothing that leads to the real home or to an agent's history.
INHERITED = ("PATH", "LANG", "LC_ALL", "SSL_CERT_FILE")
INHERITED += ("SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERNAME")  # Windows needs these.

IS_WINDOWS = os.name == "nt"


def wait_until(condition, seconds=30.0, interval=0.02):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(interval)
    return result


def files_holding(folder, text):
    files = [path for path in folder.rglob("*") if path.is_file()]
    if IS_WINDOWS:  # It refuses to read what is locked, and these files hold no text.
        files = [path for path in files if not path.name.endswith((".lock", "-shm"))]
    return [path.name for path in files if text.encode() in path.read_bytes()]


def python_command(script):
    """Return a command for `exec` that runs on every system."""
    return join_words([sys.executable, "-I", "-S", "-X", "utf8", "-c", script])


def has_mode(path, mode):
    """Windows has no modes. tests/windows checks what guards a home there."""
    return IS_WINDOWS or stat.S_IMODE(path.stat().st_mode) == mode


class Rebuilds:
    """Collects the warnings that an index was thrown away without a user's request.

    A node repairs any error in its index by rebuilding it, and then answers correctly. The warning
    is therefore the only sign that the code which maintains the index is broken.
    """

    WARNING = "rebuilding the index"

    def __init__(self):
        self.devices = WeakSet()
        self._seen, self._new = set(), []

    def note(self, warning):
        self._new.append(warning)

    def read_log_of(self, device):
        """A line starts with its time, so it counts once even if a test has copied the home."""
        with suppress(FileNotFoundError, NotADirectoryError):
            for line in (device.home / "node.log").read_text("utf-8", "replace").splitlines():
                if self.WARNING in line and line not in self._seen:
                    self._seen.add(line)
                    self.note(f"{device.name}: {line}")

    def take(self):
        """Return the warnings since the last call."""
        for device in self.devices:
            self.read_log_of(device)
        new, self._new = self._new, []
        return new


rebuilds = Rebuilds()


class Device:
    """One machine. `prefix` runs its commands somewhere else, such as in a network namespace."""

    def __init__(self, folder, name, prefix=(), **variables):
        self.name, self.prefix = name, list(prefix)
        self.user_home = Path(folder) / name
        self.user_home.mkdir(parents=True, exist_ok=True)
        self.home = self.user_home / "memlane"
        self.env = {key: os.environ[key] for key in INHERITED if key in os.environ} | {
            "HOME": str(self.user_home),
            "USERPROFILE": str(self.user_home),
            "TZ": "UTC",
            "MEMLANE_HOME": str(self.home),
            "MEMLANE_DEVICE": name,
            "MEMLANE_LISTEN": "127.0.0.1:0",
            "MEMLANE_MDNS": "0",
            **variables,
        }
        self._client = None
        rebuilds.devices.add(self)

    def command(self, *arguments):
        return [*self.prefix, program(), *map(str, arguments)]

    def run(self, *arguments, check=True, input="", cwd=None, timeout=300):
        """The command line."""
        done = subprocess.run(
            self.command(*arguments),
            env=self.env,
            cwd=cwd or self.user_home,
            input=input,
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    @property
    def client(self):
        if self._client is None:
            try:
                self._client = Client(self.home)
            except NodeUnavailable:
                self.run("up", "--no-scan")
                self._client = Client(self.home)
        return self._client

    def call(self, operation, /, **options):
        """The HTTP API. Failures raise MemlaneError."""
        try:
            return self.client.call(operation, **options)
        except NodeUnavailable:
            self._client = None
            raise

    def capture(self, body, **options):
        return self.call("capture", body=body, **options)["id"]

    def bodies(self, query, **options):
        return [hit["body"] for hit in self.call("recall", query=query, **options)["hits"]]

    def import_rows(self, rows, **options):
        return self.call("import", lines="".join(json.dumps(row) + "\n" for row in rows), **options)

    def lane(self, name="personal"):
        return next(lane for lane in self.call("status")["lanes"] if lane["name"] == name)

    def invite(self, other, **options):
        """Pair, and return the other device's answer."""
        invited = self.call("invite", **options)
        return other.call("join", code=invited["code"], at=invited["addresses"][0], yes=True)

    def files_holding(self, text):
        return files_holding(self.home, text)

    @property
    def pid(self):
        with suppress(OSError, ValueError):
            return json.loads((self.home / "node.json").read_bytes())["pid"]
        return None

    def stop(self, is_orderly=True):
        self._end_process(is_orderly)
        rebuilds.read_log_of(self)  # The test may delete or replace the home next.

    def _end_process(self, is_orderly):
        if self._client:
            self._client.close()
        self._client, pid, lock = None, self.pid, node_lock(self.home)
        if pid is None:
            return
        with suppress(TimeoutError), lock.acquire(blocking=False):
            return  # node.json is stale, and its process id may be another's by now
        if IS_WINDOWS:
            self._end_on_windows(pid, is_orderly)
        else:
            os.kill(pid, signal.SIGTERM if is_orderly else signal.SIGKILL)
        with lock.acquire(timeout=60, poll_interval=0.01):
            pass

    def _end_on_windows(self, pid, is_orderly):
        """No signal asks a process to stop, and memlane.exe holds the home until it ends too."""
        import psutil

        processes = [psutil.Process(pid)]
        with suppress(psutil.Error):
            while (parent := psutil.Process(processes[-1].ppid())).cmdline()[-1] == "serve":
                processes.append(parent)
        if is_orderly:
            stop_node(self.home)
        else:
            os.kill(pid, 9)
        psutil.wait_procs(processes, 60)

    def kill(self):
        self.stop(is_orderly=False)
