"""Which project a folder belongs to, named alike in every worktree, clone and machine."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

_FRESH_SECONDS = 30
_CACHED = 4096
_GIT_FILE_BYTES = 1 << 20

_REMOTE = re.compile(
    r"[a-z][a-z0-9+.-]*://(?:.*@)?(?P<host>[^/:@]+)(?::\d*)?/(?P<path>[^?#@]+)(?:[?#].*)?"
    r"|(?:[^/]*@)?(?P<scp_host>[^/:@\\]{2,}):(?!//)(?P<scp_path>[^?#@]+)"
)
# Hosts that spell one repository differently over SSH and HTTPS.
_SPELLINGS = (
    (r"^(?:www|ssh|altssh)\.(github\.com|gitlab\.com|bitbucket\.org)/", r"\1/"),
    (r"^(github\.com|gitlab\.com|bitbucket\.org)[-_][^/]*/", r"\1/"),  # an SSH alias per account
    (r"^(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com/v3/", "dev.azure.com/"),
    (r"^([^./]+)\.visualstudio\.com/(?:defaultcollection/)?", r"dev.azure.com/\1/"),
    (r"^([^/]+)/scm/(?=[^/]+/[^/]+$)", r"\1/"),
    (r"/_git/", "/"),
)
# Worktrees kept away from their repository, which only the name in the path ties them to.
_DISTANT_WORKTREE = re.compile(
    r"/(?:\.codex/worktrees/[^/]+|\.cursor/worktrees|\.claude-worktrees|conductor/workspaces)"
    r"/([^/]+)"
)
_NEAR_WORKTREE = re.compile(r"(?:/\.claude/|/\.|[.-])worktrees/[^/]")


class Project(NamedTuple):
    domain: str  # example.org/acme/shop, or local/shop without a remote
    name: str


class Projects:
    """Finds projects, and remembers them in `known` for the day their folders are gone."""

    def __init__(self, known: Mapping[str, str] | None = None) -> None:
        self.known = dict(known or {})  # folder -> domain
        self._answers: dict[tuple[str, str], Project] = {}
        self._expires = 0.0

    def locate(self, folder: str, remote: str = "") -> Project:
        if time.monotonic() > self._expires or len(self._answers) > _CACHED:
            self._answers, self._expires = {}, time.monotonic() + _FRESH_SECONDS
        answers = self._answers
        if (folder, remote) not in answers:
            domain = self._domain(portable(folder), remote)
            answers[folder, remote] = Project(domain, domain.rpartition("/")[2])
        return answers[folder, remote]

    def _domain(self, folder: str, remote: str) -> str:
        if domain := remote_domain(remote):
            if folder:
                self.known[folder] = domain
                self.known.setdefault(_main_folder(folder), domain)
            return domain
        if not folder:
            return ""
        present = os.path.isabs(folder) and os.path.isdir(folder)
        # A dotfiles repository in the home folder does not own every folder below it.
        home = portable(os.path.expanduser("~"))
        for parent in _upwards(folder):
            if parent == home != folder:
                break
            if os.path.isabs(parent) and (domain := _repository_domain(Path(parent))):
                self.known[parent] = self.known[folder] = domain
                return domain
            if not present and parent in self.known and not os.path.isdir(parent):
                return self.known[parent]
        return self._guess(folder, present)

    def _guess(self, folder: str, present: bool) -> str:
        if not present and (match := _DISTANT_WORKTREE.search(folder)):
            name = match[1].lower()
            namesakes = {domain for domain in self.known.values() if domain.endswith(f"/{name}")}
            return namesakes.pop() if len(namesakes) == 1 else _local(name)
        if not present and (main := _main_folder(folder)) != folder:
            return self._domain(main, "")
        return project_by_name(folder).domain


locate = Projects().locate


def project_by_name(folder: str) -> Project:
    """Name the project after the folder, without looking at the disk."""
    name = portable(folder).rpartition("/")[2].lower()
    return Project(_local(name), name)


def portable(path: str) -> str:
    """Spell any system's path one way: forward slashes, a lower-case drive, no final slash."""
    if match := re.match(r"(?:\\\\\?\\|/)?([A-Za-z]):(?=[\\/]|$)", path):
        path = f"{match[1].lower()}:{path[match.end() :]}"
    return path.replace("\\", "/").rstrip("/")


def remote_domain(remote: str) -> str:
    """`host/owner/name` of a git remote, without user, password or port; "" if it has no host."""
    match = _REMOTE.fullmatch(remote.strip().lower()[:1024])
    if not match:
        return ""
    path = (match["path"] or match["scp_path"]).strip("/").removesuffix(".git").rstrip("/")
    domain = f"{match['host'] or match['scp_host']}/{path}"
    for pattern, spelling in _SPELLINGS:
        domain = re.sub(pattern, spelling, domain)
    return domain if path else ""


def _main_folder(folder: str) -> str:
    """The repository that a worktree lies in or beside; any other folder as it is."""
    return _NEAR_WORKTREE.split(folder)[0] or folder


def _local(name: str) -> str:
    return f"local/{name.lower()}" if name else ""


def _upwards(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]


def _repository_domain(root: Path, clones: int = 3) -> str:
    """The domain of the repository whose top folder is `root`, or "" if it is not one."""
    git = root / ".git"
    if pointer := _read(git).removeprefix("gitdir:").strip():
        git = root / pointer
        if common := _read(git / "commondir").strip():
            git = Path(os.path.normpath(git / common))
            root = git.parent if git.name.startswith(".") else git
    if not os.path.isdir(git):
        return ""
    remote = _remote(_read(git / "config"))
    domain = remote_domain(remote)
    if remote and not domain and clones:  # cloned from a folder on this machine
        origin = remote.removeprefix("file://").removesuffix("/.git")
        domain = _repository_domain(root / origin, clones - 1)
    return domain or _local(root.name.removesuffix(".git"))


def _remote(config: str) -> str:
    """The URL of `origin` in a git configuration, or else of its first remote."""
    urls: dict[str, str] = {}
    name = None
    for line in config.splitlines():
        if line.lstrip().startswith("["):
            section = re.match(r'\s*\[remote\s+"([^"]*)"', line, re.IGNORECASE)
            name = section[1] if section else None
        elif name and (url := re.match(r'\s*url\s*=\s*"?([^"\s]+)', line, re.IGNORECASE)):
            urls.setdefault(name, url[1])
    return urls.get("origin") or next(iter(urls.values()), "")


def _read(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.read(_GIT_FILE_BYTES)
    except (OSError, ValueError):
        return ""
