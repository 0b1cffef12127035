"""Keeps the node running on Windows, whose own services need an administrator.

Windows runs this at log-on with pythonw.exe, which has no window. Its one argument is the file that
`service install` wrote. The file is read before each start, and the watchdog ends once it is gone.
"""

import json
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from node.client.detaching import spawn_detached

RESTART_SECONDS = 5


def watch(file: Path) -> None:
    """Start the node again whenever it fails, until it stops in good order."""
    home = Path(json.loads(file.read_bytes())["variables"]["MEMLANE_HOME"])
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # After a second `service install`, the earlier watchdog may be on its way out or may carry on.
    with suppress(Timeout, FileNotFoundError), FileLock(home / "service.lock", RESTART_SECONDS):
        while (job := json.loads(file.read_bytes()))["variables"]["MEMLANE_HOME"] == str(home):
            with (home / "node.log").open("ab") as log:
                node = spawn_detached([job["program"], "serve"], home, log, job["variables"])
            if node.wait() in (0, signal.SIGTERM):  # `down` ends a node that hangs with the second.
                return
            time.sleep(RESTART_SECONDS)


if __name__ == "__main__":
    watch(Path(sys.argv[1]))
