"""Finds history files, and works out which of them hold something new."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from node.importing.jobs import Mark, Task
from node.importing.parsing.places import Home, Place, Stamp, database_stamp, file_stamp
from node.importing.rules import Rules
from node.importing.sources import source
from protocol.errors import InvalidInput, NotFound

_KINDS_NAMED = 12


class Site(NamedTuple):
    tool: str
    place: Place


class Found(NamedTuple):
    site: Site
    stamp: Stamp


def sites(tools: Iterable[str], home: Home) -> list[Site]:
    """Return these tools' existing history folders, each once however many links lead to it."""
    unique = {
        (os.path.realpath(place.root), place.patterns): Site(tool, place)
        for tool in tools
        for place in source(tool).places(home)
        if os.path.isdir(place.root)
    }
    return list(unique.values())


def find(where: Iterable[Site], rules: Rules) -> dict[str, Found]:
    return {
        path: Found(site, stamp)
        for site in where
        for path, stamp in site.place.files()
        if is_text(path) and not rules.excludes_path(path)
    }


def history_tasks(
    found: Mapping[str, Found], marks: Mapping[str, Mark], rules: Rules
) -> list[Task]:
    tasks = []
    for path, (site, stamp) in found.items():
        mark = marks.get(path)
        is_upgrade = mark is not None and not mark.is_current
        if mark is None or is_upgrade or mark.rules not in ("", rules.digest):
            mark = Mark(site.tool, is_current=True)
        elif mark.stamp == stamp:
            continue
        growth = stamp[0] - mark.stamp[0]
        # A database shrinks at a WAL checkpoint, which does not mean that it must be read again.
        is_known_database = bool(mark.state) and site.place.stamp is database_stamp
        size = max(growth, 0) if growth > 0 or is_known_database else stamp[0]
        tasks.append(Task("history", path, size, stamp, mark, is_upgrade=is_upgrade))
    return tasks


def import_tasks(target: str, rules: Rules, marks: Mapping[str, Mark] | None) -> list[Task]:
    """With `marks`, an Aider history is bookmarked, and one that has grown is resumed."""
    from node.importing.parsing.following import intact_bytes
    from node.importing.sources import aider
    from node.importing.sources.files import within

    if target.lower().startswith(("http://", "https://")):
        return [Task("url", target)]
    path = Path(target).absolute()
    if rules.excludes_path(str(path)):
        raise InvalidInput(f"{target} is excluded from import: change exclude_paths to import it")
    try:
        wanted, passed_over = within(path) if path.is_dir() else ([path], [])
        passed_over += (each for each in wanted if not is_text(str(each)))
        paths = map(str, wanted)
        stamps = {p: file_stamp(p) for p in paths if is_text(p) and not rules.excludes_path(p)}
    except FileNotFoundError:
        raise NotFound(f"there is no file or folder {target}: check the path") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", "not a path")
        raise InvalidInput(f"cannot read {target} ({reason}): name a file or a folder") from None
    if not stamps:
        raise InvalidInput(f"{target} holds no notes or chat export: name one file instead")
    tasks = [Task("file", path, stamp[0], stamp) for path, stamp in stamps.items()]
    for task in tasks:
        if marks is not None and task.target.endswith(aider.FILE):
            mark, task.mark = marks.get(task.target), Mark("aider", is_current=True)
            is_current = mark and mark.rules in ("", rules.digest)
            if mark and is_current and 0 < intact_bytes(Path(task.target), mark.state) < task.size:
                task.mark, task.size = mark, task.size - mark.stamp[0]
    if passed_over := [each for each in passed_over if not rules.excludes_path(str(each))]:
        tasks[0].warning = _describe_passed_over(path, passed_over)
    return tasks


def _describe_passed_over(folder: Path, paths: list[Path]) -> str:
    """Name one file of each kind, and count the others, since a folder may hold thousands."""
    kinds = defaultdict[str, list[Path]](list)
    for path in paths:
        kinds[path.suffix.lower() or path.name].append(path)
    named = [
        str(first.relative_to(folder)) + (f" and {len(rest):,} like it" if rest else "")
        for first, *rest in sorted(kinds.values(), key=len, reverse=True)
    ]
    listed = ", ".join(named[:_KINDS_NAMED]) + (", and others" if named[_KINDS_NAMED:] else "")
    return (
        f"passed over {len(paths):,} in this folder: {listed.encode(errors='replace').decode()}. "
        "To import JSON Lines, an archive or a hidden folder, name it by itself"
    )


def is_text(path: str) -> bool:
    """Whether a path is valid Unicode. Others cannot be bookmarked, shown or sent to the worker."""
    return path.isascii() or path.encode(errors="replace").decode() == path
