"""Asking the node, and asking the user."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from node.cli.output import warn
from node.client.connection import Client
from node.client.launcher import connect
from node.common.home import memlane_home
from protocol.errors import MemlaneError

Json = dict[str, Any]


def call(operation: str, /, **options: Any) -> Json:
    answer: Json = connect(memlane_home()).call(operation, **options)
    return answer


def call_with_progress(operation: str, /, **options: Any) -> Json:
    """Like `call`, with a bar on stderr if that is a terminal and the work takes a while."""
    if not sys.stderr.isatty():
        return call(operation, **options)
    from node.cli.progress import showing_progress

    client = connect(memlane_home())
    with showing_progress(Client(memlane_home())):
        answer: Json = client.call(operation, **options)
    return answer


class JsonCommand(click.Command):
    """A command that takes `--json`, and so prints its answer with `report`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.append(click.Option(["--json"], is_flag=True, help="Print one JSON object."))

    def invoke(self, ctx: click.Context) -> Any:
        ctx.meta["memlane.json"] = ctx.params.pop("json")
        return super().invoke(ctx)


class JsonGroup(click.Group):
    command_class = JsonCommand


def wants_json() -> bool:
    return bool(click.get_current_context().meta["memlane.json"])


def report(answer: Json, plain: str | Callable[[Json], None]) -> None:
    """Print the answer as JSON if the user asked for that. Otherwise print or call `plain`."""
    for warning in answer.get("warnings", ()):
        warn(warning)
    if wants_json():
        click.echo(json.dumps(answer))
    elif isinstance(plain, str):
        click.echo(plain)
    else:
        plain(answer)


def confirm(question: str) -> None:
    try:
        if click.confirm(question, err=True):
            return
    except click.Abort:
        click.echo(err=True)
    raise MemlaneError("nothing was changed: answer yes, or add --yes")


def working_directory() -> str | None:
    with suppress(OSError):  # The folder may have been deleted.
        return os.getcwd()
    return None
