import pytest

from node.operations.doctor.peers import obstacles
from node.operations.doctor.surroundings import surroundings_of
from node.peers.addresses import Address

LAN = {"lo": ["127.0.0.1"], "eth0": ["192.0.2.4"]}
WANTS = "etc/systemd/system/multi-user.target.wants"


@pytest.fixture
def explain(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def explained(files=(), interfaces=LAN, platform="linux", listen=":7800", mdns=True):
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
            (tmp_path / name).chmod(0o755)
        around = surroundings_of(platform, tmp_path, interfaces)
        return list(obstacles(around, Address.parse(listen, listening=True), mdns))

    return explained


@pytest.mark.parametrize(
    ("facts", "cause", "fix"),
    [
        ({"listen": "127.0.0.1:7800"}, "loopback", 'listen = ":7741"'),
        ({"listen": "[::1]:7800"}, "loopback", 'listen = ":7741"'),
        ({"mdns": False}, "mDNS is off", "memlane peer add"),
        ({"interfaces": {"lo": ["127.0.0.1"]}}, "no network", "connect"),
        ({"interfaces": LAN | {"wg0": ["10.8.0.2"]}}, "VPN is up (wg0)", "memlane peer add"),
        (
            {"files": {".dockerenv": ""}},
            "Docker",
            "`-p 7741:7800` and `memlane peer add HOST:7741`",
        ),
        ({"files": {"proc/sys/kernel/osrelease": "6.6-microsoft-WSL2"}}, "WSL", "=mirrored"),
        ({"files": {"etc/ufw/ufw.conf": "ENABLED=yes\n"}}, "ufw", "ufw allow 7800/tcp"),
        ({"files": {f"{WANTS}/firewalld.service": ""}}, "firewalld", "--add-port=7800/tcp"),
        ({"platform": "win32"}, "firewall", "-LocalPort 7800"),
        ({"platform": "darwin"}, "Local Network", "x-apple.systempreferences"),
    ],
)
def test_each_obstacle_comes_with_what_mends_it(explain, facts, cause, fix):
    found, mending = explain(**facts)[-1]
    assert cause in found and fix in mending


@pytest.mark.parametrize(
    "facts",
    [
        {},
        {"interfaces": LAN | {"utun0": ["fe80::1"]}},
        {"files": {"etc/ufw/ufw.conf": "#ENABLED=yes\nENABLED=no\n"}},
        {"files": {".dockerenv": ""}, "interfaces": LAN | {"docker0": ["172.17.0.1"]}},
        pytest.param(
            {
                "files": {
                    "proc/sys/kernel/osrelease": "microsoft",
                    "wslinfo": "#!/bin/sh\necho mirrored",
                }
            },
            marks=pytest.mark.posix("its wslinfo is a shell script"),
        ),
    ],
)
def test_look_alikes_are_not_blamed(explain, facts):
    assert explain(**facts) == []
