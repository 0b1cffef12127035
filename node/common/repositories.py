"""What a git repository's own files say of it. Git itself is never run."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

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
# Projects without a remote have the host `local`, and the others are URLs that lost their slashes.
_NO_HOSTS = ("local", "file", "http", "https")
_SENSIBLE = re.compile(r"\w[\w.-]*(?:/[.~+%-]*\w[\w.~+%=,()&!' -]*)+")


class Repository(NamedTuple):
    root: Path  # For a linked worktree, this is the main one.
    git: Path
    remote: str

    @property
    def birth(self) -> str:
        """What tells this repository from another that later takes its folder.

        Git writes `description` once, at init or clone. An inode is weaker evidence, because
        file systems hand a freed one out again.
        """
        with suppress(OSError):
            return f"time {(self.git / 'description').stat().st_mtime_ns}"
        with suppress(OSError):
            return f"inode {self.git.stat().st_ino}"
        return "unknown"

    @property
    def was_cloned(self) -> bool:
        return "\tclone: " in _read(self.git / "logs/HEAD").partition("\n")[0]

    def worktrees(self) -> list[str]:
        """Return the linked worktrees' folders, which git lists until they are pruned."""
        pointers = ((path, _read(path).strip()) for path in self.git.glob("worktrees/*/gitdir"))
        return [os.path.normpath(path.parent / to / "..") for path, to in pointers if to]


def repository_at(root: Path) -> Repository | None:
    """Return the repository whose top folder, or linked worktree, is `root`."""
    git = root / ".git"
    if pointer := _read(git).removeprefix("gitdir:").strip():
        git = root / pointer
        if common := _read(git / "commondir").strip():
            git = Path(os.path.normpath(git / common))
            root = git.parent if git.name.startswith(".") else git
    if not os.path.isdir(git):
        return None
    return Repository(Path(os.path.realpath(root)), git, _remote(_read(git / "config")))


def branch_at(folder: str) -> str:
    """Return the branch that is checked out in a folder, or "" if there is none."""
    for root in (Path(folder), *Path(folder).parents) if folder else ():
        git = root / ".git"
        if pointer := _read(git).removeprefix("gitdir:").strip():
            git = root / pointer
        if head := _read(git / "HEAD"):
            return head.strip().partition("ref: refs/heads/")[2]
    return ""


def remote_domain(remote: str) -> str:
    """`host/owner/name` of a git remote, without user, password or port; "" if it is no remote."""
    match = _REMOTE.fullmatch(remote.strip().lower()[:1024])
    if not match or (host := match["host"] or match["scp_host"]) in _NO_HOSTS:
        return ""
    path = (match["path"] or match["scp_path"]).strip("/").removesuffix(".git").rstrip("/")
    domain = f"{host}/{path}"
    for pattern, spelling in _SPELLINGS:
        domain = re.sub(pattern, spelling, domain)
    return domain if _SENSIBLE.fullmatch(domain) else ""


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
