"""The `model` commands."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from node.cli.asking import Json, JsonGroup, call, report
from node.common.home import memlane_home
from node.common.model_download import RELEASE, download_wheel
from node.common.text import count


@click.group(cls=JsonGroup)
def model() -> None:
    """Add the embedding model, where it was not installed.

    \b
    Example:
      memlane model add
    """


@model.command()
@click.argument("file", required=False)
def add(file: str | None) -> None:
    """Add the built-in model, so that recall also goes by meaning.

    This downloads WordLlama's own release (19 MB) from your package index, checks its two data
    files, and keeps them in memlane's home. Offline, FILE is a wheel of wordllama 0.4.0.post1 for
    any system.

    \b
    Example:
      memlane model add
      memlane model add ~/Downloads/wordllama-0.4.0.post1-cp313-cp313-win_amd64.whl
    """

    def render(answer: Json) -> None:
        said = "Added the model." if answer["added"] else "The model is there already."
        if waiting := answer["unembedded"]:
            said += f" The node is embedding {count(waiting, 'shard')} in the background."
        click.echo(said)

    if file is not None or call("status")["built_in_model"]:
        report(call("model/add", path=file and os.path.abspath(file)), render)
        return
    # The command downloads, since a node that runs as a service lacks this shell's proxy settings.
    # Such a node may also have a /tmp of its own.
    click.echo(f"Downloading {RELEASE} ...", err=True)
    with TemporaryDirectory(prefix="download-", dir=memlane_home()) as folder:
        report(call("model/add", path=str(download_wheel(Path(folder)))), render)
