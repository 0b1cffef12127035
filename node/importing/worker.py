"""Large jobs run in a process of their own, which leaves the node a whole core for storing."""

import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO

import msgspec

from node.importing.jobs import Batch, Job
from protocol.errors import MemlaneError
from protocol.limits import MIB

# Isolated, and given the node's own path: the working directory may well have a `node` folder.
_START = "import sys; sys.path[:] = sys.argv[1:]; from node.importing.worker import main; main()"
_BATCHES_AHEAD = 16


class Worker:
    """Yields a job's batches. The process gets only a few ahead, and then waits for its reader."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-c", _START, *filter(os.path.isabs, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def batches(self, job: Job) -> Iterator[Batch]:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            _send(requests, msgspec.msgpack.encode(job))
            while frame := _receive(replies):
                yield msgspec.msgpack.decode(frame, type=Batch)
        except (EOFError, OSError):  # Windows calls a broken pipe an invalid argument.
            raise MemlaneError(
                "the process that reads histories stopped early; "
                "what it had read is stored, so run the command again"
            ) from None

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:
            pass  # leaving the block closes the pipes and reaps the process


def main() -> None:
    from lanes.system import allocator
    from node.importing.batches import batches

    allocator.tune()
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr  # a library's stray print must not land among the frames
    _widen(replies)
    job = msgspec.msgpack.decode(_receive(requests), type=Job)
    # On Windows a waiting read of stdin can hang the loading of a library. There the process ends
    # when it next fails to send a batch.
    if os.name == "posix":
        threading.Thread(target=_exit_with_node, daemon=True).start()
    # The node stops taking batches while it indexes, and reading must go on meanwhile.
    sending = deque[Future[None]]()
    with suppress(BrokenPipeError, KeyboardInterrupt), ThreadPoolExecutor(1) as sender:
        for batch in batches(job):
            sending.append(sender.submit(_send, replies, msgspec.msgpack.encode(batch)))
            if len(sending) > _BATCHES_AHEAD:
                sending.popleft().result()
        sender.submit(_send, replies, b"")
    os._exit(0)


def _exit_with_node() -> None:
    os.read(0, 1)  # returns when the node's end closes, however the node ended
    os._exit(0)


def _widen(pipe: IO[bytes]) -> None:
    """A batch that fits the pipe costs the busy node one read instead of a dozen."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, MIB)


def _send(pipe: IO[bytes], frame: bytes) -> None:
    pipe.write(len(frame).to_bytes(4) + frame)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    prefix = pipe.read(4)
    frame = pipe.read(int.from_bytes(prefix))
    if len(prefix) < 4 or len(frame) < int.from_bytes(prefix):
        raise EOFError
    return frame
