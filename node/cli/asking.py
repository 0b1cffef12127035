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


def report(answer: Json, as_json: bool, render: Callable[[Json], None]) -> None:
    for warning in answer.get("warnings", ()):
        warn(warning)
    if as_json:
        click.echo(json.dumps(answer))
    else:
        render(answer)


def confirm(question: str) -> None:
    try:
        if click.confirm(question, err=True):
            return
    except click.Abort:
        click.echo(err=True)
    raise MemlaneError("nothing was changed: answer yes, or add --yes")


def working_directory() -> str | None:
    with suppress(OSError):  # it may have been deleted
        return os.getcwd()
    return None
