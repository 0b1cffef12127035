"""What systemd or launchd is told: one file, and the commands that load and unload it."""

import os
import plistlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from node.common.home import program
from node.common.settings import Settings
from node.common.tools import folder_variables
from protocol.errors import InvalidInput

UNIT, LABEL = "memlane.service", "memlane.node"
_SYSTEMD_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(32), 127)} | str.maketrans(
    {"\\": "\\\\", '"': '\\"', "%": "%%"}
)

Command = list[str]


class Service(NamedTuple):
    home: Path
    file: Path
    content: str
    register: list[Command]  # These commands leave a running node alone.
    stop: Command  # This fails if the service is not running, which is no error.
    start: Command
    unregister: list[Command]
    after_removal: list[Command]
    advice: list[str]
    home_mark: str  # The file has this text if it is for this home,
    program_mark: str  # and this text if it runs this install of memlane.
    needs_root: bool


def describe_service(
    home: Path, environ: Mapping[str, str], manager: str | None, system: bool
) -> Service:
    if os.name != "posix":
        raise InvalidInput("a service needs systemd or launchd: schedule `memlane serve` instead")
    names = [f"MEMLANE_{field.upper()}" for field in Settings.__struct_fields__]
    names += folder_variables(environ)  # A service has no shell to tell it where histories are.
    variables = {"MEMLANE_HOME": str(home)} | {n: environ[n] for n in names if environ.get(n)}
    is_launchd = manager == "launchd" if manager else sys.platform == "darwin"
    return (_launchd if is_launchd else _systemd)(home, variables, _owner(home) if system else None)


def _owner(home: Path) -> str:
    """A system service runs as whoever owns the memory, not as the root who installs it."""
    try:
        return home.owner()
    except (OSError, KeyError):
        raise InvalidInput(
            f"--system runs the node as the owner of {home}, which has none: make that folder "
            "as the user to run as, or set MEMLANE_HOME"
        ) from None


def _systemd(home: Path, variables: dict[str, str], user: str | None) -> Service:
    if not program().isprintable() or set(program()) & set("\"'\\"):
        raise InvalidInput(f"systemd cannot run {program()}: install memlane at a plainer path")
    # The colon turns systemd's $ substitution off.
    run = f"ExecStart={_quoted(f':{program()}')} serve"
    lines = [
        "[Unit]",
        "Description=memlane node",
        "",
        "[Service]",
        "Type=exec",
        run,
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
        *([f"User={user}", "NoNewPrivileges=yes"] if user else []),
        "UMask=0077",
        "Restart=on-failure",
        "RestartSec=5",
        "",
        "[Install]",
        f"WantedBy={'multi-user' if user else 'default'}.target",
    ]
    config = Path(variables.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    control = ["systemctl"] if user else ["systemctl", "--user"]
    return Service(
        home,
        (Path("/etc/systemd/system") if user else config / "systemd/user") / UNIT,
        "\n".join(lines) + "\n",
        register=[[*control, "daemon-reload"], [*control, "enable", UNIT]],
        stop=[*control, "stop", UNIT],
        start=[*control, "start", UNIT],
        unregister=[[*control, "disable", UNIT]],
        after_removal=[[*control, "daemon-reload"]],
        advice=[] if user else ["to keep it running after you log out: `loginctl enable-linger`"],
        home_mark=_quoted(f"MEMLANE_HOME={home}"),
        program_mark=run,
        needs_root=bool(user),
    )


def _quoted(text: str) -> str:
    return f'"{text.translate(_SYSTEMD_ESCAPES)}"'


def _launchd(home: Path, variables: dict[str, str], user: str | None) -> Service:
    job = {
        "Label": LABEL,
        "ProgramArguments": [program(), "serve"],
        "EnvironmentVariables": variables,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "StandardErrorPath": str(home / "node.log"),
        "Umask": 0o077,
    } | ({"UserName": user} if user else {})
    try:
        content = plistlib.dumps(job).decode()
    except ValueError:
        raise InvalidInput("launchd cannot hold a control character in a path or setting") from None
    folder = Path("/Library/LaunchDaemons") if user else Path.home() / "Library/LaunchAgents"
    file, domain = folder / f"{LABEL}.plist", "system" if user else f"gui/{os.getuid()}"
    return Service(
        home,
        file,
        content,
        register=[["launchctl", "enable", f"{domain}/{LABEL}"]],
        stop=["launchctl", "bootout", f"{domain}/{LABEL}"],
        start=["launchctl", "bootstrap", domain, str(file)],
        unregister=[],
        after_removal=[],
        advice=[] if user else ["if macOS asks, allow Python to use the local network"],
        home_mark=f"<string>{escape(str(home))}</string>",
        program_mark=f"<string>{escape(program())}</string>",
        needs_root=bool(user),
    )
