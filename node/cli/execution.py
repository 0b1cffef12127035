"""The `exec` command."""

from typing import Any

import click

from node.cli.asking import Json, JsonCommand, call, report, working_directory
from node.cli.output import bold, dim, safe
from node.common.command_lines import join_words
from node.common.text import safe_lines
from protocol.errors import MemlaneError


@click.command("exec", context_settings={"allow_interspersed_args": False}, cls=JsonCommand)
@click.argument("command", nargs=-1, required=True)
@click.option("--batch", is_flag=True, help="Take each argument as a command of its own.")
@click.option("--find", help="In long output, also show the lines with this text.")
@click.option("--timeout", type=float, help="Seconds for each command.  [default: 30]")
@click.option("--excerpt-chars", type=int, help="For all commands together.  [default: 2000]")
def execute(command: tuple[str, ...], batch: bool, **options: Any) -> None:
    """Run a command, and print a short redacted excerpt.

    It is off until config.toml has `exec = true`. Commands run here, with no shell and without
    your environment. The denylist is only a speed bump, and the subprocess is no security
    sandbox: a command can do whatever you can. Options go before the command.

    \b
    Example:
      memlane exec --find FAILED make test
      memlane exec --batch "git status" "git log -5"
    """
    if batch:
        options["commands"] = command
    else:
        options["command"] = command[0] if len(command) == 1 else join_words(command)

    def render(answer: Json) -> None:
        for ran in answer["results"]:
            click.echo(bold(f"$ {safe(ran['command'])}"))
            click.echo(safe_lines(ran["excerpt"]), nl=bool(ran["excerpt"]))
            click.echo(dim(f"[{ran['summary']}]"))

    answer = call("exec", cwd=working_directory(), **options)
    report(answer, render)
    for ran in answer["results"]:
        if ran["exit_code"] != 0:
            raise MemlaneError(f"`{ran['command']}` failed ({ran['summary']})")
