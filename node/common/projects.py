"""Which project a folder belongs to, named alike in every worktree, clone and machine.

A project with a remote is known by it. One without is `local/KEY/NAME`, where the key is a hash of
its path below the home folder. Release 0.1.0 wrote `local/NAME`, here called a keyless domain,
which could not tell two folders of one name apart.
"""

import errno
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from msgspec import Struct, structs

from node.common.repositories import Repository, remote_domain, repository_at

# Worktrees kept away from their repository, which only the name in the path ties them to.
_DISTANT_WORKTREE = re.compile(
    r"/(?:\.codex/worktrees/[^/]+|\.cursor/worktrees|\.claude-worktrees|conductor/workspaces)"
    r"/([^/]+)"
)
_NEAR_WORKTREE = re.compile(r"(?:/\.claude/|/\.|[.-])worktrees/[^/]")
# Roots and home folders, also those of other machines, whose histories may be copied here.
_NO_PROJECT = re.compile(r"(?:(?:/mnt/[a-z]|[a-z]:)?(?:/(?:home|users)(?:/[^/]+)?)?|/root)", re.I)
_ANY_HOME = re.compile(r"^(?:[a-z]:)?/(?:(?:home|users)/[^/]+|root)/", re.I)
_LOCAL = re.compile(r"local/(?:[0-9a-f]{8}/)?([^/]+)")
_PLAIN, _GONE, _DENIED, _STRAY = "plain", "gone", "denied", "stray"
_ENTRIES_DATED = 200


class Project(NamedTuple):
    domain: str  # example.org/acme/shop, or local/1f2e3d4c/shop without a remote
    name: str

    @classmethod
    def of(cls, domain: str) -> "Project":
        return cls(domain, domain.rpartition("/")[2])

    @property
    def spellings(self) -> tuple[str, ...]:
        """Everything that a user may call it."""
        return tuple(filter(None, (*self, keyless(self.domain))))

    def matches(self, pattern: str) -> bool:
        return any(each == pattern or fnmatchcase(each, pattern) for each in self.spellings)


class Folder(Struct, array_like=True, frozen=True, gc=False):
    """What is remembered of a folder, for the day that it has changed or is gone."""

    domain: str
    # For a repository's top folder this is its birth, and for a folder outside any repository it
    # is `plain` or `gone`. It is `denied` for one that could never be read, `stray` for deleted
    # worktrees whose repository is unknown, and empty for other worktrees and for subfolders.
    birth: str = ""
    # The folder had no remote when it was first seen, and is at least as old as this time.
    # A time of 0 says that release 0.1.0 is known to have stored shards for it.
    local_since: int | None = None
    # These are the domains that the folder had before, each with its own `local_since`.
    formerly: tuple[tuple[str, int], ...] = ()

    @property
    def local_history(self) -> tuple[tuple[str, int], ...]:
        own = () if self.local_since is None else ((self.domain, self.local_since),)
        return (*self.formerly, *own)


