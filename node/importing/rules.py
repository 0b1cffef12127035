"""What the settings keep out of import."""

import hashlib
from fnmatch import fnmatchcase
from functools import lru_cache

from lanes.intake.redaction import Redactor
from node.common.projects import Project, portable, project_key
from node.importing.parsing.places import Home
from node.importing.types import ImportSettings

READERS = 1  # raise it when a source learns a new shape: files not understood are then read again

redactor_for = lru_cache(maxsize=2)(Redactor)


class Rules:
    def __init__(self, settings: ImportSettings, home: Home) -> None:
        self._paths = [
            portable(str(home.expand(path)) if path.startswith("~") else path).lower()
            for path in settings.exclude_paths
            if path
        ]
        self._projects = [project_key(name) for name in settings.exclude_projects]
        rules = repr((READERS, self._paths, self._projects, settings.outcomes))
        self.digest = hashlib.blake2b(rules.encode(), digest_size=6).hexdigest()

    def excludes_path(self, path: str) -> bool:
        """Case is ignored: on two of the three systems, one folder has many spellings."""
        if not self._paths or not path:
            return False
        path = portable(path).lower() + "/"
        return any(
            path.startswith(f"{each}/") or fnmatchcase(path, f"{_anchored(each)}/*")
            for each in self._paths
        )

    def excludes_project(self, project: Project) -> bool:
        return any(map(project.matches, self._projects))


def _anchored(pattern: str) -> str:
    """A pattern that is not absolute matches at any depth."""
    return pattern if pattern.startswith("/") or pattern[1:2] == ":" else f"*/{pattern}"
