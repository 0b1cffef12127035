"""How shards look in a terminal."""

import os
import sys
import textwrap

import click

from node.cli.asking import Json
from node.cli.output import bold, dim, local_time, safe
from node.common.text import safe_lines
from node.common.wording import by_session, label_of

SHORT_ID = 8
_TITLE_CHARS = 60
# `safe` removes both characters from text, so they can mark where a match starts and ends.
_OPEN, _CLOSE = "\x01", "\x02"


def _date(shard: Json, clock: str = "event_time") -> str:
    is_estimated = shard["time_estimated"] and clock == "event_time"
    return "~" * is_estimated + local_time(shard[clock])


def _flags(shard: Json) -> str:
    flags = [shard["state"]] * (shard["state"] != "live")
    flags += [shard["sensitivity"]] * (shard["sensitivity"] != "normal")
    return click.style(" ".join(flags), fg="red") if flags else ""


def heading(shard: Json, clock: str = "event_time") -> str:
    tags = [f"#{tag}" for tag in shard["tags"]]
    origin = [*tags, shard["role"], f"{shard['device']}/{shard['lane']}"]
    parts = [
        click.style(shard["id"][:SHORT_ID], fg="cyan"),
        _date(shard, clock),
        bold(safe(shard["title"])) if shard["title"] else "",
        _flags(shard),
        dim(safe("  ".join(filter(None, origin)))),
    ]
    return "  ".join(filter(None, parts))


def print_passages(hits: list[Json]) -> None:
    """Print hits under their sessions, each with what came with it."""
    blocks = []
    for group in by_session(hits, _session_key):
        if not _is_of_session(group[0]):
            blocks.append(hit_lines(group[0]))
            continue
        blocks.append(lines := [_session_line(group[0])])
        for hit in group:
            lines += _passage_lines(hit, group[0], "")
            lines += (
                _passage_lines(hit["prompt"], group[0], "in reply to ") if hit["prompt"] else []
            )
            lines += [line for h in hit["sequel"] for line in _passage_lines(h, group[0], "then ")]
    click.echo("\n\n".join(map("\n".join, blocks)))


def _is_of_session(hit: Json) -> bool:
    return bool(hit["thread"] and hit["role"])


def _session_key(hit: Json) -> tuple[str, ...]:
    session = hit["session"] or hit["thread"]
    return (session, hit["lane"], hit["device"]) if _is_of_session(hit) else (hit["id"],)


def _session_line(hit: Json) -> str:
    session = f"session {hit['session_short_id']}"
    origin = [session, hit["agent"], hit["project"], f"{hit['device']}/{hit['lane']}"]
    title = bold(safe(textwrap.shorten(hit["session_title"], _TITLE_CHARS, placeholder="…")))
    parts = [title if hit["session_title"] else "", _date(hit), dim(safe("  ".join(origin)))]
    return "  ".join(filter(None, parts))


def _passage_lines(hit: Json, first: Json, relation: str) -> list[str]:
    label = label_of(*(hit[name] for name in ("kind", "role", "form", "failed", "exit_status")))
    is_titled = hit["title"] not in (hit["agent"], f"{hit['agent']} · {hit['project']}")
    parts = [
        click.style(hit["id"][:SHORT_ID], fg="cyan"),
        _date(hit) if _date(hit)[:10] != _date(first)[:10] else "",
        bold(safe(hit["title"])) if is_titled and hit["title"] else "",
        _flags(hit),
        dim(safe("  ".join([*(f"#{tag}" for tag in hit["tags"]), relation + label]))),
    ]
    return ["  ".join(filter(None, parts)), *_text_lines(hit)]


def hit_lines(hit: Json, clock: str = "event_time") -> list[str]:
    return [heading(hit, clock), *_text_lines(hit)]


def _text_lines(hit: Json) -> list[str]:
    lines = _wrapped(_marked(hit))
    for note in hit["amendments"][-2:]:
        lines += _wrapped(f"amended {local_time(note['event_time'])}: {safe(note['text'][:240])}")
    lines += [f"  {dim(_link(link))}" for link in hit["links"]]
    if hit["signals"]:
        parts = ", ".join(f"{name} {part:+.2f}" for name, part in hit["signals"].items())
        lines.append(dim(f"  score {hit['score']:.2f}: {parts}"))
    return lines


def print_hits(hits: list[Json], clock: str = "event_time", err: bool = False) -> None:
    click.echo("\n\n".join("\n".join(hit_lines(hit, clock)) for hit in hits), err=err)


def print_shard(shard: Json) -> None:
    for neighbour in shard.get("before", ()):
        click.echo("\n".join(dim(click.unstyle(line)) for line in hit_lines(neighbour)) + "\n")
    click.echo(heading(shard))
    facts = [
        f"learned {local_time(shard['learned_time'])}",
        shard["kind"],
        shard["domain"],
        shard["source"],
    ]
    for label, field in (("valid until", "valid_until"), ("verified", "last_verified")):
        facts += [f"{label} {local_time(shard[field])}"] if shard[field] else []
    facts += [f"{verdict} ×{shard[verdict]}" for verdict in ("useful", "wrong") if shard[verdict]]
    facts += map(_link, shard["links"])
    click.echo(dim(safe(" · ".join(filter(None, facts)))) + "\n")
    click.echo(dim(_withheld(shard)) if shard["withheld"] else safe_lines(shard["body"]).rstrip())
    notes = [("amended", note) for note in shard["amendments"]]
    for verb, note in notes + [("retracted", shard["retraction"])] * bool(shard["retraction"]):
        click.echo(bold(f"\n{verb} {local_time(note['event_time'])} on {safe(note['device'])}"))
        click.echo(safe_lines(note["text"]).rstrip(), nl=bool(note["text"]))
    for neighbour in shard.get("after", ()):
        click.echo("\n" + "\n".join(dim(click.unstyle(line)) for line in hit_lines(neighbour)))


def _link(link: Json) -> str:
    return f"{safe(link['relation']).replace('_', ' ')} {link['id'][:SHORT_ID]}"


def _withheld(shard: Json) -> str:
    return f"(secret: `memlane show {shard['id'][:SHORT_ID]}` prints it)"


def _marked(hit: Json) -> str:
    if hit["withheld"]:
        return _withheld(hit)
    text, pieces, at = hit["excerpt"], [], 0
    for start, end in hit["matches"]:
        pieces += [safe(text[at:start]), _OPEN, safe(text[start:end]), _CLOSE]
        at = end
    return "".join([*pieces, safe(text[at:])]).strip()


def _wrapped(text: str) -> list[str]:
    on_terminal = sys.stdout.isatty()
    width = min(os.get_terminal_size().columns or 100, 110) if on_terminal else 110
    lines = textwrap.wrap(text, max(width, 20), initial_indent="  ", subsequent_indent="  ")
    start, stop = ("\x1b[1;33m", "\x1b[0m") if on_terminal and not os.getenv("NO_COLOR") else "«»"
    return [line.replace(_OPEN, start).replace(_CLOSE, stop) for line in lines]
