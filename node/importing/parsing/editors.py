"""What VS Code and its relatives have in common."""

from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from node.importing.parsing.decoding import companion

VS_CODE = ("Code", "Code - Insiders", "VSCodium")


class Workspace(Struct):
    folder: str | None = None
    workspace: str | None = None


def workspace_folder(storage: Path) -> str:
    """The folder that a `workspaceStorage/<hash>` stands for, local or remote."""
    described = companion(storage / "workspace.json", Workspace) or Workspace()
    return folder_of(described.folder or (described.workspace or "").rpartition("/")[0])


def folder_of(uri: str) -> str:
    _, slash, path = uri.partition("://")[2].partition("/")
    return unquote(slash + path)
