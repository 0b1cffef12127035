"""The `backup` and `restore` commands."""

import os
import sys
from typing import Any

import click

from node.cli.asking import Json, JsonCommand, call_with_progress, report
from node.cli.output import local_time, safe, table
from node.cli.plans import carry_out, plan_options
from node.common.text import count
from protocol.errors import InvalidInput

_tenant_option = click.option("--tenant", help="This tenant's memory, in place of your own.")


@click.command(cls=JsonCommand)
@click.argument("file")
@_tenant_option
def backup(file: str, tenant: str | None) -> None:
    """Write the memory and its keys to one encrypted file.

    The passphrase is asked for, or read from MEMLANE_PASSPHRASE or standard input.

    \b
    Example:
      memlane backup ~/memlane.backup
    """

    def render(answer: Json) -> None:
        contents = f"{count(len(answer['lanes']), 'lane')} ({answer['bytes'] / 1e6:,.1f} MB)"
        click.echo(f"Backed up {contents} to {safe(answer['path'])}.")
        click.echo("Keep the passphrase: nothing else opens the file.")

    options = {"path": os.path.abspath(file), "passphrase": _passphrase(twice=True)}
    report(call_with_progress("backup", tenant=tenant, **options), render)


@click.command(cls=JsonCommand)
@click.argument("file")
@click.option("--revive", is_flag=True, help="Also bring back what was forgotten here.")
@click.option(
    "--keep", is_flag=True, help="Keep this device's shards that the backup had forgotten."
)
@click.option("--apart", is_flag=True, help="Restore its personal lane as a lane of its own.")
@_tenant_option
@plan_options
def restore(file: str, **options: Any) -> None:
    """Merge a backup into this memory.

    It asks first if that would hide or erase shards, or send them to other devices.
    The passphrase is asked for, or read from MEMLANE_PASSPHRASE or standard input.

    \b
    Example:
      memlane restore ~/memlane.backup
    """

    def render(answer: Json) -> None:
        click.echo(f"Merged {safe(answer['device'])}'s backup of {local_time(answer['time'])}.")
        rows = [[safe(lane["name"]), f"{lane['added']:,}"] for lane in answer["lanes"]]
        table([["lane", "entries added"], *rows])

    if not os.path.exists(file):  # This is checked before the user has to type a passphrase.
        raise InvalidInput(f"there is no file {os.path.abspath(file)}: check the path")
    options |= {"path": os.path.abspath(file), "passphrase": _passphrase(twice=False)}
    report(carry_out("restore", **options), render)


def _passphrase(twice: bool) -> str:
    if given := os.environ.get("MEMLANE_PASSPHRASE"):
        return given
    if sys.stdin.isatty():
        return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=twice, err=True))
    if line := sys.stdin.readline().rstrip("\r\n"):
        return line
    raise InvalidInput("no passphrase was given: set MEMLANE_PASSPHRASE, or pipe in one line")
