"""A slow link on loopback. Like a modem, it takes whatever it is given, and lets it out slowly."""

import asyncio
import time
from contextlib import suppress

from node.peers.addresses import Address

PACKET_BYTES = 1400


class Relay:
    """`async with Relay(target) as relay`. The rate and the delay hold for each direction."""

    def __init__(self, target, bits_per_second=50_000, delay=0.6):
        self.target, self._rate, self._delay = target, bits_per_second / 8, delay
        self.connections = self.carried = 0
        self.is_cut = False  # Nothing crosses, and neither end is told.
        self._free_at, self._tasks = {"out": 0.0, "back": 0.0}, set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._carry, "127.0.0.1", 0)
        self.address = Address(*self._server.sockets[0].getsockname())
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks)

    async def _carry(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        self.connections += 1
        with suppress(OSError, asyncio.CancelledError):
            await asyncio.sleep(2 * self._delay)  # TCP's own handshake takes a round trip.
            far_reader, far_writer = await asyncio.open_connection(*self.target)
            try:
                await asyncio.gather(
                    self._pump(reader, far_writer, "out"), self._pump(far_reader, writer, "back")
                )
            finally:
                far_writer.close()
        writer.close()

    async def _pump(self, reader, writer, direction):
        def arrive(packet):
            if not (self.is_cut or writer.is_closing()):
                self.carried += len(packet)
                writer.write(packet)

        loop = asyncio.get_running_loop()
        while packet := await reader.read(PACKET_BYTES):
            leaves = max(self._free_at[direction], time.monotonic()) + len(packet) / self._rate
            self._free_at[direction] = leaves
            loop.call_at(leaves + self._delay, arrive, packet)
        await asyncio.sleep(max(self._free_at[direction] - time.monotonic(), 0) + self._delay)
        if not self.is_cut:
            writer.close()
