"""capture, and the verbs that add to a shard."""

import sys
from typing import Any

import click

from node.cli.asking import Json, JsonCommand, call, report, working_directory
from node.cli.options import time_option
from node.cli.shards import SHORT_ID, print_shard
from node.common.streams import as_utf8
from node.common.text import count
from protocol.errors import InvalidInput
from protocol.limits import BODY_BYTES

_OUTCOMES = {
    "created": "Stored {id}.",
    "duplicate": "Already stored as {id}.",
    "forgotten": "Not stored: this was forgotten as {id}. `capture --revive` brings it back.",
}
_valid_until = time_option("--valid-until", "When it expires; a span such as 30d counts forwards.")


def print_stored(answer: Json) -> None:
    removed = (
        f" Removed {count(answer['redactions'], 'credential')}." if answer["redactions"] else ""
    )
    click.echo(_OUTCOMES[answer["status"]].format(id=answer["id"][:SHORT_ID]) + removed)


def text_or_stdin(given: str) -> str:
    if given != "-":
        return given
    data = as_utf8(sys.stdin.buffer).read(BODY_BYTES + 4)
    if len(data) > BODY_BYTES + 3:
        raise InvalidInput(f"the text is over the limit of {BODY_BYTES:,} bytes: split it")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").removesuffix("\n")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"the text is not UTF-8, at byte {error.start}: convert it") from None


@click.command(cls=JsonCommand)
@click.argument("text")
@click.option("--title", help="A title. It is not encrypted.")
@click.option("--tag", "tags", multiple=True, help="A tag, not encrypted; may be repeated.")
@click.option("--kind", help="Such as note or decision.")
@click.option("--lane", help="By default personal.")
@click.option("--domain", help="By default the working directory's project.")
@click.option("--all-projects", is_flag=True, help="It holds in every project.")
@click.option("--supersedes", metavar="ID", help="The shard that this one replaces.")
@click.option(
    "--sensitivity", type=click.Choice(["normal", "private", "secret"]), help="Who gets the body."
)
@time_option("--at", "When it happened; by default now.")
@_valid_until
@click.option("--utility", type=click.FloatRange(0, 1), help="How useful it is likely to be.")
@click.option("--revive", is_flag=True, help="Bring it back if it was forgotten or retracted.")
def capture(text: str, **options: Any) -> None:
    """Store one shard. With - for TEXT, read standard input.

    \b
    Example:
      memlane capture "Staging listens on 5433" --tag postgres --valid-until 90d
    """
    answer = call("capture", body=text_or_stdin(text), cwd=working_directory(), **options)
    report(answer, print_stored)


@click.command(cls=JsonCommand)
@click.argument("id")
@click.argument("text")
def amend(id: str, text: str) -> None:
    """Add a dated, searchable note to a shard.

    \b
    Example:
      memlane amend 3fa9c2d1 "Moved to 5434 in June"
    """
    report(call("amend", id=id, text=text_or_stdin(text)), print_shard)


@click.command(cls=JsonCommand)
@click.argument("id")
@click.option("--reason", help="Why.")
@click.option("--undo", is_flag=True, help="Bring a retracted shard back.")
def retract(**options: Any) -> None:
    """Withhold a shard from recall, and keep it.

    \b
    Example:
      memlane retract 3fa9c2d1 --reason "never was true"
    """
    report(call("retract", **options), print_shard)


@click.command(cls=JsonCommand)
@click.argument("id")
@_valid_until
def verify(**options: Any) -> None:
    """Record that a shard is still true. With no date, an expired shard stops expiring.

    \b
    Example:
      memlane verify 3fa9c2d1 --valid-until 90d
    """
    report(call("verify", **options), print_shard)


@click.command(cls=JsonCommand)
@click.argument("id")
@click.argument("verdict", type=click.Choice(["useful", "wrong", "none"]))
def mark(**options: Any) -> None:
    """Move a shard up or down in the ranking. `none` takes this device's marks back.

    \b
    Example:
      memlane mark 3fa9c2d1 useful
    """
    report(call("mark", **options), print_shard)