class Projects:
    """Finds projects. `known` gains what it learns, and `renamed` each old and new domain of a
    project that has gained or changed its remote. The new domain is the old one if another
    repository still has that remote, and is empty for a newly seen repository."""

    def __init__(self, known: Mapping[str, Folder] | None = None, home: str = "") -> None:
        self.known = dict(known or {})
        self.renamed: list[tuple[str, str]] = []
        self.is_upgrading = False  # The folders come from a transcript that 0.1.0 has read.
        home = home or os.path.expanduser("~")
        self._homes = (portable(home), portable(os.path.realpath(home)))

    def locate(self, folder: str, remote: str = "") -> Project:
        """`remote` is the one that a transcript recorded, which may no longer be the folder's."""
        path, told = portable(folder), remote_domain(remote)
        if path in self._homes or "\0" in path or (folder and not path):
            return Project.of("")
        if told and path and not _is_present(path):
            self._join(path, told)
            self.known.setdefault(_main_folder(path), Folder(told))
        found = self._domain(path) if path else ""
        return Project.of(told or found)

    def locate_elsewhere(self, folder: str) -> Project:
        """Name a folder of another machine by its path, without looking at the disk."""
        path = portable(folder)
        if _NO_PROJECT.fullmatch(path):
            return Project.of("")
        domain = self._local(_ANY_HOME.sub("~/", path))
        return Project.of(self.known.setdefault(path, Folder(domain, _GONE, 1)).domain)

    def look_again(self) -> None:
        """Notice the remotes that known repositories have gained or changed."""
        for path, folder in list(self.known.items()):
            if folder.birth or folder.local_since is not None:
                self._repository_domain(Path(path))

    def join_strays(self) -> None:
        """Tie deleted worktrees to a repository that was found only after them."""
        for path in [path for path, folder in self.known.items() if folder.birth == _STRAY]:
            if namesake := self._only_namesake(path):
                self._join(path, namesake)

    def note_remote(self, folder: str, domain: str, time: int) -> None:
        """A session that began at this time recorded this remote. If the folder's repository is
        older than the session, that is one of its earlier remotes."""
        records = (self.known.get(each) for each in _upwards(portable(folder)))
        if (top := next((each for each in records if each and each.birth), None)) is None:
            return
        kind, _, born = top.birth.partition(" ")
        if kind == "time" and int(born) // 1000 < time and domain != top.domain:
            self._rename(domain, top.domain)

    def adopt(self, domains: Mapping[str, str]) -> None:
        """Take over the domains that release 0.1.0 remembered for folders."""
        tops, others = defaultdict[str, set[str]](set), {}
        for path, domain in domains.items():
            if top := next((each for each in _upwards(path) if domain == keyless_at(each)), None):
                self.known[top] = Folder(self._local(top), _PLAIN, 0)
                self.known.setdefault(path, Folder(self._local(top)))
                tops[domain].add(self._local(top))
            else:
                others[path] = domain
        for path, domain in others.items():  # These have a remote, or are worktrees.
            self.known[path] = Folder(min(tops[domain]) if len(tops[domain]) == 1 else domain)

    def _domain(self, folder: str) -> str:
        present = _is_present(folder)
        for parent in _upwards(folder):
            # A dotfiles repository in the home folder does not own the folders below it.
            if parent in self._homes:
                break
            if os.path.isabs(parent) and (domain := self._repository_domain(Path(parent))):
                if (before := self.known.get(folder)) and before.birth == _DENIED:
                    self._join(folder, domain)
                self._remember(parent, domain)
                self._remember(folder, domain)
                return domain
            before = self.known.get(parent)
            if before and not present and not _is_present(parent):
                if before.birth not in (_PLAIN, _GONE, _DENIED):
                    return before.domain
                if parent == folder:
                    return self._plain_domain(folder, present)
        if not present and (match := _DISTANT_WORKTREE.search(folder)):
            top = folder[: match.end()]
            if namesake := self._only_namesake(top):
                return namesake
            return self.known.setdefault(top, Folder(self._local(top), _STRAY)).domain
        if not present and (main := _main_folder(folder)) != folder:
            return self._domain(main)
        if folder in self._homes or _NO_PROJECT.fullmatch(folder):
            return ""
        return self._plain_domain(folder, present)

    def _only_namesake(self, path: str) -> str:
        others = (folder for folder in self.known.values() if folder.birth != _STRAY)
        namesakes = {each.domain for each in others if each.domain.endswith(f"/{_name(path)}")}
        return namesakes.pop() if len(namesakes) == 1 else ""

    def _plain_domain(self, folder: str, present: bool) -> str:
        path = portable(os.path.realpath(folder)) if present else folder
        found = self.known.get(path)
        if not found or found.birth not in (_PLAIN, _GONE, _DENIED):
            domain = self._local(path, found.birth if found else "")
            found = Folder(
                domain, _DENIED if is_denied(path) else _GONE, _age(path) if present else 1
            )
        self._note(path, structs.replace(found, birth=_PLAIN) if present else found)
        self._remember(folder, found.domain)
        return found.domain

    def _repository_domain(self, top: Path, clones: int = 3) -> str:
        """Return the domain of the repository whose top folder this is, or ""."""
        if (repository := repository_at(top)) is None or is_denied(str(top)):
            return ""
        path, remote, birth = portable(str(repository.root)), repository.remote, repository.birth
        domain = remote_domain(remote)
        if remote and not domain and clones:  # It may be a clone of a folder on this machine.
            origin = repository.root / remote.removeprefix("file://").removesuffix("/.git")
            domain = self._repository_domain(origin, clones - 1)
        before = self.known.get(path)
        if before and _continues(before, repository, domain):
            if domain and domain != before.domain:
                self._rename(before.domain, domain)
            found = Folder(domain or before.domain, birth, before.local_since)
        elif domain:
            self.renamed.append((domain, ""))
            found = Folder(domain, birth)
        else:
            # The birth goes into the key, or a reused folder would inherit the earlier project.
            is_reused = before and before.birth
            found = Folder(self._local(path, birth if is_reused else ""), birth, _age(path))
        self._note(path, found)
        for worktree in map(portable, repository.worktrees()):
            self._join(worktree, found.domain)
        return found.domain

    def _rename(self, old: str, new: str) -> None:
        tops = (
            Path(path) for path, each in self.known.items() if each.birth and each.domain == old
        )
        repositories = filter(None, map(repository_at, tops))
        is_in_use = any(remote_domain(each.remote) == old for each in repositories)
        self.renamed.append((old, old if is_in_use else new))

    def _note(self, path: str, found: Folder) -> None:
        if before := self.known.get(path):
            earlier = before.formerly if before.domain == found.domain else before.local_history
            found = structs.replace(found, formerly=earlier)
        was_used = self.is_upgrading and found.local_since
        self.known[path] = structs.replace(found, local_since=0) if was_used else found

    def _join(self, path: str, domain: str) -> None:
        """Like `_remember`, but it also corrects a project that was guessed from a path alone."""
        if (guessed := self.known.get(path)) and guessed.birth in (_GONE, _DENIED, _STRAY):
            self.renamed.append((guessed.domain, domain))
            self._note(path, Folder(domain))
        self._remember(path, domain)

    def _remember(self, path: str, domain: str) -> None:
        """Tie a folder to a project that lies elsewhere, unless it is a project's own folder."""
        if path not in self.known or not self.known[path].birth:
            self._note(path, Folder(domain))

    def _local(self, path: str, salt: str = "") -> str:
        # A Mac may spell an accent as a character of its own, where other systems do not.
        path, *homes = (normalize("NFC", each) for each in (path, *self._homes))
        if path[1:2] == ":":  # Windows ignores case.
            path, *homes = map(str.lower, (path, *homes))
        place = next((f"~{path[len(h) :]}" for h in homes if path.startswith(f"{h}/")), path)
        key = hashlib.blake2b(f"{place}\0{salt}".encode(errors="replace"), digest_size=4)
        return f"local/{key.hexdigest()}/{_name(path)}"


