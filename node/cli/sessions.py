"""The `sessions`, `blame` and `handoff` commands, and how sessions look in a terminal."""

import os
import textwrap
from typing import Any

import click

from node.cli.asking import Json, JsonCommand, call, report, working_directory
from node.cli.options import filter_options, limit_option, time_option
from node.cli.output import bold, dim, local_time, safe
from node.common.text import count, safe_lines

# Agents set these for the commands that they run.
_LIVE_SESSION_VARIABLES = ("CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID")
_offset_option = click.option("--offset", type=click.IntRange(0), default=0, help="Skip this many.")


def print_sessions(sessions: list[Json]) -> None:
    click.echo("\n\n".join("\n".join(_session_lines(session)) for session in sessions))


def show_session(session: str, as_of: str | None) -> None:
    whole = page = call("show/session", session=session, as_of=as_of, limit=5000)
    while (offset := page["next_offset"]) is not None:
        page = call("show/session", session=session, as_of=as_of, limit=5000, offset=offset)
        whole |= {"turns": whole["turns"] + page["turns"], "next_offset": None}
    report(whole, _print_transcript)


def _session_lines(session: Json) -> list[str]:
    name = click.style(safe(session["short_id"]), fg="cyan")
    details = [session[field] for field in ("agent", "device", "project", "branch")]
    for noun, field in (("file", "files"), ("commit", "commits")):
        details += [count(len(session[field]), noun)] * bool(session[field])
    said = session["recap"]
    if "prompt" in session:
        said = f"Changed {session['path']}" + f" for: {session['prompt']}" * bool(session["prompt"])
    return [
        f"{name}  {local_time(session['ended'])}  {bold(safe(session['title']))}",
        dim(safe("  " + " · ".join(filter(None, [*details, *session["pull_requests"][-1:]])))),
        *textwrap.wrap(
            safe(said),
            100,
            initial_indent="  ",
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        ),
    ]


def _print_transcript(transcript: Json) -> None:
    pieces = ["\n".join(_session_lines(transcript["session"]))]
    for turn in transcript["turns"]:
        pieces += [dim("\n\n(something here was forgotten)")] * turn["forgotten_before"]
        if not turn["continues"]:
            who = [turn["subagent"] and "subagent", turn["role"], turn["form"]]
            who += [turn["kind"] != "import" and turn["kind"], turn["failed"] and "FAILED"]
            when = f"{turn['id'][:8]}  {local_time(turn['event_time'])}"
            pieces.append(f"\n\n{bold(safe(' '.join(filter(None, who))))}  {dim(when)}\n")
        why = "retracted" if turn["retraction"] else turn["sensitivity"]
        pieces.append(dim(f"({why})") if turn["withheld"] else safe_lines(turn["body"]))
        pieces += [f"\namended: {safe_lines(n['text'])}" for n in turn["amendments"] if n["text"]]
    click.echo("".join(pieces))


def _print_found(answer: Json) -> None:
    if answer["sessions"]:
        print_sessions(answer["sessions"])
    else:
        click.echo("No session found.", err=True)


@click.command(cls=JsonCommand)
@limit_option(20)
@_offset_option
@filter_options
def sessions(**options: Any) -> None:
    """List sessions, newest first.

    \b
    Example:
      memlane sessions --project . --after 7d
    """
    report(call("sessions", cwd=working_directory(), **options), _print_found)


@click.command(cls=JsonCommand)
@click.argument("path")
@limit_option(20)
@_offset_option
@filter_options
def blame(**options: Any) -> None:
    """List the sessions that changed a file, and why.

    PATH is the file's path, or any end of it.

    \b
    Example:
      memlane blame checkout/locks.py
    """
    report(call("blame", cwd=working_directory(), **options), _print_found)


@click.command(cls=JsonCommand)
@click.argument("session", required=False)
@click.option("--project", help="This project's latest; by default the working directory's.")
@click.option("--branch", help="The latest on this git branch.")
@click.option("--agent", help="The latest of this agent, such as codex.")
@click.option("--lane", help="The latest in this lane; by default personal.")
@click.option("--private", is_flag=True, help="Include private shards' text.")
@time_option("--as-of", "As this node knew it then.")
def handoff(**options: Any) -> None:
    """Print what another agent needs to carry on.

    Without SESSION, it is made from this project's latest session.

    \b
    Example:
      codex "$(memlane handoff)"
    """
    live = next(filter(None, map(os.environ.get, _LIVE_SESSION_VARIABLES)), "")
    answer = call("handoff", cwd=working_directory(), live=live, **options)
    report(answer, answer["text"])
