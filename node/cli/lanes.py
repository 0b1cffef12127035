"""The `lane` and `share` commands."""

import shlex
from typing import Any

import click

from node.cli import members
from node.cli.asking import JsonCommand, JsonGroup, call, report, working_directory
from node.cli.output import safe
from node.cli.plans import carry_out, plan_options
from node.cli.revising import print_stored
from node.cli.status import print_lanes
from node.common.text import count

_lane = click.argument("lane")


def _change(operation: str, **options: Any) -> None:
    answer = carry_out(operation, **options)
    summary = safe(answer["summary"])
    report(answer, f"{summary[0].upper()}{summary[1:]}.")


@click.group("lane", cls=JsonGroup, commands=members.COMMANDS)
def group() -> None:
    """Make lanes, and manage who is in them.

    \b
    Example:
      memlane lane create team && memlane invite --lane team
    """


@group.command("list")
def list_() -> None:
    """List this device's lanes.

    \b
    Example:
      memlane lane list
    """
    report(call("lane/list"), print_lanes)


@group.command()
@_lane
def create(lane: str) -> None:
    """Make a lane, with this device as its admin.

    \b
    Example:
      memlane lane create team
    """
    said = safe(f"Made {lane}. `memlane invite --lane {shlex.quote(lane)}` lets another device in.")
    report(call("lane/create", lane=lane), said)


@group.command()
@_lane
@click.option("--keep", is_flag=True, help="First copy what this device wrote there into personal.")
@plan_options
def leave(**options: Any) -> None:
    """Leave a lane, and erase this device's copy.

    \b
    Example:
      memlane lane leave team
    """
    _change("lane/leave", **options)


@group.command()
@_lane
@plan_options
def erase(**options: Any) -> None:
    """Erase now what a mass forget, a join or a restore has hidden.

    \b
    Example:
      memlane lane erase personal
    """
    _change("lane/erase", **options)


@group.command()
@_lane
@click.option("--unredact", is_flag=True, help="Also the text that a redaction removed.")
@plan_options
def rescue(**options: Any) -> None:
    """Bring back what a mass forget, a join or a restore has hidden.

    \b
    Example:
      memlane lane rescue personal
    """
    _change("lane/rescue", **options)


@click.command(cls=JsonCommand)
@click.argument("id", required=False)
@click.option("--project", help="All of this project, but for private and retracted shards.")
@click.option("--session", metavar="ID", help="All of this session, with the same exceptions.")
@click.option("--outcomes", is_flag=True, help="Also the results of its commands.")
@click.option("--lane", required=True, help="The lane to copy into.")
@plan_options
def share(**options: Any) -> None:
    """Copy a shard, a session or a project, with its history, into another lane.

    \b
    Example:
      memlane share 3fa9c2d1 --lane team
      memlane share --project shop --lane team
    """
    answer = carry_out("share", cwd=working_directory(), **options)
    report(answer, print_stored if answer["id"] else f"Shared {count(answer['shared'], 'shard')}.")
