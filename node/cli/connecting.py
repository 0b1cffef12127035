"""The `connect` and `disconnect` commands."""

import json

import click

from node.cli.asking import Json, JsonCommand, wants_json
from node.cli.output import safe
from protocol.errors import MemlaneError

_OTHER_NAMES = {
    "claude": "claude-code",
    "gemini": "gemini-cli",
    "copilot": "copilot-cli",
    "qwen": "qwen-code",
    "vs-code": "vscode",
    "vscode-chat": "vscode",
}


def _read_agents(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[str]:
    from node.client.connect.clients import CLIENTS

    names = [_OTHER_NAMES.get(name.lower(), name.lower()) for name in given]
    if unknown := [name for name in names if name not in CLIENTS]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(CLIENTS)}")
    return list(dict.fromkeys(names))


agents_argument = click.argument("agents", metavar="[AGENT]...", nargs=-1, callback=_read_agents)
dry_run_option = click.option("--dry-run", is_flag=True, help="Only say what would change.")


@click.command(cls=JsonCommand)
@agents_argument
@dry_run_option
def connect(agents: list[str], dry_run: bool) -> None:
    """Let your agents use the memory.

    Adds an MCP server and hooks to each agent's own settings, and allows the read-only tools
    where the agent would ask. Run it again after an upgrade. An AGENT is claude-code, codex,
    gemini-cli, cursor, copilot-cli, opencode, cline, vscode, qwen-code, claude-desktop, windsurf
    or zed; by default, all that are installed.

    \b
    Example:
      memlane connect codex
    """
    from node.client.connect.clients import CLIENTS
    from node.client.connect.connecting import installed

    agents = agents or installed()
    if not agents:
        raise MemlaneError(f"found no coding agent here: name one of {', '.join(CLIENTS)}")
    _change(agents, True, dry_run)


@click.command(cls=JsonCommand)
@agents_argument
@dry_run_option
def disconnect(agents: list[str], dry_run: bool) -> None:
    """Take memlane out of your agents' settings. The memory stays.

    \b
    Example:
      memlane disconnect cursor
    """
    from node.client.connect.clients import CLIENTS

    _change(agents or list(CLIENTS), False, dry_run)


def _change(agents: list[str], connecting: bool, dry_run: bool) -> None:
    """Connect or disconnect each agent. One agent's broken file does not stop the others."""
    from node.client.connect.clients import CLIENTS
    from node.client.connect.connecting import apply, plan

    def say(line: str) -> None:
        click.echo(safe(line), err=wants_json())

    verbs = ("would add", "adding", "to") if connecting else ("would remove", "removing", "from")
    done: list[Json] = []
    failures: dict[str, str] = {}
    for agent in agents:
        try:
            changes = plan(agent, connecting)
            for change in changes:
                parts = " and ".join(change.parts)
                say(f"{agent}: {verbs[not dry_run]} {parts} {verbs[2]} {change.path}")
                if not dry_run:
                    apply(change)
                done.append({"agent": agent, "file": str(change.path), "parts": change.parts})
            if not changes:
                say(f"{agent}: {'already' if connecting else 'not'} connected")
        except (MemlaneError, OSError) as error:
            failures[agent] = str(error)
    if connecting and done and not dry_run:
        steps = dict.fromkeys(CLIENTS[change["agent"]]().next_step for change in done)
        say(" ".join(["New sessions will use memlane.", *filter(None, steps)]))
    if wants_json():
        click.echo(json.dumps({"changes": done, "failures": failures, "dry_run": dry_run}))
    if failures:
        raise MemlaneError("; ".join(failures.values()))
