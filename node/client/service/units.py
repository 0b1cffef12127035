"""What systemd, launchd or Windows is told: one file, and the commands that load and unload it."""

import json
import os
import plistlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from node.common.command_lines import join_words
from node.common.home import program
from node.common.settings import Settings
from node.common.tools import folder_variables
from protocol.errors import InvalidInput

UNIT, LABEL = "memlane.service", "memlane.node"
MANAGERS = ("windows",) if os.name == "nt" else ("systemd", "launchd")
_RUN_KEY = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run"
_RUN_CHARS = 260  # Windows ignores a longer command in that key.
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
    start_stays: bool = False  # The start command is itself what keeps the node running.


def describe_service(
    home: Path, environ: Mapping[str, str], manager: str | None, system: bool
) -> Service:
    if manager and manager not in MANAGERS:
        raise InvalidInput(f"this system has no {manager}: leave --manager out")
    names = [f"MEMLANE_{field.upper()}" for field in Settings.__struct_fields__]
    names += folder_variables(environ)  # A service has no shell to tell it where histories are.
    variables = {"MEMLANE_HOME": str(home)} | {n: environ[n] for n in names if environ.get(n)}
    if sys.platform == "win32":
        if system:
            raise InvalidInput("on Windows the node starts when you log on: leave --system out")
        return _windows(home, variables)
    user = _owner(home) if system else None
    if manager == "launchd" if manager else sys.platform == "darwin":
        return _launchd(home, variables, user, os.getuid())
    return _systemd(home, variables, user)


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


def _launchd(home: Path, variables: dict[str, str], user: str | None, uid: int) -> Service:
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
    file, domain = folder / f"{LABEL}.plist", "system" if user else f"gui/{uid}"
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


def _windows(home: Path, variables: dict[str, str]) -> Service:
    """The user's own Run key needs no administrator, and is listed among the startup apps."""
    file = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local")
    file /= "memlane-service.json"
    # -P keeps a `node` folder in the working folder from being imported.
    python = str(Path(sys.executable).with_name("pythonw.exe"))
    start = [python, "-P", "-m", "node.client.service.watchdog", str(file)]
    if len(at_log_on := join_words(start)) > _RUN_CHARS:
        raise InvalidInput(f"Windows cannot start {python}: install memlane at a shorter path")
    reg, value = os.path.expandvars(r"%SYSTEMROOT%\System32\reg.exe"), [_RUN_KEY, "/v", "memlane"]
    return Service(
        home,
        file,
        json.dumps({"program": program(), "variables": variables}, indent=2) + "\n",
        register=[[reg, "add", *value, "/d", at_log_on, "/f"]],
        stop=[program(), "down"],
        start=start,
        # Deleting fails if the user has removed the value already, so it is first written again.
        unregister=[[reg, "add", *value, "/f"], [reg, "delete", *value, "/f"]],
        after_removal=[],
        advice=[],
        home_mark=f'"MEMLANE_HOME": {json.dumps(str(home))}',
        program_mark=json.dumps(program()),
        needs_root=False,
        start_stays=True,
    )
