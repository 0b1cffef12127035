"""Which certificate a caller is shown. One that lasted would let a stranger follow a laptop.

Each connection gets a new one, except while an invitation is open. A joiner tells by the
certificate that two addresses are one node, so that a wrong code costs only one try. Callers then
share a certificate, until there is a pause in their calls, a sleep or a change of address.
"""

import asyncio
import time
from collections.abc import Callable

from node.peers.tls import Certificate, new_certificate

PAUSE_SECONDS = 15.0  # A joiner's search calls every address within this time.
SLEPT_SECONDS = 2.0  # A longer gap between two looks means that the machine was asleep.
_LOOK_SECONDS = 0.25


class Certificates:
    def __init__(self, is_inviting: Callable[[], bool], addresses: Callable[[], object]) -> None:
        self._is_inviting, self._addresses = is_inviting, addresses
        self._shared: Certificate | None = None
        self._shared_at: object = None  # the addresses that this machine had then
        self._shown_at = self._looked_at = 0.0  # The monotonic clock stands still during a sleep.
        self._timer: asyncio.TimerHandle | None = None

    async def next(self) -> Certificate:
        self._look()
        certificate = self._shared or await asyncio.to_thread(new_certificate)
        self._shown_at = time.time()
        if not self._shared and self._is_inviting():
            self._shared, self._shared_at = certificate, self._addresses()
            self._looked_at = time.time()
            self._look()
        return certificate

    def _look(self) -> None:
        if self._timer:
            self._timer.cancel()
        now = time.time()
        if (
            self._shared
            and abs(now - self._looked_at) < SLEPT_SECONDS
            and now - self._shown_at < PAUSE_SECONDS
            and self._is_inviting()
            and self._addresses() == self._shared_at
        ):
            self._looked_at = now
            self._timer = asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._look)
        else:
            self._shared = None
