"""The `recall`, `show`, `history` and `timeline` commands."""

import os
from typing import Any

import click

from node.cli.asking import Json, JsonCommand, call, report, wants_json, working_directory
from node.cli.options import filter_options, limit_option, time_option
from node.cli.output import local_time, safe, table, warn
from node.cli.sessions import print_sessions, show_session
from node.cli.shards import print_hits, print_passages, print_shard
from node.common.wording import doubts, tokens_for

_NAMING_FILTERS = ("lane", "project", "domain", "tags", "kind", "agent", "user", "machine", "role")
_NAMES_OFFERED = 8
_BYTES_PER_TOKEN = 3.2  # This is less than for agents, as lines are indented and matches marked.
# Agents set one of these for the commands that they run.
_AGENTS_VARIABLES = ("CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "CURSOR_AGENT", "OPENCODE")


def _print_nothing_found(options: Json) -> None:
    click.echo("Nothing found.", err=True)
    for name in _NAMING_FILTERS:
        if given := options[name]:
            _warn_if_unknown(name, given)


def _warn_if_unknown(name: str, given: str | tuple[str, ...]) -> None:
    """Warn of a filter that no shard passes, since a misspelt one looks like an empty memory."""
    if call("timeline", limit=1, cwd=working_directory(), retracted=True, **{name: given})["hits"]:
        return
    if name == "lane":
        known = [lane["name"] for lane in call("lane/list")["lanes"]]
    else:
        known = [value for value, _ in call("facets")["facets"].get(name, ())]
    offered = ", ".join(known[:_NAMES_OFFERED]) + ", …" * (len(known) > _NAMES_OFFERED)
    value = given if isinstance(given, str) else " and ".join(given)
    warn(f"no shard has the {name} {value}" + (f"; this device knows {offered}" if known else ""))


@click.command(cls=JsonCommand)
@click.argument("query", nargs=-1, required=True)
@limit_option(10)
@filter_options
@click.option("--explain", is_flag=True, help="Show each signal's part of the score.")
def recall(query: tuple[str, ...], **options: Any) -> None:
    """Search the memory.

    A TIME is an ISO date or time, epoch seconds, a day such as yesterday, or a span ago such as
    7d. A lower --limit gives longer passages.

    \b
    Example:
      memlane recall "why did checkout deadlock" --after 2026-03-01
    """

    def render(found: Json) -> None:
        if found["sessions"]:
            print_sessions(found["sessions"])
            return
        if not found["hits"]:
            _print_nothing_found(options)
        judged = bool(found["hits"]), found["confident"], found["unknown_words"]
        for doubt in doubts(" ".join(query), *judged):
            click.echo(safe(doubt), err=not found["hits"])
        if found["hits"]:
            print_passages(found["hits"])
        if found["more"]:
            click.echo(f"\n{found['more']} more: raise --limit.", err=True)

    room = None if wants_json() else int(_BYTES_PER_TOKEN * tokens_for(options["limit"]))
    live = not any(map(os.getenv, _AGENTS_VARIABLES))
    asked = {"query": " ".join(query), "cwd": working_directory(), "max_bytes": room, "live": live}
    report(call("recall", **asked, **options), render)


@click.command(cls=JsonCommand)
@click.argument("id", required=False)
@click.option("--session", metavar="ID", help="Print this whole session instead.")
@time_option("--as-of", "As this node knew it then.")
@click.option(
    "--context",
    "-C",
    type=click.IntRange(0, 500),
    default=2,
    show_default=True,
    help="Neighbours on each side.",
)
def show(session: str | None, **options: Any) -> None:
    """Print one shard in its thread, or a whole session.

    \b
    Example:
      memlane show 3fa9c2d1
      memlane show --session 7c23d898
    """
    if (session is None) == (options["id"] is None):
        raise click.UsageError("Give a shard's ID, or --session with a session's.")
    if session is None:
        report(call("show", **options), print_shard)
    else:
        show_session(session, options["as_of"])


@click.command(cls=JsonCommand)
@click.argument("id")
def history(id: str) -> None:
    """List all that happened to a shard.

    \b
    Example:
      memlane history 3fa9c2d1
    """

    def render(answer: Json) -> None:
        rows = [["what", "device", "written", "learned", ""]]
        for event in answer["events"]:
            written = local_time(event["event_time"]) if event["event_time"] else "-"
            learned, effect = local_time(event["learned_time"]), event["effect"]
            said = safe(event["text"])[:60] if effect == "applied" else f"({effect})"
            rows.append([event["kind"], safe(event["device"]), written, learned, said])
        table(rows)

    report(call("history", id=id), render)


@click.command(cls=JsonCommand)
@click.option(
    "--by",
    type=click.Choice(["event", "learned"]),
    default="event",
    show_default=True,
    help="Which time.",
)
@limit_option(20)
@click.option("--offset", type=click.IntRange(0), default=0, help="Skip this many.")
@click.option("--oldest-first", is_flag=True, help="Start from the beginning.")
@filter_options
def timeline(**options: Any) -> None:
    """List shards by time, newest first.

    \b
    Example:
      memlane timeline --project . --after 7d
    """

    def render(found: Json) -> None:
        if found["hits"]:
            print_hits(found["hits"], f"{options['by']}_time")
        else:
            _print_nothing_found(options)

    report(call("timeline", cwd=working_directory(), **options), render)
