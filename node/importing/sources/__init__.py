"""Readers of other tools' histories, a module per tool. They yield drafts and store nothing."""

from collections.abc import Iterator
from importlib import import_module
from typing import Protocol, cast

from lanes.intake.drafts import Draft
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading


class Source(Protocol):
    """What the module of each tool in TOOLS offers."""

    def places(self, home: Home) -> list[Place]:
        """Where the tool may keep histories, whether or not they exist."""

    def read(self, reading: Reading) -> Iterator[Draft]:
        """The messages of one file that are new since `reading.state`, which it then advances."""


def source(tool: str) -> Source:
    return cast(Source, import_module(f"{__name__}.{tool.replace('-', '_')}"))
