"""mDNS. It carries a random name and the protocol version, and is only ever a hint."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress

from zeroconf import Error, IPVersion, ServiceStateChange, Zeroconf
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from lanes.system.supervisor import Supervisor
from lanes.system.waiting import is_set_within
from node.peers.addresses import Address
from node.peers.interfaces import Own, outward, own_addresses, worth_dialling
from protocol.errors import MemlaneError
from protocol.messages import SYNC_VERSION

SERVICE = "_memlane._tcp.local."
CHECK_SECONDS = 1.5
SLEPT_SECONDS = 5.0  # a longer gap between checks means that the machine was asleep
ASK_AGAIN_SECONDS = 30.0  # a browser asks at 0, 1, 5 and 14 s, and then not for an hour
ANSWER_SECONDS = 1.5  # responders may hold an answer back for this long
MOST_NODES = 128
ADDRESSES_PER_NODE = 4
MOST_ADAPTERS = 16  # Linux lets a socket join a multicast group on 20, and refuses the rest.


class Discovery:
    """Browses always, and announces while there is a port. `found` is by the other node's name."""

    def __init__(
        self,
        supervisor: Supervisor,
        listen_host: str,
        port: int | None,
        on_found: Callable[[Sequence[Address]], None],
        is_anyone_missing: Callable[[], bool],
    ) -> None:
        self.found: dict[str, list[Address]] = {}
        self._supervisor = supervisor
        self.answered_by = time.monotonic() + ANSWER_SECONDS
        self._listen_host, self._port = listen_host, port
        self._on_found, self._is_anyone_missing = on_found, is_anyone_missing
        self._own: list[Own] = []
        self._name = ""
        self._ask_at = 0.0
        self._heard: dict[tuple[str, Zeroconf], list[Address]] = {}
        self._resolving: dict[tuple[str, Zeroconf], asyncio.Task[None]] = {}
        self._wake = asyncio.Event()
        supervisor.start("mdns", self._run, pause=CHECK_SECONDS)

    def announce(self, port: int | None) -> None:
        if port != self._port:
            self._port = port
            self._wake.set()

    def ask(self) -> None:
        self._ask_at = 0.0
        self._wake.set()

    async def close(self) -> None:
        await self._supervisor.stop("mdns")
        self._supervisor.recovered("mdns")

    async def _run(self) -> None:
        """Start afresh after a sleep or a change of network, to browse and announce again."""
        try:
            while True:
                self._own = own_addresses(self._listen_host)
                await self._serve()
        except (OSError, RuntimeError, Error) as error:
            raise MemlaneError(f"mDNS is not working ({error}): use `memlane peer add`") from None

    async def _serve(self) -> None:
        port, label = self._port, os.urandom(8).hex()  # A new name cannot follow a laptop.
        self._name = f"{label}.{SERVICE}"
        async with AsyncExitStack() as stack:
            stack.callback(self._forget_all)
            responders = []
            for version, interfaces in _interfaces_by_version(self._own).items():
                mdns = AsyncZeroconf(interfaces, ip_version=version)
                responders.append((await stack.enter_async_context(mdns)).zeroconf)
                if port:
                    service = _service(label, port, self._own)
                    await mdns.async_register_service(service, cooperating_responders=True)
            self._supervisor.recovered("mdns")
            while await self._browse(responders, port):
                pass

    async def _browse(self, responders: list[Zeroconf], port: int | None) -> bool:
        """Return True when it is time to ask again, and False if the network or port changed."""
        self.answered_by = time.monotonic() + ANSWER_SECONDS
        self._ask_at = time.monotonic() + ASK_AGAIN_SECONDS
        browsers = [AsyncServiceBrowser(r, SERVICE, [self._on_service]) for r in responders]
        try:
            while port == self._port and self._own == own_addresses(self._listen_host):
                if time.monotonic() > self._ask_at and self._is_anyone_missing():
                    return True
                self._wake.clear()
                before = time.time()  # the monotonic clock stands still during a sleep
                await is_set_within(self._wake, CHECK_SECONDS)
                if time.time() - before > SLEPT_SECONDS:
                    break
            return False
        finally:
            for browser in browsers:
                await browser.async_cancel()

    def _on_service(
        self, zeroconf: Zeroconf, service_type: str, name: str, state_change: ServiceStateChange
    ) -> None:
        key = (name, zeroconf)
        if state_change is ServiceStateChange.Removed:
            self._note(key, [])
        elif (
            name != self._name and key not in self._resolving and len(self._resolving) < MOST_NODES
        ):
            self._resolving[key] = asyncio.create_task(self._resolve(name, zeroconf))
            self._resolving[key].add_done_callback(lambda _: self._resolving.pop(key))

    async def _resolve(self, name: str, zeroconf: Zeroconf) -> None:
        addresses = []
        with suppress(Error):  # a name that breaks the rules
            info = AsyncServiceInfo(SERVICE, name)
            if await info.async_request(zeroconf, 3000) and info.port:
                hosts = worth_dialling(info.parsed_scoped_addresses(), self._own)
                addresses = [Address(host, info.port) for host in hosts[:ADDRESSES_PER_NODE]]
        self._note((name, zeroconf), addresses)

    def _note(self, key: tuple[str, Zeroconf], addresses: list[Address]) -> None:
        if addresses == self._heard.get(key, []):
            return
        self._heard.pop(key, None)
        if addresses:
            self._heard[key] = addresses
        if len(self._heard) > 2 * MOST_NODES:
            del self._heard[next(iter(self._heard))]
        self.found = {}
        for (name, _), heard in self._heard.items():
            self.found[name] = list(dict.fromkeys([*self.found.get(name, ()), *heard]))
        self._on_found(addresses)

    def _forget_all(self) -> None:
        for task in self._resolving.values():
            task.cancel()
        self._heard, self.found = {}, {}


def _interfaces_by_version(own: list[Own]) -> dict[IPVersion, list[str]]:
    """macOS cannot share a socket between the versions, so each gets a responder of its own."""
    v4 = {a.adapter: str(a.ip) for a in own if a.ip.version == 4}
    # An adapter's link-local address comes last, and wins: it tells listeners which link it is.
    v6 = {a.adapter: str(a.ip) for a in own if a.ip.version == 6}
    chosen = {IPVersion.V4Only: v4, IPVersion.V6Only: v6}
    return {
        version: list(hosts.values())[:MOST_ADAPTERS] for version, hosts in chosen.items() if hosts
    }


def _service(label: str, port: int, own: list[Own]) -> AsyncServiceInfo:
    return AsyncServiceInfo(
        SERVICE,
        f"{label}.{SERVICE}",
        port,
        properties={"v": str(SYNC_VERSION)},
        server=f"{label}.local.",
        parsed_addresses=[str(a.ip) for a in outward(own)[:MOST_ADAPTERS]],
    )
