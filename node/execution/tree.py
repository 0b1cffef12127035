"""Starting a command so that it, and everything that it starts, can be killed."""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from subprocess import DEVNULL, PIPE, STDOUT, Popen
from typing import Any, NamedTuple

_POSIX_PATH = os.pathsep.join(["/opt/homebrew/bin", "/usr/local/bin", os.defpath])
# Without these, programs on Windows cannot use the network, temporary files or scripts.
_WINDOWS_VARIABLES = ("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "TEMP", "TMP")

_STREAMS: dict[str, Any] = {"stdin": DEVNULL, "stdout": PIPE, "stderr": STDOUT}


class Tree(NamedTuple):
    leader: Popen[bytes]
    kill: Callable[[], None]


def find_program(name: str, folder: str) -> str:
    """This touches the disk. Windows would look for `.\\build` in the node's own folder."""
    place, program = os.path.split(name)
    return shutil.which(program, path=os.path.join(folder, place) if place else None) or name


def start(words: Sequence[str], folder: str) -> Tree:
    if sys.platform == "win32":
        return _start_in_job(words, folder)
    environment = {"PATH": _POSIX_PATH, "LANG": "C.UTF-8"}
    leader = Popen(words, cwd=folder, env=environment, start_new_session=True, **_STREAMS)

    def kill() -> None:
        with suppress(OSError):
            os.killpg(leader.pid, signal.SIGKILL)

    return Tree(leader, kill)


def batch_line(words: Sequence[str]) -> str:
    """Only cmd.exe can run a batch file, such as npm.cmd. It must take each word as plain text."""
    if any(re.search('["%\r\n]', word) for word in words):
        raise OSError(0, 'a batch file cannot be given ", % or a line break as plain text')
    return f'cmd.exe /d /v:off /s /c "{" ".join(map(_quoted, words))}"'


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w.:/\\@+-]+", word):
        return word
    # The program that the batch file runs would take a final backslash as escaping the quote.
    return '"' + re.sub(r"(\\+)$", r"\1\1", word) + '"'


if sys.platform == "win32":
    _CREATE_SUSPENDED = 4

    def _start_in_job(words: Sequence[str], folder: str) -> Tree:
        import psutil
        import win32api
        import win32con
        import win32job

        system = win32api.GetSystemDirectory()
        environment = {name: os.environ[name] for name in _WINDOWS_VARIABLES if name in os.environ}
        # Scripts and libraries are kept beside the program that needs them.
        places = (os.path.dirname(words[0]), system, os.path.dirname(system))
        environment["PATH"] = os.pathsep.join(filter(None, places))
        is_batch = words[0].rstrip(". ").lower().endswith((".bat", ".cmd"))
        job, kind = win32job.CreateJobObject(None, ""), win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(job, kind)
        limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        win32job.SetInformationJobObject(job, kind, limits)
        # It starts suspended, so that it has no child before it is in the job.
        leader = Popen(
            batch_line(words) if is_batch else words,
            executable=os.path.join(system, "cmd.exe") if is_batch else None,
            cwd=folder,
            env=environment,
            creationflags=subprocess.CREATE_NO_WINDOW | _CREATE_SUSPENDED,
            **_STREAMS,
        )
        try:
            rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
            win32job.AssignProcessToJobObject(job, win32api.OpenProcess(rights, False, leader.pid))
            psutil.Process(leader.pid).resume()
        except (win32api.error, psutil.Error) as error:
            leader.kill()
            raise OSError(0, f"Windows would not let it be supervised ({error})") from None
        return Tree(leader, job.Close)
