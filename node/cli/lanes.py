"""The `lane` and `share` commands."""

import shlex
from typing import Any

import click

from node.cli import members
from node.cli.asking import JsonCommand, JsonGroup, call, report
from node.cli.options import yes_option
from node.cli.output import safe
from node.cli.revising import print_stored
from node.cli.status import print_lanes

_lane = click.argument("lane")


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
@yes_option
def leave(**options: Any) -> None:
    """Leave a lane, and erase this device's copy.

    \b
    Example:
      memlane lane leave team
    """
    members._change("lane/leave", **options)


@group.command()
@_lane
@yes_option
def erase(**options: Any) -> None:
    """Confirm another device's mass forget now.

    \b
    Example:
      memlane lane erase personal
    """
    members._change("lane/erase", **options)


@group.command()
@_lane
@yes_option
def rescue(**options: Any) -> None:
    """Undo what is not yet erased of another device's mass forget.

    \b
    Example:
      memlane lane rescue personal
    """
    members._change("lane/rescue", **options)


@click.command(cls=JsonCommand)
@click.argument("id")
@click.option("--lane", required=True, help="The lane to copy it into.")
def share(**options: Any) -> None:
    """Copy a shard, with its history, into another lane.

    \b
    Example:
      memlane share 3fa9c2d1 --lane team
    """
    report(call("share", **options), print_stored)
