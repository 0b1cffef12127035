"""Options that several commands take."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def _read_time(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    """A time with no zone is in the caller's zone, which need not be the node's."""
    if text is None:
        return None
    from node.common.times import as_utc

    return as_utc(text, ahead=param.name == "valid_until")


def time_option(name: str, help: str) -> Callable[[Command], Command]:
    return click.option(name, metavar="TIME", callback=_read_time, help=help)


def limit_option(default: int) -> Callable[[Command], Command]:
    allowed, help = click.IntRange(1, 1000), "At most this many."
    return click.option(
        "--limit", "-n", type=allowed, default=default, show_default=True, help=help
    )


def filter_options(command: Command) -> Command:
    options = [
        time_option("--as-of", "Only what this node had learned by then."),
        time_option("--after", "Only what happened at or after then."),
        time_option("--before", "Only what happened before then."),
        click.option("--lane", help="Only this lane."),
        click.option("--domain", help="Only this domain."),
        click.option("--project", help="Only this project: a name, a domain or a folder."),
        click.option("--tag", "tags", multiple=True, help="Only with this tag; may be repeated."),
        click.option("--kind", help="Only this kind, such as note, decision or import."),
        click.option("--agent", help="Only from this agent, such as claude-code."),
        click.option("--user", help="Only from this user account."),
        click.option("--machine", help="Only from this device."),
        click.option("--role", help="Only what the user, or the assistant, said."),
        click.option("--session", metavar="ID", help="Only this session, with its subagents."),
        click.option("--file", metavar="PATH", help="Only the turns that changed this file."),
        click.option("--branch", help="Only on this git branch."),
        click.option("--retracted", is_flag=True, help="Include retracted shards."),
    ]
    for option in reversed(options):
        command = option(command)
    return command
