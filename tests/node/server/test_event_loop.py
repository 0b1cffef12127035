"""A slow disk must never stall the event loop, on which every request and link depends."""

import subprocess
import sys

from tests.harness import wait_until

# A real node, which notes each of its own lines that opens or looks at a file on the event loop.
WATCHED_NODE = """
import asyncio, os, sys, traceback
from pathlib import Path
import lanes, node.server.node

EXEMPT = ("importlib._bootstrap", "subprocess.py")
root = os.path.dirname(lanes.__path__[0])
ours = tuple(os.path.join(root, package, "") for package in ("lanes", "node"))

def note(event, arguments):
    if event in ("open", "os.stat", "os.mkdir", "os.rename", "os.remove", "os.scandir"):
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return
        stack = [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe())]
        # Importing is not file work of ours, and a subprocess opens only pipes and /dev/null.
        if not any(part in code.co_filename for code in stack for part in EXEMPT):
            for code in [code for code in stack if code.co_filename.startswith(ours)][:1]:
                os.write(1, f"{event} in {code.co_qualname}\\n".encode())

def audited(function):
    return lambda *args, **options: note("os.stat", args) or function(*args, **options)

os.stat, os.lstat = audited(os.stat), audited(os.lstat)
sys.addaudithook(note)
node.server.node.serve(Path(os.environ["MEMLANE_HOME"]))
"""


def test_nothing_on_the_event_loop_touches_the_disk(device, tmp_path):
    laptop, other = device(MEMLANE_EXEC="1", MEMLANE_TENANT_LISTEN="127.0.0.1:0"), device("other")
    folder, file = str(tmp_path), {"path": str(tmp_path / "backup"), "passphrase": "words"}
    (laptop.user_home / ".claude/projects/shop").mkdir(parents=True)
    (tmp_path / "notes.md").write_text("A note")
    command = [sys.executable, "-c", WATCHED_NODE]
    with subprocess.Popen(command, env=laptop.env, stdout=subprocess.PIPE, text=True) as node:
        try:
            wait_until(lambda: laptop.pid)
            note = laptop.capture("The heron runs nightly", cwd=folder)
            laptop.invite(other)
            for operation, options in [
                ("recall", {"query": "heron", "cwd": folder, "project": folder}),
                ("session_start", {"cwd": folder}),
                ("scan", {}),
                ("import", {"path": str(tmp_path / "notes.md")}),
                ("exec", {"command": "true", "cwd": folder}),
                ("backup", file),
                ("restore", file),
                ("tenant/add", {"name": "guest"}),
                ("backup", file | {"tenant": "guest", "path": str(tmp_path / "guest")}),
                ("tenant/remove", {"name": "guest", "erase": True}),
                ("web/signout", {}),
                ("forget", {"ids": [note], "yes": True}),
                ("doctor", {}),
                ("status", {}),
                ("sync", {}),
            ]:
                laptop.call(operation, **options)
        finally:
            laptop.stop()
        assert sorted(set(node.stdout.read().splitlines())) == []
