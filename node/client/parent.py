"""Noticing that the program which started this one has ended."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress


def watch_parent() -> Callable[[], bool]:
    """Return a function that says whether the parent is still there."""
    if sys.platform == "win32":
        import psutil

        # Windows gives an orphan no new parent. And the agent is further up, beyond memlane.exe,
        # an environment's python.exe and perhaps a shell, which all have this process's arguments.
        arguments, ancestors = sys.argv[1:], [psutil.Process()]
        with suppress(psutil.Error, OSError):
            while ancestors[-1].cmdline()[-len(arguments) :] == arguments:
                parent = psutil.Process(ancestors[-1].ppid())
                if parent.create_time() > ancestors[-1].create_time():
                    break  # The parent has gone, and its process id is another's.
                ancestors.append(parent)
        return lambda: all(each.is_running() for each in ancestors)

    first = os.getppid()

    def is_there() -> bool:
        with suppress(OSError):  # A node that this process started must not be left as a zombie.
            os.waitpid(-1, os.WNOHANG)
        return os.getppid() == first

    return is_there
