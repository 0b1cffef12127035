"""How shards look in a terminal."""

import os
import sys
import textwrap

import click

from node.cli.asking import Json
from node.cli.output import bold, dim, local_time, safe
from node.common.text import safe_lines

SHORT_ID = 8
# `safe` removes both characters from text, so they can mark where a match starts and ends.
_OPEN, _CLOSE = "\x01", "\x02"


def heading(shard: Json, clock: str = "event_time") -> str:
    date = ("~" if shard["time_estimated"] and clock == "event_time" else "") + local_time(
        shard[clock]
    )
    flags = [shard["state"]] * (shard["state"] != "live")
    flags += [shard["sensitivity"]] * (shard["sensitivity"] != "normal")
    tags = [f"#{tag}" for tag in shard["tags"]]
    origin = [*tags, shard["role"], f"{shard['device']}/{shard['lane']}"]
    parts = [
        click.style(shard["id"][:SHORT_ID], fg="cyan"),
        date,
        bold(safe(shard["title"])) if shard["title"] else "",
        click.style(" ".join(flags), fg="red") if flags else "",
        dim(safe("  ".join(filter(None, origin)))),
    ]
    return "  ".join(filter(None, parts))


def hit_lines(hit: Json, clock: str = "event_time") -> list[str]:
    lines = [heading(hit, clock), *_wrapped(_marked(hit))]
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
