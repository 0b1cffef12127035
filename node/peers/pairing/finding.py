"""Finding the device that made a code. Every node is asked, and only it knows the code's slot."""

import asyncio
import os
import time
from contextlib import suppress

from node.peers.addresses import Address
from node.peers.network import Network
from node.peers.transport import STEP_SECONDS, Unreachable, Wire, dial
from protocol.errors import Rejected
from protocol.pairing import Joiner, PairingRefused, Terms

SEARCH_SECONDS = 8.0
GRACE_SECONDS = 1.5  # anyone can claim that a code is wrong, so the others get time to answer
RETRY_SECONDS = 1.0


async def ask_terms(wire: Wire, code: str) -> tuple[Joiner, Terms]:
    joiner = Joiner(code, wire.certificate, os.urandom)
    await wire.send(joiner.knock())
    await wire.send(joiner.confirm(await wire.receive(STEP_SECONDS)))
    return joiner, joiner.read_terms(await wire.receive(STEP_SECONDS))


class Search:
    def __init__(self, network: Network, code: str) -> None:
        self._network, self._code = network, code
        self._deadline = time.monotonic() + (SEARCH_SECONDS if network.settings.mdns else 0)
        self._refusal: PairingRefused | None = None
        self._inviter: Address | None = None
        # A node has several addresses, and a wrong code must cost only one of its tries.
        self._asked = set[bytes]()
        self._talking = 0

    async def run(self) -> Address:
        attempts: dict[Address, asyncio.Task[None]] = {}
        try:
            with self._network.searching():
                while self._inviter is None:
                    for lead in self._network.leads():
                        for address in set(lead.addresses) - attempts.keys():
                            attempts[address] = asyncio.create_task(self._keep_asking(address))
                    if self._is_over(any(not task.done() for task in attempts.values())):
                        raise self._refusal or self._nobody()
                    await asyncio.sleep(0.02)
                return self._inviter
        finally:
            for task in attempts.values():
                task.cancel()

    def _is_over(self, still_trying: bool) -> bool:
        late = time.monotonic() - self._deadline
        if self._network.settings.mdns:
            return late > (STEP_SECONDS if self._talking else 0)
        return not still_trying or late > STEP_SECONDS

    def _nobody(self) -> Unreachable:
        mdns = self._network.settings.mdns
        where = "no inviter was found on this network" if mdns else "mDNS is off"
        return Unreachable(f"{where}: add `--at HOST:PORT`, as `memlane invite` printed")

    async def _keep_asking(self, address: Address) -> None:
        while True:
            with suppress(Unreachable):
                async with dial(address, "/pair") as wire:
                    is_own = self._network.port.is_showing(wire.certificate)
                    if not is_own and wire.certificate not in self._asked:
                        await self._ask(wire, address)
                    return
            if time.monotonic() > self._deadline:
                return
            await asyncio.sleep(RETRY_SECONDS)

    async def _ask(self, wire: Wire, address: Address) -> None:
        self._asked.add(wire.certificate)
        self._talking += 1
        try:
            await ask_terms(wire, self._code)
            self._inviter = address
        except PairingRefused as refusal:
            if refusal.reason not in ("unknown", "version"):
                self._refusal = refusal
                self._deadline = min(self._deadline, time.monotonic() + GRACE_SECONDS)
            self._refusal = self._refusal or refusal
        except (Unreachable, Rejected):
            pass
        finally:
            self._talking -= 1
