"""Background work, and the one registry of what is going wrong with it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from protocol.errors import MemlaneError

logger = logging.getLogger(__name__)

RETRY_SECONDS = 3.0

Step = Callable[[], Awaitable[object]]


def describe(error: BaseException, trace: bool = True) -> str:
    """Return one line for a user. An error that memlane did not expect has its trace logged."""
    if isinstance(error, MemlaneError):
        return str(error)
    if trace:
        logger.error("unexpected error", exc_info=error)
    return f"internal error ({type(error).__name__}): see node.log in the memlane home"


class Supervisor:
    """Runs every background job of one memory. A job that fails is tried again, and its fault
    stays in `faults` until it succeeds."""

    def __init__(self) -> None:
        self.faults: dict[str, str] = {}  # by the name of the job or part
        self._tasks: set[asyncio.Task[None]] = set()

    def start(
        self, name: str, work: Step, wait: Step | None = None, pause: float = RETRY_SECONDS
    ) -> None:
        """Call `work` and `wait` in turn until stopped. With no `wait`, one success is enough.
        `pause` is the time in seconds from a failure to the next try."""
        task = asyncio.create_task(self._repeat(name, work, wait, pause), name=name)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def stop(self, *names: str) -> None:
        """Stop the jobs with these names, or all of them."""
        tasks = [task for task in self._tasks if not names or task.get_name() in names]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def failed(self, name: str, error: Exception) -> None:
        """A fault that repeats is logged only once."""
        if self.faults.get(name) != describe(error, trace=False):
            self.faults[name] = describe(error)
            logger.error("%s: %s", name, self.faults[name])

    def recovered(self, name: str) -> None:
        self.faults.pop(name, None)

    async def _repeat(self, name: str, work: Step, wait: Step | None, pause: float) -> None:
        while True:
            try:
                await work()
                self.recovered(name)
                if wait is None:
                    return
                await wait()
            except Exception as error:
                self.failed(name, error)
                await asyncio.sleep(pause)