def keyless(domain: str) -> str:
    """Return what release 0.1.0 called a project without a remote; "" for any other."""
    return f"local/{match[1]}" if (match := _LOCAL.fullmatch(domain)) else ""


def keyless_at(path: str) -> str:
    return f"local/{_name(path)}"


def project_key(given: str) -> str:
    """Spell a name, a domain or a remote's URL as projects are spelt."""
    return remote_domain(given) or normalize("NFC", given).strip().lower()


def portable(path: str) -> str:
    """Spell any system's path one way: forward slashes, a lower-case drive, no final slash."""
    if match := re.match(r"(?:\\\\\?\\|/)?([A-Za-z]):(?=[\\/]|$)", path):
        path = f"{match[1].lower()}:{path[match.end() :]}"
    return path.replace("\\", "/").rstrip("/")


def is_denied(folder: str) -> bool:
    """Whether macOS's privacy settings keep this process out. What was known of the folder then
    stands, as it does for one that is gone. A file's own permissions give another error."""
    try:
        os.scandir(folder).close()
    except (OSError, ValueError) as error:
        return getattr(error, "errno", None) == errno.EPERM
    return False


def _continues(before: Folder, repository: Repository, remote: str) -> bool:
    """Whether the repository is the project that was in its folder before."""
    if before.birth == _DENIED:
        return True
    if before.birth == _PLAIN:
        return not repository.was_cloned
    return not remote if before.birth == _GONE else before.birth == repository.birth


def _age(path: str) -> int:
    """Return a time by which the folder existed. Linux does not tell Python when it was made."""
    times = []
    with suppress(OSError):
        folder = Path(path)
        for each in (
            folder,
            *islice(folder.iterdir(), _ENTRIES_DATED),
            folder / ".git/description",
        ):
            times.append(each.lstat().st_mtime_ns // 1000)
    return max(min(times, default=1), 1)


def _is_present(folder: str) -> bool:
    return os.path.isabs(folder) and os.path.isdir(folder) and not is_denied(folder)


def _main_folder(folder: str) -> str:
    """The repository that a worktree lies in or beside; any other folder as it is."""
    return _NEAR_WORKTREE.split(folder)[0] or folder


def _name(path: str) -> str:
    name = path.rpartition("/")[2].lower()
    return name.removesuffix(".git") or name


def _upwards(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]
