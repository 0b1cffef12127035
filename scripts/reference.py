"""Write docs/cli.md and docs/settings.md from the code. With --check, fail if they are stale."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import get_args, get_type_hints

import click
import msgspec

from node.cli import memlane
from node.common.settings import NEED_RESTART, Settings

DOCS = Path(__file__).resolve().parent.parent / "docs"
NOTICE = "<!-- Written by scripts/reference.py. -->\n"

COMMANDS = """# Commands

Every command that reports takes `--json`, and then prints one JSON object on standard output.
Progress and warnings go to standard error. The exit status is 0 for success, which includes no
hits; 1 for a failure, with one line that names the cause; and 2 for wrong usage.

An `ID` may be any unique start of one. A `TIME` is an ISO date or time (local, if it has no zone),
epoch seconds, or a span such as `7d` (`s`, `m`, `h`, `d`, `w`, `y`). A date means its first
moment. A command that needs the node starts it.
"""

SETTINGS = """# Settings

All state and settings are in one folder, the home: `MEMLANE_HOME`, or by default
`~/.local/share/memlane`, `~/Library/Application Support/memlane` or `%LOCALAPPDATA%\\memlane`.

Settings go in `config.toml` there. Each is also a variable, such as `MEMLANE_MDNS=0`, which wins
over the file. In a variable, a list is words between commas, or TOML. `memlane config` shows the
settings, and `memlane config KEY VALUE` checks one and saves it.

A setting applies when it is saved, except those marked *restart*, which apply after `memlane down`;
`status` names any that are waiting. While the file has a mistake, importing and routing are paused
and `status` says why. [Projects](projects.md) has the details, and explains exclusions and routes.

```toml
exclude_projects = ["client-*"]

[routes]
"example.org/acme/shop" = "team"
```

| Key | Default | Meaning |
|---|---|---|
"""


def commands(group: click.Group, parent: click.Context) -> Iterator[str]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        assert command is not None
        context = click.Context(command, parent, name, terminal_width=96, help_option_names=[])
        if isinstance(command, click.Group):
            yield from commands(command, context)
        else:
            title = context.command_path.removeprefix("memlane ")
            yield f"\n## {title}\n\n```\n{command.get_help(context)}\n```\n"


def settings() -> Iterator[str]:
    hints = get_type_hints(Settings, include_extras=True)
    for field in msgspec.structs.fields(Settings):
        default = "{}" if field.default is msgspec.NODEFAULT else json.dumps(field.default)
        meaning = get_args(hints[field.name])[1].description
        restart = " *restart*" if field.name in NEED_RESTART else ""
        yield f"| `{field.name}` | `{default}` | {meaning}{restart} |\n"


def main() -> None:
    root = click.Context(memlane, info_name="memlane")
    pages = {
        DOCS / "cli.md": NOTICE + COMMANDS + "".join(commands(memlane, root)),
        DOCS / "settings.md": NOTICE + SETTINGS + "".join(settings()),
    }
    for path, text in pages.items():
        if "--check" not in sys.argv:
            path.write_text(text, "utf-8")
        elif path.read_text("utf-8") != text:
            sys.exit(f"{path.name} is stale: run scripts/reference.py")


if __name__ == "__main__":
    main()
