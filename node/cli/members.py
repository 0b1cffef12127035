"""The `lane` commands that concern members."""

from typing import Any

import click

from node.cli.asking import Json, JsonCommand, call, report
from node.cli.output import local_time, safe, table
from node.cli.plans import carry_out, plan_options
from node.common.times import as_utc

_lane = click.argument("lane")


def _print_members(answer: Json) -> None:
    noted = [
        (m, "this device" * m["this_device"] + "a code, not a device" * m["recovery_key"])
        for m in answer["members"]
    ]
    noted += [(member, "removed") for member in answer["removed"]]
    rows = [[safe(m["name"]), m["key"][:12], m["role"], note] for m, note in noted]
    table([["member", "key", "role", ""], *rows])


def _print_summary(answer: Json) -> None:
    summary = safe(answer["summary"])
    click.echo(f"{summary[0].upper()}{summary[1:]}.")


def _print_held(answer: Json) -> None:
    for held in answer["envelopes"]:
        entries = [f"{held['entries']} entries, {held['forgets']} of them forgets"]
        said = entries * bool(held["entries"]) + held["facts"] + ["declined"] * held["declined"]
        which = f"{held['id'][:12]}  {local_time(held['learned_time'])}  {held['device']}"
        click.echo(safe(f"{which}: {'; '.join(said) or 'keys only'}"))
        for sample in held["samples"]:
            click.echo(f"  {safe(sample)}")
    if not answer["envelopes"]:
        click.echo(f"Nothing is held in {safe(answer['lane'])}.")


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
@plan_options
def revoke(**options: Any) -> None:
    """Remove a member, by name or key, for good.

    \b
    Example:
      memlane lane revoke personal old-laptop
    """
    report(carry_out("lane/revoke", **options), _print_summary)


@click.command(cls=JsonCommand)
@_lane
@click.argument("member")
@click.argument("role", type=click.Choice(["admin", "writer", "reader", "keeper"]))
@plan_options
def role(**options: Any) -> None:
    """Raise or lower a member's role.

    \b
    Example:
      memlane lane role team ana-laptop admin
    """
    report(carry_out("lane/role", **options), _print_summary)


@click.command(cls=JsonCommand)
@_lane
def held(lane: str) -> None:
    """Show what a removed member wrote last, which has no effect.

    \b
    Example:
      memlane lane held personal
    """
    report(call("lane/held", lane=lane), _print_held)


@click.command(cls=JsonCommand)
@_lane
@click.argument("envelopes", nargs=-1, metavar="[ENVELOPE]...")
def decline(**options: Any) -> None:
    """Stop reporting held envelopes on this device.

    They stay held, and `lane accept` still takes them by their ids.

    \b
    Example:
      memlane lane decline personal
    """
    report(call("lane/decline", **options), _print_summary)


@click.command(cls=JsonCommand)
@_lane
@click.argument("envelopes", nargs=-1, metavar="[ENVELOPE]...")
@plan_options
def accept(**options: Any) -> None:
    """Let what a removed member wrote last take effect.

    Envelopes that change the roster are accepted only when named.

    \b
    Example:
      memlane lane accept personal
    """
    report(carry_out("lane/accept", **options), _print_summary)


@click.command(cls=JsonCommand)
@_lane
@click.option(
    "--without", metavar="MEMBER", multiple=True, help="Undo what this member hid or changed."
)
@click.option(
    "--as-of",
    metavar="TIME",
    help="Leave out what arrived later: all of it, or with --without only those members' part.",
)
@click.option("--name", help="The new lane's name. By default it takes over the old one's.")
@plan_options
def fork(as_of: str | None, **options: Any) -> None:
    """Carry the shards into a new lane, with only this device in it.

    \b
    Example:
      memlane lane fork personal --without stolen-laptop
    """
    # The node may be in another time zone, and a span such as `2d` must not move while it asks.
    if as_of is not None and not as_of.startswith("@"):
        as_of = as_utc(as_of)
    report(carry_out("lane/fork", as_of=as_of, **options), _print_summary)


@click.command(cls=JsonCommand)
def rekey() -> None:
    """Take new keys in a copied home, so that its original can be revoked.

    Most copies do this by themselves. A disk image cannot tell that it is one.

    \b
    Example:
      memlane lane rekey
    """
    answer = call("lane/rekey")
    report(answer, "\n".join(map(safe, answer["steps"])) or "This device is in no lane now.")


COMMANDS = (members, role, revoke, rekey, held, accept, decline, fork)
