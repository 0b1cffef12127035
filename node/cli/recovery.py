"""The `recovery-key` and `recover` commands."""

import sys
from typing import Any

import click

from node.cli.asking import Json, JsonCommand, report, wants_json
from node.cli.output import bold, safe, warn
from node.cli.plans import carry_out, plan_options
from node.common.text import count
from protocol.errors import InvalidInput, MemlaneError


@click.command("recovery-key", cls=JsonCommand)
@plan_options
def recovery_key(**options: Any) -> None:
    """Print a code that gets the memory back after a loss.

    Keep it in a password manager. It is shown once, and replaces any earlier code.

    \b
    Example:
      memlane recovery-key
    """

    def render(answer: Json) -> None:
        click.echo(f"Keep this code away from your devices:\n\n  {bold(answer['code'])}\n")
        click.echo(f"It covers {safe(', '.join(answer['lanes']))}, and lanes that you add later.")
        click.echo("With it, `memlane recover` on a new machine gets them from any other member.")
        click.echo("So could anyone else who has it. It is not stored, and cannot be shown again.")

    report(carry_out("recovery-key", **options), render)


@click.command(cls=JsonCommand)
@click.option("--at", metavar="HOST:PORT", help="A member's address, where mDNS does not reach.")
@click.option("--revoke", metavar="DEVICE", multiple=True, help="Then revoke this lost device.")
@click.option("--keep", is_flag=True, help="Keep the shards that either side had forgotten.")
@plan_options
def recover(revoke: tuple[str, ...], **options: Any) -> None:
    """Get the memory back with a recovery code.

    The code is asked for, or read from standard input. In a terminal, it then offers to revoke each
    of your other devices. --yes revokes only those that --revoke names.

    \b
    Example:
      memlane recover --at server:7741 --revoke old-laptop
    """
    answer = carry_out("recover", code=_code(), **options)
    if not wants_json():
        lanes = safe(", ".join(answer["lanes"]))
        click.echo(f"Recovered {lanes}, with {count(answer['shards'], 'shard')}.")
    answer["revoked"] = _revoke_lost(answer["others"], revoke, options["yes"])
    answer["others"] = [other for other in answer["others"] if other not in answer["revoked"]]
    report(answer, _print_devices)
    left = {other["device"] for other in answer["others"]}
    gone = {other["device"] for other in answer["revoked"]} - left
    if missed := sorted(set(revoke) - gone):
        raise MemlaneError(
            f"the memory is recovered, but {', '.join(missed)} was not revoked: "
            "`memlane lane members personal` lists the devices, and `memlane lane revoke` asks"
        )


def _code() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Recovery code", hide_input=True, err=True))
    if line := next(filter(str.strip, sys.stdin), None):
        return line
    raise InvalidInput("no recovery code was given: type it at the prompt, or pipe it in")


def _revoke_lost(others: list[Json], named: tuple[str, ...], yes: bool) -> list[Json]:
    """Each revoke has a plan of its own. One no spares that device in every lane."""
    is_offering = sys.stdin.isatty() and not (named or yes)
    revoked, spared = [], set()
    for other in others if yes or not wants_json() else ():
        device = other["device"]
        if device not in spared and (device in named or is_offering):
            if is_offering:
                click.echo(f"\nIf {safe(device)} was lost or stolen, revoke it now.", err=True)
            try:
                carry_out("lane/revoke", lane=other["lane"], member=other["key"], yes=yes)
                revoked.append(other)
            except MemlaneError as error:
                spared.add(device)
                warn(f"{device} stays a member" + f": {error}" * yes)
    return revoked


def _print_devices(answer: Json) -> None:
    for other in answer["revoked"]:
        click.echo(safe(f"Revoked {other['device']} in {other['lane']}."))
    if answer["others"]:
        click.echo("These devices are still members. For any that was lost or stolen, run:")
    for other in answer["others"]:
        click.echo(safe(f"  {other['command']}  # {other['role']}"))
