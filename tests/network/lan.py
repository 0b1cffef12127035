"""A LAN of network namespaces. Its bridge has one too, so nothing touches the real network."""

import ctypes
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from node.client.connection import Client, NodeUnavailable
from tests.harness import Device

CLONE_NEWNET = 0x40000000


class NoNamespaces(Exception):
    """They take Linux, root and iproute2."""


def shell(*command, input=None):
    done = subprocess.run(command, input=input, capture_output=True, text=True)
    if done.returncode:
        raise OSError(f"{' '.join(command)}: {done.stderr.strip()}")
    return done.stdout


class Host(Device):
    """A device in a namespace of its own, with the default port and mDNS."""

    def __init__(self, folder, name, namespace, **variables):
        super().__init__(folder, name, ["ip", "netns", "exec", namespace], **variables)
        self.namespace, self.address = namespace, None
        del self.env["MEMLANE_LISTEN"], self.env["MEMLANE_MDNS"]

    def ip(self, words):
        return shell("ip", "-n", self.namespace, *words.split())

    def inside(self, function, *arguments):
        """Call on a thread in the namespace. A socket made there stays there."""

        def enter_and_call():
            with open(f"/run/netns/{self.namespace}") as handle:
                if ctypes.CDLL(None).setns(handle.fileno(), CLONE_NEWNET):
                    raise OSError(f"cannot enter {self.namespace}")
            return function(*arguments)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter_and_call).result()

    @property
    def client(self):
        if self._client is None:
            try:
                self._client = self.inside(Client, self.home)
            except NodeUnavailable:
                self.run("up", "--no-scan")
                self._client = self.inside(Client, self.home)
        return self._client

    def invite(self, other, **options):
        """Pair over mDNS."""
        return other.call("join", code=self.call("invite", **options)["code"], yes=True)

    def move_to(self, address):
        self.ip("address flush dev eth0 scope global")
        self.ip(f"address add {address} dev eth0")
        self.address = address.partition("/")[0]

    @contextmanager
    def dropping(self, *matches):
        """Silently drop the packets that fit any of these nftables matches, as they arrive."""
        rules = "".join(f'iifname "eth0" {match} drop\n' for match in matches)
        chain = f"chain arrivals {{\ntype filter hook input priority 0\n{rules}}}"
        shell(*self.prefix, "nft", "-f", "-", input=f"table inet faults {{\n{chain}\n}}\n")
        try:
            yield
        finally:
            shell(*self.prefix, "nft", "delete table inet faults")

    @contextmanager
    def asleep(self):
        pid = self.pid
        os.kill(pid, signal.SIGSTOP)
        self.ip("link set eth0 down")
        try:
            yield
        finally:
            self.ip("link set eth0 up")
            os.kill(pid, signal.SIGCONT)


class Lan:
    """`with Lan(folder) as lan`. Addresses are from the ranges kept for documentation."""

    def __init__(self, folder):
        self.folder, self.hosts = folder, []
        self._switch = f"memlane-{os.getpid()}-{os.urandom(3).hex()}"
        self._namespaces = []

    def __enter__(self):
        try:
            self._add_namespace(self._switch)
            self._ip("link add bridge type bridge mcast_snooping 0")
            self._ip("link set bridge up")
        except OSError as error:
            self.__exit__()
            raise NoNamespaces(f"network namespaces cannot be made here: {error}") from None
        return self

    def __exit__(self, *_):
        try:
            for host in self.hosts:
                host.kill()
        finally:
            for namespace in self._namespaces:
                shell("ip", "netns", "delete", namespace)

    def host(self, name, address="192.0.2.{}/24", **variables):
        """With no address, the host has only the link-local IPv6 one that it gives itself."""
        number = len(self.hosts) + 1
        host = Host(self.folder, name, f"{self._switch}-{number}", **variables)
        self._add_namespace(host.namespace)
        self.hosts.append(host)
        self._ip(f"link add port{number} type veth peer name eth0 netns {host.namespace}")
        self._ip(f"link set port{number} master bridge up")
        host.ip("link set lo up")
        host.ip("link set eth0 up")
        if address:
            host.move_to(address.format(number))
        return host

    @contextmanager
    def cut_off(self, host):
        """Its cable still seems to be plugged in, and nothing crosses it."""
        port = f"port{self.hosts.index(host) + 1}"
        self._ip(f"link set {port} nomaster")
        try:
            yield
        finally:
            self._ip(f"link set {port} master bridge")

    def throttle(self, host, shape):
        """Shape what reaches the host, with these arguments of the token bucket filter."""
        port = f"port{self.hosts.index(host) + 1}"
        shell("tc", "-n", self._switch, "qdisc", "add", "dev", port, "root", "tbf", *shape.split())

    def _add_namespace(self, name):
        shell("ip", "netns", "add", name)
        self._namespaces.append(name)

    def _ip(self, words):
        shell("ip", "-n", self._switch, *words.split())
