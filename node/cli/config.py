"""The `config` command."""

import json
import os

import click
import msgspec

from node.cli.asking import Json, JsonCommand, report
from node.cli.output import safe
from node.client.launcher import connect
from node.common.home import memlane_home
from protocol.errors import MemlaneError


@click.command(cls=JsonCommand)
@click.argument("key", required=False)
@click.argument("value", required=False)
@click.option("--unset", is_flag=True, help="Take KEY out of the file.")
def config(key: str | None, value: str | None, unset: bool) -> None:
    """Show or change settings.

    A value is checked before it is saved. A list is words between commas, or TOML, and replaces
    the old one. The key `routes.PROJECT` stands for one route.

    \b
    Example:
      memlane config exclude_projects "client-*,diary"
      memlane config routes.shop team
    """

    def render(answer: Json) -> None:
        if key is None:
            click.echo(safe(f"# {answer['file']}"))
        for name, setting in answer["settings"].items():
            variable = answer["overridden"].get(name)
            source = f"  # from {variable}" if variable else ""
            click.echo(safe(f"{name} = {json.dumps(setting, ensure_ascii=False)}{source}"))

    try:
        client = connect(memlane_home())
    except MemlaneError as error:
        answer = _without_node(key, value, unset)
        answer["warnings"].append(f"the node did not start with the settings as they were: {error}")
    else:
        answer = client.call("config", key=key, value=value, unset=unset)
    report(answer, render)


def _without_node(key: str | None, value: str | None, unset: bool) -> Json:
    """A setting, such as a port that is taken, may be the very reason that the node is down."""
    from node.operations.config import Config, describe, save
    from node.operations.configuration import Configuration

    request, home = Config(key=key, value=value, unset=unset), memlane_home()
    if unset or value is not None:
        save(home / "config.toml", request)
    answer: Json = msgspec.to_builtins(describe(Configuration(home, os.environ), request))
    return answer
