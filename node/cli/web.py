"""The `ui` command."""

import os
import sys

import click

from node.cli.asking import Json, JsonCommand, call, report

_DESKTOP_SIGNS = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")


@click.command(cls=JsonCommand)
@click.option("--no-open", is_flag=True, help="Print the link instead of opening a browser.")
@click.option("--sign-out", is_flag=True, help="Sign every browser out instead.")
def ui(no_open: bool, sign_out: bool) -> None:
    """Open the web app, to browse and correct the memory.

    The link signs one browser in. It works once, for two minutes.

    \b
    Example:
      memlane ui
    """

    def render(answer: Json) -> None:
        if no_open or not _open(answer["url"]):
            click.echo(answer["url"])
        else:
            click.echo("Opened memlane in your browser. `memlane ui --no-open` prints a link.")

    if sign_out:
        report(call("web/signout"), "Signed every browser out.")
    else:
        report(call("web/link"), render)


def _open(url: str) -> bool:
    import webbrowser

    # With no display it would start a text browser, which cannot run the app.
    is_desktop = sys.platform in ("darwin", "win32") or any(map(os.environ.get, _DESKTOP_SIGNS))
    return is_desktop and webbrowser.open(url)
