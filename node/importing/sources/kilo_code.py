"""Kilo Code, from release 7: a fork of OpenCode that keeps the same database in its own folder."""

from collections import Counter
from collections.abc import Iterable, Iterator

from lanes.intake.drafts import Draft
from node.importing.parsing.conversation import text_digest
from node.importing.parsing.decoding import text_of
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading
from node.importing.sources.opencode import Stored, Thread, databases, read_database

_NAMES = ("kilo.db", "kilo-*.db", "opencode-*.db")  # earlier previews kept OpenCode's file name
_IMPORT_NOTICE = "This conversation was imported from an external session"


def places(home: Home) -> list[Place]:
    root = home.folder("XDG_DATA_HOME", ".local/share") / "kilo"
    return databases(root, _NAMES, home.environ.get("KILO_DB"))


def read(reading: Reading) -> Iterator[Draft]:
    return read_database(
        reading, lambda stored, thread: _known_by_time(_without_copies(stored), thread)
    )


def _without_copies(stored: Iterable[Stored]) -> list[Stored]:
    """Leave out what `/resume-claude` or `/resume-codex` copied, which ends with a notice."""
    own: list[Stored] = []
    for each in stored:
        own.append(each)
        if any(part.synthetic and _IMPORT_NOTICE in text_of(part.text) for part in each.parts):
            own.clear()
    return own


def _known_by_time(stored: list[Stored], thread: Thread) -> list[Stored]:
    """Name messages by what a fork keeps, which is not their ids.

    The opening prompt tells apart the subagents that were started in one millisecond.
    """
    parts = stored[0].parts if stored else []
    words = "".join(text_of(part.text) for part in parts if not part.synthetic)
    opening = thread.opening = thread.opening or text_digest(words)
    counts, renamed = Counter[str](), []
    for each in stored:
        name = f"{opening}/{each.created}/{each.message.role}"
        counts[name] += 1
        renamed.append(each._replace(record=f"{name}/{counts[name]}"))
    return renamed
