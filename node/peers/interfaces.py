"""This machine's own addresses, and which of another's are worth dialling."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import ifaddr

IP = ipaddress.IPv4Address | ipaddress.IPv6Address
_WILDCARDS = {"": (4, 6), "::": (4, 6), "0.0.0.0": (4,)}
# Docker, Podman, Kubernetes and hypervisors give these names to networks inside one machine.
_INNER_NETWORK = re.compile(
    r"docker|br-[0-9a-f]{12}$|podman|cni|cali|cilium|flannel|kube-|lx[cd]br|incusbr|virbr|vmnet"
    r"|vboxnet|bridge1\d\d$|vEthernet \((WSL|Default Switch|nat)"
)
_CONTAINER_CABLES = ("veth", "vnet")  # The host's end of one has only a link-local address.


class Own(NamedTuple):
    ip: IP
    prefix: int
    adapter: int
    is_inner: bool = False  # It leads only to this machine's containers and virtual machines.


def own_addresses(listen_host: str) -> list[Own]:
    """List where others can reach a socket bound to this host, the likeliest first."""
    if versions := _WILDCARDS.get(listen_host):
        own = [a for a in _assigned() if a.ip.version in versions and not a.ip.is_loopback]
    else:
        own = [a for a in _assigned() if a.ip == _resolved(listen_host)]
    return sorted(filter(_is_ready, own), key=_rank)


def outward(own: list[Own]) -> list[Own]:
    """Leave out the addresses that no other machine can reach, unless there are no others."""
    return [a for a in own if not a.is_inner] or own


def worth_dialling(hosts: Iterable[str], own: list[Own]) -> list[str]:
    """Return the likeliest first. Anyone can announce anything, so distant hosts are left out."""
    networks = [ipaddress.ip_network((a.ip, a.prefix), strict=False) for a in own]
    ranked = []
    for host in hosts:
        ip = ipaddress.ip_address(host.partition("%")[0])
        is_near = any(ip in network for network in networks)
        is_routed = ip.is_private and not (ip.is_loopback or ip.is_link_local or ip.is_unspecified)
        lacks_adapter = ip.version == 6 and ip.is_link_local and "%" not in host
        if (is_near or is_routed) and not lacks_adapter:
            # Every machine with Docker has 172.17.0.1, but two nodes may also share a machine.
            is_own = any(ip == a.ip for a in own)
            ranked.append((is_own, not is_near, ip.version, ip.is_link_local, host))
    return [host for *_, host in sorted(ranked)]


def _rank(own: Own) -> tuple[object, ...]:
    # A bridge takes the first address of its network, whatever name its user gave it.
    is_gateway = (
        own.ip == ipaddress.ip_network((own.ip, own.prefix), strict=False).network_address + 1
    )
    return own.is_inner, own.ip.is_link_local, is_gateway, own.ip.version, own


def _is_inner(adapter: str, ip: IP) -> bool:
    is_cable = adapter.startswith(_CONTAINER_CABLES) and ip.is_link_local
    return is_cable or bool(_INNER_NETWORK.match(adapter))


def _assigned() -> list[Own]:
    return [
        Own(
            _ip_of(a), a.network_prefix, adapter.index or 0, _is_inner(adapter.nice_name, _ip_of(a))
        )
        for adapter in ifaddr.get_adapters()
        for a in adapter.ips
    ]


def _ip_of(assigned: ifaddr.IP) -> IP:
    return ipaddress.ip_address(assigned.ip if isinstance(assigned.ip, str) else assigned.ip[0])


def _is_ready(own: Own) -> bool:
    """A new IPv6 address is listed a second or two before it can be used."""
    if own.ip.version == 4:
        return True
    try:
        with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.bind((str(own.ip), 0, 0, own.adapter if own.ip.is_link_local else 0))
    except OSError:
        return False
    return True


@cache
def _resolved(host: str) -> IP | None:
    try:
        return ipaddress.ip_address(socket.getaddrinfo(host, 0)[0][4][0])
    except (OSError, ValueError):
        return None  # the port cannot be opened either, and says why
