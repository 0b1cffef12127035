"""The `service` commands."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from node.cli.asking import Json, JsonGroup, report
from node.cli.output import safe, warn
from node.client.connection import Client, require_loopback
from node.common.home import memlane_home
from protocol.errors import MemlaneError

if TYPE_CHECKING:
    from node.client.service.units import Service

HEALTH_SECONDS = 8


def _service_options(command: Callable[..., None]) -> Callable[..., None]:
    managers = click.Choice(["systemd", "launchd"])
    for option in (
        click.option("--dry-run", is_flag=True, help="Show what would be done, and do nothing."),
        click.option("--manager", type=managers, help="By default, this system's."),
        click.option(
            "--system", is_flag=True, help="For the whole machine; needs root. Not on Windows."
        ),
    ):
        command = option(command)
    return command


def _service(manager: str | None, system: bool) -> "Service":
    from node.client.service.units import describe_service

    return describe_service(memlane_home(), os.environ, manager, system)


def _print_plan(answer: Json) -> None:
    verb = "write" if answer["content"] else "delete"
    click.echo(f"Would {verb} {safe(answer['file'])}\n\n{answer['content']}".rstrip())
    click.echo("\nand run:")
    for command in answer["commands"]:
        click.echo(f"  {safe(command)}")


@click.group(cls=JsonGroup)
def service() -> None:
    """Keep the node running, from each login on.

    \b
    Example:
      memlane service install
    """


@service.command()
@_service_options
def install(dry_run: bool, **options: Any) -> None:
    """Start the node now, at each login, and after a crash.

    \b
    Example:
      memlane service install --dry-run
    """
    from node.client.service import manager

    answer = manager.install(_service(**options), dry_run)
    report(answer, _print_plan if dry_run else f"Installed {safe(answer['file'])}.")


@service.command()
@_service_options
def remove(dry_run: bool, **options: Any) -> None:
    """Stop the service and delete its file. The memory stays.

    \b
    Example:
      memlane service remove
    """
    from node.client.service import manager

    answer = manager.remove(_service(**options), dry_run)
    said = f"Removed {safe(answer['file'])}." if answer["done"] else "None is installed."
    report(answer, _print_plan if dry_run else said)


@service.command()
def check() -> None:
    """Exit with 0 if the node is running and healthy. Never starts it.

    \b
    Example:
      memlane service check
    """
    require_loopback()
    answer = Client(memlane_home(), HEALTH_SECONDS).call("health")
    report(answer, answer["status"])
    advice = f"failing: {', '.join(answer['failing'])}; run `memlane doctor`"
    if answer["status"] == "failing":
        raise MemlaneError(advice)
    if answer["failing"]:
        warn(advice)
