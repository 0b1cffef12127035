"""The `lane` commands that concern members."""

from typing import Any

import click

from node.cli.asking import Json, JsonCommand, call, call_with_progress, confirm, report
from node.cli.options import yes_option
from node.cli.output import local_time, safe, table

_lane = click.argument("lane")


def _print_members(answer: Json) -> None:
    noted = [(m, "this device" if m["this_device"] else "") for m in answer["members"]]
    noted += [(member, "removed") for member in answer["removed"]]
    rows = [[safe(m["name"]), m["key"][:12], m["role"], note] for m, note in noted]
    table([["member", "key", "role", ""], *rows])


def _change(operation: str, yes: bool, **options: Any) -> None:
    """Preview, ask, and then do it."""
    if not yes and not (preview := call(operation, **options))["done"]:
        for held in preview["envelopes"]:
            entries = f"{held['entries']} entries, {held['forgets']} of them forgets"
            which = f"{held['id'][:12]}  {local_time(held['learned_time'])}  {held['device']}"
            click.echo(safe(f"{which}: {'; '.join([entries, *held['facts']])}"), err=True)
        confirm(f"{_sentence(preview)}. Go on?")
    answer = call_with_progress(operation, yes=True, **options)
    report(answer, f"{_sentence(answer)}.")


def _sentence(change: Json) -> str:
    summary = safe(change["summary"])
    return summary[0].upper() + summary[1:]


@click.command(cls=JsonCommand)
@_lane
def members(lane: str) -> None:
    """List a lane's members.

    \b
    Example:
      memlane lane members personal
    """
    report(call("lane/members", lane=lane), _print_members)


@click.command(cls=JsonCommand)
@_lane
@click.argument("member")
@yes_option
def revoke(**options: Any) -> None:
    """Remove a member, by name or key, for good.

    \b
    Example:
      memlane lane revoke personal old-laptop
    """
    _change("lane/revoke", **options)


@click.command(cls=JsonCommand)
@_lane
@click.argument("envelopes", nargs=-1, metavar="[ENVELOPE]...")
@yes_option
def accept(**options: Any) -> None:
    """Let what a removed member wrote last take effect.

    Envelopes that change the roster are accepted only when named.

    \b
    Example:
      memlane lane accept personal
    """
    _change("lane/accept", **options)


@click.command(cls=JsonCommand)
@_lane
@click.option("--without", metavar="MEMBER", help="Undo what this member did while held.")
@click.option("--name", help="The new lane's name. By default it takes over the old one's.")
def fork(**options: Any) -> None:
    """Carry the shards into a new lane, with only this device in it.

    \b
    Example:
      memlane lane fork personal --without stolen-laptop
    """

    def render(answer: Json) -> None:
        click.echo(f"{safe(answer['lane'])} is now a new lane: invite your other devices to it.")
        click.echo("The old lane is kept until you leave it: see `memlane lane list`.")

    report(call_with_progress("lane/fork", **options), render)


COMMANDS = (members, revoke, accept, fork)
