"""One subprocess: no shell, no inherited environment, and limits on time and output."""

import asyncio
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from subprocess import Popen

from msgspec import Struct

from lanes.system.waiting import is_set_within
from node.execution import tree
from protocol.limits import MIB

OUTPUT_BYTES = 4 * MIB
_DRAIN_SECONDS = 0.5


class Outcome(Struct):
    output: bytes  # This is stdout and stderr together, as they came.
    exit_code: int | None
    stopped: str  # This says why the command did not run to its end, and is empty if it did.


class _Collector:
    """Follows a process on two threads, since the node's loop cannot on Windows."""

    def __init__(self, process: "Popen[bytes]") -> None:
        self.output = bytearray()
        self.closed, self.over = asyncio.Event(), asyncio.Event()
        self._process, self._loop = process, asyncio.get_running_loop()
        for work in (self._read, self._wait):
            threading.Thread(target=work, daemon=True).start()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            while len(self.output) <= OUTPUT_BYTES and (data := os.read(pipe.fileno(), MIB)):
                self.output += data
        self._set(self.closed)
        if len(self.output) > OUTPUT_BYTES:
            self._set(self.over)

    def _wait(self) -> None:
        self._process.wait()
        self._set(self.over)

    def _set(self, event: asyncio.Event) -> None:
        with suppress(RuntimeError):  # The node has stopped meanwhile.
            self._loop.call_soon_threadsafe(event.set)


async def run(arguments: Sequence[str], folder: str, seconds: float) -> Outcome:
    program = await asyncio.to_thread(tree.find_program, arguments[0], folder)
    try:
        leader, kill = tree.start([program, *arguments[1:]], folder)
    except OSError as error:
        return Outcome(b"", None, f"did not start: {error.strerror}")
    try:
        collector = _Collector(leader)
        in_time = await is_set_within(collector.over, seconds)
    finally:
        kill()  # This happens even after a clean exit, so that no child is left behind.
    await is_set_within(collector.closed, _DRAIN_SECONDS)
    output = bytes(collector.output[:OUTPUT_BYTES])
    if len(collector.output) > OUTPUT_BYTES:
        return Outcome(output, None, f"killed at the limit of {OUTPUT_BYTES // MIB} MiB of output")
    if not in_time:
        return Outcome(output, None, f"killed at the time limit of {seconds:g} s")
    return Outcome(output, leader.returncode, "")
