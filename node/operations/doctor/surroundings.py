"""Facts about this machine that bear on being seen. Nothing is sent to the network."""

import ipaddress
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import ifaddr
from msgspec import Struct

MACOS_FIREWALL = "/usr/libexec/ApplicationFirewall/socketfilterfw"
_TUNNELS = ("tun", "tap", "utun", "wg", "ppp", "ipsec", "tailscale", "zt", "nordlynx", "proton")
_TUNNEL_WORDS = ("vpn", "wireguard", "anyconnect", "cscotun", "gpd", "warp", "mullvad")
_HOST_BRIDGES = ("docker", "podman", "br-", "cni")  # seen only from the host's own network


class Surroundings(Struct, kw_only=True):
    platform: str = "linux"
    offline: bool = False
    tunnels: list[str] = []
    bridged_container: bool = False
    wsl_nat: bool = False
    firewall: str = ""  # ufw, firewalld, nftables, macos or windows


def look_around() -> Surroundings:
    interfaces = {
        adapter.nice_name: [ip.ip if isinstance(ip.ip, str) else ip.ip[0] for ip in adapter.ips]
        for adapter in ifaddr.get_adapters()
    }
    return surroundings_of(sys.platform, Path("/"), interfaces)


def surroundings_of(
    platform: str, root: Path, interfaces: Mapping[str, Sequence[str]]
) -> Surroundings:
    # macOS keeps several utun interfaces for itself, with link-local addresses only.
    used = [name for name, hosts in interfaces.items() if any(map(_is_routable, hosts))]
    contained = (root / ".dockerenv").exists() or (root / "run/.containerenv").exists()
    is_wsl = "microsoft" in _read(root / "proc/sys/kernel/osrelease").lower() and not contained
    return Surroundings(
        platform=platform,
        offline=not used,
        tunnels=[name for name in used if _is_tunnel(name.lower())],
        bridged_container=contained and not any(n.startswith(_HOST_BRIDGES) for n in interfaces),
        wsl_nat=is_wsl and "mirrored" not in _output("wslinfo", "--networking-mode"),
        firewall=_firewall(platform, root),
    )


def _is_routable(host: str) -> bool:
    address = ipaddress.ip_address(host)
    return not (address.is_loopback or address.is_link_local)


def _is_tunnel(name: str) -> bool:
    return name.startswith(_TUNNELS) or any(word in name for word in _TUNNEL_WORDS)


def _firewall(platform: str, root: Path) -> str:
    """Which one is on. Its rules are for root to read, so it may well let memlane through."""
    if platform == "win32":
        return "windows"
    if platform == "darwin":
        return "macos" if "State = 0" not in _output(MACOS_FIREWALL, "--getglobalstate") else ""
    if "ENABLED=yes" in _read(root / "etc/ufw/ufw.conf").split():
        return "ufw"
    started = [path.name for path in root.glob("etc/systemd/system/*.wants/*.service")]
    return next((name for name in ("firewalld", "nftables") if f"{name}.service" in started), "")


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""


def _output(*command: str) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        return subprocess.run(command, capture_output=True, text=True, timeout=3).stdout
    return ""
