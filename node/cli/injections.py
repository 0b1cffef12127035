"""The `injections` command."""

from typing import Any

import click

from node.cli.asking import Json, JsonCommand, call, report
from node.cli.options import limit_option
from node.cli.output import dim, local_time, safe


@click.command(cls=JsonCommand)
@click.option("--session", help="Only this session's, by its id or the start of it.")
@limit_option(20)
def injections(**options: Any) -> None:
    """List what the hooks have told agents, newest first.

    `memlane show ID` prints a shard that is listed. The setting hooks_off silences a hook.

    \b
    Example:
      memlane injections --limit 5
    """
    report(call("injections", **options), _print)


def _print(answer: Json) -> None:
    if not answer["injections"]:
        click.echo("No hook has said anything yet.")
    for each in answer["injections"]:
        where = " · ".join(filter(None, [each["agent"], each["project"], each["session"][:8]]))
        said = each["receipt"].removeprefix("memlane: ")
        click.echo(safe(f"{local_time(each['at'])}  {each['moment']:8}  {said}"))
        sources = [shard[:12] for shard in each["ids"]]
        sources += [f"session {session[:8]}" for session in each["sessions"]]
        click.echo(dim(safe(f"  {where} · {each['bytes']:,} bytes · {', '.join(sources)}")))
