"""The `forget` command."""

from typing import Any

import click

from node.cli.asking import (
    JsonCommand,
    call,
    call_with_progress,
    confirm,
    report,
    working_directory,
)
from node.cli.options import yes_option
from node.cli.shards import print_hits
from node.common.text import count


@click.command(cls=JsonCommand)
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--matching", metavar="TEXT", help="Every shard that holds this text, in any case.")
@click.option("--project", help="Every shard of this project: a name, a domain or a folder.")
@click.option("--lane", help="With --matching or --project: only in this lane.")
@yes_option
def forget(yes: bool, **options: Any) -> None:
    """Erase shards, on every device. Shows them and asks first.

    \b
    Example:
      memlane forget --matching "acme-internal.example"
    """
    ways = (options["ids"] or None, options["matching"], options["project"])
    if sum(way is not None for way in ways) != 1:
        raise click.UsageError("give ids, or --matching, or --project")
    options["cwd"] = working_directory()
    if not yes:
        preview = call("forget", **options)
        options["as_of"] = preview["as_of"]
        if matched := preview["matched"]:
            print_hits(preview["preview"], err=True)
            if more := matched - len(preview["preview"]):
                click.echo(f"\n… and {more:,} more", err=True)
            confirm(f"\nErase {count(matched, 'shard')} on every device?")
    answer = call_with_progress("forget", yes=True, **options)
    report(answer, f"Forgot {count(answer['forgotten'], 'shard')}.")
