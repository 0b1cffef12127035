"""One subprocess: no shell, no inherited environment, and limits on time and output."""

import asyncio
import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from lanes.system.waiting import is_set_within
from protocol.limits import MIB

OUTPUT_BYTES = 4 * MIB
_DRAIN_SECONDS = 0.5
_PATH = os.pathsep.join(["/opt/homebrew/bin", "/usr/local/bin", os.defpath])
_ENVIRONMENT = {"PATH": _PATH, "LANG": "C.UTF-8"}


class Outcome(Struct):
    output: bytes  # This is stdout and stderr together, as they came.
    exit_code: int | None
    stopped: str  # This says why the command did not run to its end, and is empty if it did.


class _Collector(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.output = bytearray()
        self.over, self.closed = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if len(self.output) <= OUTPUT_BYTES:
            self.output += data
        if len(self.output) > OUTPUT_BYTES:
            self.over.set()

    def process_exited(self) -> None:
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


async def run(arguments: Sequence[str], folder: str, seconds: float) -> Outcome:
    program = arguments[0]
    if not os.path.dirname(program):
        program = await asyncio.to_thread(lambda: shutil.which(arguments[0]) or arguments[0])
    try:
        transport, collector = await asyncio.get_running_loop().subprocess_exec(
            _Collector,
            program,
            *arguments[1:],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=_ENVIRONMENT,
            start_new_session=True,
        )
    except OSError as error:
        return Outcome(b"", None, f"did not start: {error.strerror}")
    try:
        try:
            in_time = await is_set_within(collector.over, seconds)
        finally:
            # The group is killed even after a clean exit, so that no child is left behind.
            _kill_group(transport.get_pid())
        await is_set_within(collector.closed, _DRAIN_SECONDS)
    finally:
        transport.close()
    output = bytes(collector.output[:OUTPUT_BYTES])
    if len(collector.output) > OUTPUT_BYTES:
        return Outcome(output, None, f"killed at the limit of {OUTPUT_BYTES // MIB} MiB of output")
    if not in_time:
        return Outcome(output, None, f"killed at the time limit of {seconds:g} s")
    return Outcome(output, transport.get_returncode(), "")


def _kill_group(leader: int) -> None:
    # Windows has no process groups. There, closing the transport kills the leader.
    with suppress(OSError, AttributeError):
        os.killpg(leader, signal.SIGKILL)
