"""The `tenant` commands."""

import click

from node.cli.asking import Json, JsonGroup, call, confirm, report
from node.cli.options import yes_option
from node.cli.output import local_time, safe, table


@click.group(cls=JsonGroup)
def tenant() -> None:
    """Give other people a memory of their own on this server.

    \b
    Example:
      memlane tenant add research
    """


def _print_endpoint(answer: Json) -> None:
    for name in ("url", "certificate", "fingerprint"):
        if answer[name]:
            click.echo(f"{name + ':':13}{safe(answer[name])}")


@tenant.command()
@click.argument("name")
def add(name: str) -> None:
    """Make a tenant, and print its token this once.

    \b
    Example:
      memlane tenant add research
    """

    def render(answer: Json) -> None:
        click.echo(f"Added {answer['name']}. The token is not stored, and is not shown again.\n")
        click.echo(f"{'token:':13}{answer['token']}")
        _print_endpoint(answer)

    report(call("tenant/add", name=name), render)


@tenant.command("list")
def list_() -> None:
    """List the tenants, and where they connect.

    \b
    Example:
      memlane tenant list
    """

    def render(answer: Json) -> None:
        rows = [[t["name"], local_time(t["added"]), safe(t["folder"])] for t in answer["tenants"]]
        if rows:
            table([["tenant", "added", "folder"], *rows])
        else:
            click.echo("There are no tenants: `memlane tenant add NAME` makes one.")
        _print_endpoint(answer)

    report(call("tenant/list"), render)


@tenant.command()
@click.argument("name")
@click.option("--erase", is_flag=True, help="Delete the tenant's memory too.")
@yes_option
def remove(name: str, erase: bool, yes: bool) -> None:
    """Revoke a tenant's token at once. Its memory is kept.

    \b
    Example:
      memlane tenant remove research
    """
    if erase and not yes:
        confirm(f"Delete all that {safe(name)} has stored, for good?")
    answer = call("tenant/remove", name=name, erase=erase)
    fate = "is deleted" if answer["erased"] else f"is kept in {safe(answer['folder'])}"
    report(answer, f"The token of {answer['name']} is revoked. Its memory {fate}.")
