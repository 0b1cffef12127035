"""What the settings keep out of import."""

import hashlib
import os
from fnmatch import fnmatchcase
from functools import lru_cache
from unicodedata import normalize

from lanes.intake.redaction import Redactor
from node.common.projects import Project, portable, project_key
from node.importing.parsing.places import Home
from node.importing.types import ImportSettings

READERS = 1  # raise it when a source learns a new shape: files not understood are then read again

redactor_for = lru_cache(maxsize=2)(Redactor)


class Rules:
    def __init__(self, settings: ImportSettings, home: Home) -> None:
        """This touches the disk. Agents record a folder's real path, as /private/tmp for /tmp."""
        given = filter(None, settings.exclude_paths)
        paths = [str(home.expand(path)) if path.startswith("~") else path for path in given]
        paths += [os.path.realpath(p) for p in paths if os.path.isabs(p) and "\0" not in p]
        self._paths = list(dict.fromkeys(map(_folded, paths)))
        self._projects = [project_key(name) for name in settings.exclude_projects]
        rules = repr((READERS, self._paths, self._projects, settings.outcomes))
        self.digest = hashlib.blake2b(rules.encode(), digest_size=6).hexdigest()

    def excludes_path(self, path: str) -> bool:
        """Case is ignored: on two of the three systems, one folder has many spellings."""
        if not self._paths or not path:
            return False
        path = _folded(path) + "/"
        return any(
            path.startswith(f"{each}/") or fnmatchcase(path, f"{_anchored(each)}/*")
            for each in self._paths
        )

    def excludes_project(self, project: Project) -> bool:
        return any(map(project.matches, self._projects))


def _folded(path: str) -> str:
    return normalize("NFC", portable(path)).lower()


def _anchored(pattern: str) -> str:
    """A pattern that is not absolute matches at any depth."""
    return pattern if pattern.startswith("/") or pattern[1:2] == ":" else f"*/{pattern}"
