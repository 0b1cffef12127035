"""What the settings keep out of import, and which lane the rest goes to."""

import hashlib
from fnmatch import fnmatchcase

from node.common.projects import Project, portable, remote_domain
from node.importing.parsing.places import Home
from node.importing.types import ImportSettings

PERSONAL = "personal"
READERS = 1  # raise it when a source learns a new shape: files not understood are then read again


class Rules:
    def __init__(self, settings: ImportSettings, home: Home) -> None:
        self._paths = [
            portable(str(home.expand(path)) if path.startswith("~") else path).lower()
            for path in settings.exclude_paths
            if path
        ]
        self._projects = [_project_key(name) for name in settings.exclude_projects]
        self._routes = {_project_key(name): lane for name, lane in settings.routes.items()}
        rules = repr((READERS, self._paths, self._projects))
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
        return any(fnmatchcase(name, each) for each in self._projects for name in project if name)

    def lane(self, domain: str, name: str) -> str:
        return self._routes.get(domain) or self._routes.get(name) or PERSONAL


def _project_key(name: str) -> str:
    return remote_domain(name) or name.lower()


def _anchored(pattern: str) -> str:
    """A pattern that is not absolute matches at any depth."""
    return pattern if pattern.startswith("/") or pattern[1:2] == ":" else f"*/{pattern}"
