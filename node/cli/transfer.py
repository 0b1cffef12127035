"""The `scan`, `import` and `export` commands."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import click

from node.cli.asking import Json, JsonCommand, call, call_with_progress, report, working_directory
from node.cli.markdown_files import write_sessions
from node.cli.options import filter_options
from node.cli.output import safe, table, warn
from node.client.connection import NodeUnavailable
from node.client.launcher import connect
from node.common.home import memlane_home
from node.common.streams import as_utf8, print_json_lines
from node.common.text import count
from node.common.tools import folder_variables
from protocol.errors import InvalidInput, MemlaneError
from protocol.limits import MIB

_CHUNK_BYTES = MIB
_LINE_BYTES = 7 * MIB
_SHARD_ID = re.compile(rb'^{"id":"(\w+)"', re.MULTILINE)
_TOTALS = ("created", "duplicate", "forgotten", "skipped", "excluded", "redactions", "private")


def print_report(answer: Json) -> None:
    others = {
        "duplicate": "already stored",
        "forgotten": "forgotten before",
        "excluded": "excluded by the settings",
        "skipped": "not understood",
    }
    notes = [f"{answer[field]:,} {words}" for field, words in others.items() if answer[field]]
    notes += [f"{count(answer['redactions'], 'credential')} removed"] * bool(answer["redactions"])
    notes += [f"{count(answer['private'], 'private span')} left out"] * bool(answer["private"])
    aside = f" ({', '.join(notes)})" if notes else ""
    click.echo(f"Imported {count(answer['created'], 'shard')}{aside}.")


def warn_of_problems(answer: Json) -> None:
    for problem in answer["problems"]:
        place = [problem["file"], f"line {problem['line']}" if problem["line"] else ""]
        warn(f"{', '.join(filter(None, place))}: {problem['message']}")


def run_scan(**options: Any) -> Json:
    answer = call_with_progress("scan", variables=folder_variables(os.environ), **options)
    warn_of_problems(answer)
    return answer


def print_tools(answer: Json, field: str) -> None:
    rows = [
        [safe(tool), *(f"{counts[name]:,}" for name in ("found", field, "not_understood"))]
        for tool, counts in answer["tools"].items()
    ]
    if rows:
        table([["history", "files", field.replace("_", " "), "not understood"], *rows])
    else:
        click.echo("No agent's history was found.")


@click.command(cls=JsonCommand)
@click.option(
    "--tool", "tools", multiple=True, help="Only this tool, such as codex; may be repeated."
)
@click.option("--dry-run", is_flag=True, help="Show what would be imported, and store nothing.")
def scan(**options: Any) -> None:
    """Import what is new in the agents' histories.

    \b
    Example:
      memlane scan --tool claude-code --dry-run
    """

    def render(answer: Json) -> None:
        print_tools(answer, "would_import" if options["dry_run"] else "imported")
        if not options["dry_run"]:
            print_report(answer)

    report(run_scan(**options), render)


@click.command("import", cls=JsonCommand)
@click.argument("source", metavar="FILE|FOLDER|URL")
@click.option("--lane", help="By default personal.")
@click.option("--revive", is_flag=True, help="Also bring back what was forgotten.")
def import_(source: str, **options: Any) -> None:
    """Import JSON Lines, chat exports, Markdown or YouTube.

    With - for FILE, read JSON Lines from standard input. Rows that cannot be read are named, the
    rest are imported, and the exit status is 1.

    \b
    Example:
      memlane import chatgpt-export.zip
    """
    if source == "-":
        answer = _import_stream(sys.stdin.buffer, options)
    elif os.path.exists(source) and not os.path.isfile(source) and not os.path.isdir(source):
        with open(source, "rb") as pipe:  # The node cannot open this process's pipes.
            answer = _import_stream(pipe, options)
    else:
        path = source if "://" in source else os.path.realpath(source)
        answer = call_with_progress("import", path=path, **options)
    warn_of_problems(answer)
    report(answer, print_report)
    if answer["skipped"]:
        raise MemlaneError(f"{answer['skipped']:,} could not be read: mend them, and import again")


@click.command(cls=JsonCommand)
@click.option(
    "--markdown",
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a Markdown file for each session there instead.",
)
@filter_options
def export(folder: Path | None, **options: Any) -> None:
    """Print live shards as JSON Lines, unencrypted.

    If the log is damaged, every intact shard is printed, and the exit status is 1.

    \b
    Example:
      memlane export > memory.jsonl
      memlane export --markdown notes --project . --after 30d
    """
    filters = {name: given for name, given in options.items() if given not in (None, (), False)}
    if folder:
        answer = write_sessions(folder, filters | {"cwd": working_directory()})
        report(answer, f"Wrote {count(len(answer['files']), 'session')} to {safe(str(folder))}.")
        return
    home, client, written = memlane_home(), None, set[str]()
    try:
        client = connect(home)
        _print_whole_lines(
            client.pieces(client.open("export", cwd=working_directory(), **filters)), written
        )
    except MemlaneError as error:
        names_damage = "doctor --salvage" in str(error)
        was_refused = client and not names_damage and not isinstance(error, NodeUnavailable)
        if was_refused or not (home / "keys").exists():
            raise
        if filters.keys() - {"lane"}:  # Ignoring a filter would print more than was asked for.
            advice = "filters need the node, but `memlane export` without them reads the files"
            raise MemlaneError(f"{error} ({advice})") from error
        from node.cli.salvage import export_from_files  # It brings the whole of the storage code.

        lane = options["lane"]
        export_from_files(home, lane, written, error, is_damaged=names_damage or bool(client))


def _print_whole_lines(pieces: Iterator[bytes], ids: set[str]) -> None:
    """The shards' ids are noted, so that another source can go on where this one breaks off."""
    rest = b""
    for piece in pieces:
        lines, newline, rest = (rest + piece).rpartition(b"\n")
        ids.update(found.decode() for found in _SHARD_ID.findall(lines))
        print_json_lines(lines + newline)
    sys.stdout.buffer.flush()


def _import_stream(stream: IO[bytes], options: Json) -> Json:
    total: Json = call("import", lines="", **options)
    for first_line, lines in _chunks(as_utf8(stream)):
        answer = call("import", lines=lines, first_line=first_line, **options)
        total |= {name: total[name] + answer[name] for name in _TOTALS}
        total["warnings"] = list(dict.fromkeys([*total["warnings"], *answer["warnings"]]))
        total["problems"] = [*total["problems"], *answer["problems"]][:50]
    return total


def _chunks(stream: IO[bytes]) -> Iterator[tuple[int, str]]:
    line = 1
    while chunk := stream.read(_CHUNK_BYTES) + (rest := stream.readline(_LINE_BYTES)):
        if len(rest) == _LINE_BYTES:
            line += chunk.count(b"\n")
            raise InvalidInput(f"line {line} is over {_LINE_BYTES:,} bytes")
        try:
            yield line, chunk.decode()
        except UnicodeDecodeError as error:
            line += chunk.count(b"\n", 0, error.start)
            raise InvalidInput(f"line {line} is not UTF-8: convert it, and import again") from None
        line += chunk.count(b"\n")
