"""Why a peer may not be seen, from this machine's own settings and surroundings."""

import asyncio
import os
import shlex
import sys
from collections.abc import Iterator

from node.operations.doctor.findings import Finding, of_problem
from node.operations.doctor.surroundings import MACOS_FIREWALL, Surroundings, look_around
from node.peers.addresses import DEFAULT_PORT, Address
from node.peers.catching_up import CatchingUp
from node.peers.network import Network
from node.peers.port import open_port
from node.peers.report import peers_of
from protocol.errors import MemlaneError

_RESTART = "in config.toml, unless a MEMLANE_ variable sets it; then `memlane down; memlane up`"
_BY_ADDRESS = (
    f"`memlane peer add HOST:{DEFAULT_PORT}` (to pair: `memlane join CODE --at HOST:PORT`)"
)
_MIRROR_WSL = (
    r"put networkingMode=mirrored under [wsl2] in %UserProfile%\.wslconfig, then `wsl --shutdown`"
)
_ALLOW_MACOS = (
    "`open x-apple.systempreferences:com.apple.preference.security`, choose Local Network, allow "
    "Python or the app that starts memlane, then `memlane down; memlane up`"
)
_OPEN_FIREWALL = {
    "ufw": "sudo ufw allow {port}/tcp && sudo ufw allow 5353/udp",
    "firewalld": "sudo firewall-cmd --permanent --add-port={port}/tcp --add-service=mdns"
    " && sudo firewall-cmd --reload",
    "nftables": "add `tcp dport {port} accept` and `udp dport 5353 accept` to the input chain in "
    "/etc/nftables.conf, then `sudo systemctl reload nftables`",
    "macos": "sudo {macos} --add {python} && sudo {macos} --unblockapp {python}",
    "windows": "as administrator, in PowerShell: New-NetFirewallRule -DisplayName memlane "
    "-Profile Private -Protocol TCP -LocalPort {port}; New-NetFirewallRule -DisplayName mDNS "
    "-Profile Private -Protocol UDP -LocalPort 5353",
}


async def examine(network: Network) -> list[Finding]:
    findings = await asyncio.to_thread(list, _own_side(network))
    try:
        await CatchingUp(
            network
        ).run()  # as `sync` does: a node that has just started has dialled nobody
    except MemlaneError as error:
        findings.append(of_problem("peers", "fault", str(error)))
    peers = peers_of(network)
    for peer in peers:
        who = " at ".join(filter(None, (peer.name, peer.address)))
        if peer.connected:
            findings.append(Finding("peers", "ok", f"{who} is connected"))
        else:
            why = f"{who} is not connected ({peer.error or 'its address is not known'})"
            findings.append(Finding("peers", "note", why, "run `memlane doctor` there too"))
    if not peers:
        findings.append(Finding("peers", "ok", "no other device is paired"))
    if not peers or not all(peer.connected for peer in peers):
        listen = network.listen._replace(port=network.port.number or network.listen.port)
        around = await asyncio.to_thread(look_around)
        found = obstacles(around, listen, network.settings.mdns)
        findings += [Finding("network", "note", why, fix) for why, fix in found]
    return findings


def obstacles(around: Surroundings, listen: Address, mdns: bool) -> Iterator[tuple[str, str]]:
    """Each possible cause, and what mends it."""
    port = listen.port or DEFAULT_PORT
    if listen.host in ("localhost", "::1") or listen.host.startswith("127."):
        why = f"the node listens on loopback only ({listen.host}), so no other machine can dial it"
        yield why, f'set listen = ":{DEFAULT_PORT}" {_RESTART}'
    if not mdns:
        yield "mDNS is off, so no peer is found", f"{_BY_ADDRESS}, or set mdns = true {_RESTART}"
    if around.offline:
        yield "this machine has no network address", "connect it to the peer's network"
    if around.tunnels:
        names = ", ".join(around.tunnels)
        why = f"a VPN is up ({names}): mDNS does not cross one, and some hide the LAN"
        yield why, f"allow local network access in the VPN, or {_BY_ADDRESS}"
    if around.bridged_container:
        why = "this is a Docker or Podman container, whose own network mDNS does not leave"
        yield why, f"`docker run --network host`, or `-p {DEFAULT_PORT}:{port}` and {_BY_ADDRESS}"
    if around.wsl_nat:
        yield "WSL is behind NAT, where the LAN cannot see it", f"{_MIRROR_WSL}; or {_BY_ADDRESS}"
    if around.firewall:
        why = f"a firewall ({around.firewall}) may be blocking TCP {port} or mDNS (UDP 5353)"
        python = shlex.quote(os.path.realpath(sys.executable))
        fix = _OPEN_FIREWALL[around.firewall]
        yield why, fix.format(port=port, python=python, macos=MACOS_FIREWALL)
    if around.platform == "darwin":
        yield "macOS hides the LAN from programs without the Local Network permission", _ALLOW_MACOS


def _own_side(network: Network) -> Iterator[Finding]:
    if not network.listening and "peers" not in network.faults:
        try:  # the port is shut until there is a peer, so this foresees the first invitation
            open_port(network.listen, "listen").close()
        except MemlaneError as error:
            yield of_problem("network", "note", str(error))
