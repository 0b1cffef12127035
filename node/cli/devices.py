"""The `invite`, `join`, `sync` and `peer` commands."""

from functools import partial
from typing import Any

import click

from node.cli.asking import Json, JsonCommand, JsonGroup, call, call_with_progress, report
from node.cli.output import bold, dim, local_time, safe, table, warn
from node.cli.plans import carry_out, plan_options
from node.cli.status import print_peers

_GRANTS = {
    "admin": "read and write everything, invite, and remove members",
    "writer": "read everything, and write",
    "reader": "read everything",
    "keeper": "store and relay it, and read titles and tags but no body",
}


@click.command(cls=JsonCommand)
@click.option("--lane", help="By default personal.")
@click.option(
    "--role", type=click.Choice(list(_GRANTS)), help="By default admin in personal, else writer."
)
@click.option("--list", "listing", is_flag=True, help="List the codes that still work.")
@click.option("--cancel", is_flag=True, help="Cancel CODE, or every open code.")
@click.argument("code", required=False)
def invite(listing: bool, cancel: bool, code: str | None, **options: Any) -> None:
    """Print a code with which another device joins a lane.

    \b
    Example:
      memlane invite --role keeper
      memlane invite --cancel 7K2M
    """
    if (code and not cancel) or (listing and cancel):
        raise click.UsageError("give --list, or --cancel with or without a CODE")
    if listing:
        return report(call("invite/list"), partial(_print_invitations, "open"))
    if cancel:
        cancelled = call("invite/cancel", code=code, lane=options["lane"])
        return report(cancelled, partial(_print_invitations, "cancelled"))

    def render(answer: Json) -> None:
        click.echo(f"On the other device, run:\n\n  {bold('memlane join ' + answer['code'])}\n")
        role, lane = answer["role"], safe(answer["lane"])
        click.echo(f"It joins {lane} as {role}, and may {_GRANTS[role]}.")
        click.echo("The code works once, for ten minutes.")
        if answer["addresses"]:
            places = " or ".join(f"--at {address}" for address in answer["addresses"][:3])
            click.echo(dim(f"If it cannot find this device, add {places}"))

    return report(call("invite", **options), render)


def _print_invitations(state: str, answer: Json) -> None:
    rows = [
        [f"{each['slot']}-…", safe(each["lane"]), each["role"], local_time(each["expires"]), state]
        for each in answer["invitations"]
    ]
    if rows:
        table([["code", "lane", "role", "expires", ""], *rows])
    else:
        click.echo("No invitation is open.")


@click.command(cls=JsonCommand)
@click.argument("code")
@click.option("--at", metavar="HOST:PORT", help="The inviter's address, where mDNS does not reach.")
@click.option("--name", metavar="DEVICE", help="What the others will call this device.")
@click.option("--keep", is_flag=True, help="Keep the shards that either side had forgotten.")
@plan_options
def join(**options: Any) -> None:
    """Pair with the device that printed CODE.

    Joining another personal lane as admin merges this device's into it, after asking.

    \b
    Example:
      memlane join 7K2M-QX4D-9TBE
    """
    answer = carry_out("join", **options)
    inviter = safe(answer["inviter"])
    if not answer["complete"]:
        lost = f"the link to {inviter} was lost; the rest follows when it is back"
        warn(answer["trouble"] or lost)
    said = f"Joined {safe(answer['lane'])} as {answer['role']}, with {inviter}."
    report(answer, said)


@click.command(cls=JsonCommand)
def sync() -> None:
    """Wait until level with every reachable peer.

    Nodes sync by themselves; this is for scripts, and before closing a lid.

    \b
    Example:
      memlane sync
    """
    report(call_with_progress("sync"), print_peers)


@click.group(cls=JsonGroup)
def peer() -> None:
    """Add or remove an address to dial without mDNS.

    \b
    Example:
      memlane peer add server.example:7741
    """


@peer.command()
@click.argument("address", metavar="HOST:PORT")
def add(address: str) -> None:
    """Dial this address from now on.

    \b
    Example:
      memlane peer add server.example:7741
    """
    report(call("peer/add", address=address), f"Dialling {address}.")


@peer.command()
@click.argument("address", metavar="HOST:PORT")
def remove(address: str) -> None:
    """Stop dialling this address. The device stays a member.

    \b
    Example:
      memlane peer remove server.example:7741
    """
    report(call("peer/remove", address=address), f"Removed {address}.")
