"""Writing to a terminal. Remembered text passes through `safe`, so it cannot drive one."""

import re
from collections.abc import Sequence
from datetime import datetime

import click

from node.common.text import safe_lines


def safe(text: str) -> str:
    """Return the text on one line, with nothing in it that a terminal would obey."""
    return re.sub(r"\s*\n\s*|\t", " ", safe_lines(text))


def dim(text: str) -> str:
    return click.style(text, dim=True)


def bold(text: str) -> str:
    return click.style(text, bold=True)


def warn(text: str) -> None:
    click.echo(f"{click.style('note:', fg='yellow')} {safe(text)}", err=True)


def local_time(iso: str) -> str:
    moment = datetime.fromisoformat(iso)
    return f"{moment.astimezone() if 1970 < moment.year < 3000 else moment:%Y-%m-%d %H:%M}"


def table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    """Print rows, of which the first is the heading. Cells must have passed through `safe`."""
    widths = [max(len(click.unstyle(cell)) for cell in cells) for cells in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        padded = (c + " " * (w - len(click.unstyle(c))) for c, w in zip(row, widths, strict=True))
        line = "  ".join(padded).rstrip()
        click.echo(indent + (line if number else dim(line)))
