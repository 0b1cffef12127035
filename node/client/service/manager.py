"""Installing, restarting and removing the service."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from lanes.system.files import write_private
from node.client.connection import Client, NodeUnavailable
from node.client.detaching import spawn_detached
from node.client.process import START_SECONDS, start_lock, stop_node
from node.client.service.units import MANAGERS, Command, Service, describe_service
from node.common.command_lines import join_words
from node.common.settings import load_settings
from protocol.errors import MemlaneError

ANSWER_SECONDS = 10
UNLOAD_SECONDS = 5


def install(service: Service, dry_run: bool) -> dict[str, Any]:
    # With a bad setting, the service would restart for ever.
    load_settings(service.home, os.environ)
    report = _report(service, service.content, [*service.register, service.stop, service.start])
    if dry_run:
        return report
    previous = service.file.read_bytes() if service.file.exists() else None
    service.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    service.file.parent.mkdir(parents=True, exist_ok=True)
    write_private(service.file, service.content.encode())
    try:
        _run(*service.register)
        running = _take_over(service)
    except MemlaneError:
        if previous is None:
            with suppress(MemlaneError):
                _run(*service.unregister)
            service.file.unlink()
        else:
            write_private(service.file, previous)
        raise
    late = ["the service has not answered yet: `memlane serve` shows why a node cannot start"]
    return report | {"done": True, "warnings": service.advice if running else late}


def remove(service: Service, dry_run: bool) -> dict[str, Any]:
    report = _report(service, "", [*service.unregister, service.stop, *service.after_removal])
    if dry_run or not service.file.exists():
        return report
    _run(*service.unregister)
    with suppress(MemlaneError):
        _run(service.stop)
    service.file.unlink()
    _run(*service.after_removal)
    return report | {"done": True}


def installed_for(home: Path) -> Service | None:
    for system, manager in product((False, True), MANAGERS):
        with suppress(MemlaneError, OSError, UnicodeError):
            service = describe_service(home, os.environ, manager, system)
            if service.home_mark in service.file.read_text("utf-8"):
                return service
    return None


def runs_this_install(service: Service) -> bool:
    return service.program_mark in service.file.read_text("utf-8")


def restart(service: Service, pid: int) -> None:
    """Have the manager start a new node in the place of the one with this process id."""
    if sys.platform != "win32" and service.needs_root and os.geteuid():
        # Only root may command this manager, but it restarts a node that has crashed.
        os.kill(pid, signal.SIGKILL)
    else:
        _stop_any_node(service)
        _start(service)


def _start(service: Service) -> None:
    if service.start_stays:
        spawn_detached(service.start, service.home)
        return
    # launchd unloads a job some time after `bootout` has returned, and refuses it until then.
    deadline = time.monotonic() + UNLOAD_SECONDS
    while service.start[0] == "launchctl" and time.monotonic() < deadline:
        with suppress(MemlaneError):
            _run(service.start)
            return
        time.sleep(0.2)
    _run(service.start)


def _stop_any_node(service: Service) -> None:
    with suppress(MemlaneError):
        _run(service.stop)
    stop_node(service.home)


def _take_over(service: Service) -> bool:
    """Hand the node over to the service.

    The lock keeps an agent's next call from starting a node of its own in the gap.
    """
    with start_lock(service.home).acquire(START_SECONDS):
        _stop_any_node(service)
        if sys.platform != "win32":
            # Under sudo, a lock file made just now is root's, and would shut the node's user out.
            for lock in service.home.glob("*.lock"):
                os.chown(lock, service.home.stat().st_uid, -1, follow_symlinks=False)
        _start(service)
        return _answers(service)


def _answers(service: Service) -> bool:
    deadline = time.monotonic() + ANSWER_SECONDS
    while time.monotonic() < deadline:
        with suppress(NodeUnavailable):
            Client(service.home).close()
            return True
        time.sleep(0.05)
    return False


def _report(service: Service, content: str, commands: list[Command]) -> dict[str, Any]:
    shown = [*map(join_words, commands)]
    return {"file": str(service.file), "content": content, "commands": shown, "done": False}


def _run(*commands: Command) -> None:
    for command in commands:
        try:
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        except FileNotFoundError:
            raise MemlaneError(
                f"this system has no {command[0]}: have its own supervisor run `memlane serve`"
            ) from None
        except subprocess.CalledProcessError as error:
            said = error.stderr.decode(errors="replace").strip()[:200]
            why = ": a user's service needs a login session, and --system needs root"
            raise MemlaneError(
                f"`{join_words(command)}` failed ({said}){why if os.name == 'posix' else ''}"
            ) from None
