"""The `forget` and `redact` commands."""

import sys
from typing import Any

import click

from node.cli.asking import (
    JsonCommand,
    report,
    working_directory,
)
from node.cli.plans import carry_out, plan_options
from node.cli.revising import text_or_stdin
from node.common.text import count


@click.command(cls=JsonCommand)
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--matching", metavar="TEXT", help="Every shard that holds this text, in any case.")
@click.option("--project", help="Every shard of this project: a name, a domain or a folder.")
@click.option("--session", metavar="ID", help="Every shard of this session.")
@click.option("--lane", help="Only in this lane.")
@click.option("--copies", is_flag=True, help="Also identical and shared copies.")
@click.option("--exclude", is_flag=True, help="With --project: also stop importing it.")
@plan_options
def forget(**options: Any) -> None:
    """Erase shards, on every device. Shows them and asks first.

    \b
    Example:
      memlane forget --matching "acme-internal.example"
    """
    ways = (options["ids"] or None, options["matching"], options["project"], options["session"])
    if sum(way is not None for way in ways) != 1:
        raise click.UsageError("give ids, or --matching, or --project, or --session")
    answer = carry_out("forget", cwd=working_directory(), **options)
    report(answer, f"Forgot {count(answer['forgotten'], 'shard')}.")


@click.command(cls=JsonCommand)
@plan_options
def redact(**options: Any) -> None:
    """Remove one text, such as a pasted password, from every shard.

    The text is asked for without being shown, or read from standard input, so that it reaches no
    file and no command line.

    \b
    Example:
      memlane redact
    """
    if sys.stdin.isatty():
        text = click.prompt("Text to remove", hide_input=True, err=True)
    else:
        text = text_or_stdin("-")
    answer = carry_out("redact", text=text, **options)
    report(answer, f"Redacted {count(answer['redacted'], 'shard')}.")
