"""The projects of one memory, and what each name, domain and alias stands for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from lanes.search.types import Tally
from lanes.vault.projects import ProjectRules
from node.common.projects import Folder, Project, keyless, keyless_at, project_key
from protocol.errors import InvalidInput

_CANDIDATES_NAMED = 10


class Directory:
    """A snapshot. Each project is known here by its latest domain."""

    def __init__(
        self, rules: ProjectRules, folders: Mapping[str, Folder], tallies: Sequence[Tally] = ()
    ) -> None:
        self._rules, self._folders = rules, folders
        self._heirs = self._heirs_of_keyless(tallies)
        self.shards = defaultdict[str, int](int)
        self._members = defaultdict[str, set[Project]](set)
        for domain in {
            *rules.aliases,
            *rules.aliases.values(),
            *(f.domain for f in folders.values()),
        }:
            self._members[self.latest(domain)].add(Project.of(domain))
        for tally in tallies:
            domain = (tally.domain or tally.name).lower()
            self.shards[self.latest(domain)] += tally.shards
            names = {Project.of(domain), Project(domain, tally.name.lower())}
            self._members[self.latest(domain)] |= names

    @property
    def projects(self) -> list[str]:
        return sorted(self._members)

    def latest(self, domain: str) -> str:
        domain = self._rules.successors(domain)[-1]
        return self._heirs.get(domain, domain)

    def domains(self, domain: str) -> list[str]:
        """Return every domain under which this project's shards may be stored."""
        members = self._members.get(self.latest(domain), ())
        return sorted({domain, *(member.domain for member in members)})

    def folder(self, project: str) -> str:
        """Return the project's main folder on this device, if one is known."""
        own = (p for p, f in self._folders.items() if f.birth and self.latest(f.domain) == project)
        return min(own, default="")

    def called(self, given: str) -> list[str]:
        """Return every project that goes by this name or domain, or once did."""
        key = project_key(given)
        return [p for p in self.projects if any(key in m.spellings for m in self._members[p])]

    def meant_by(self, given: str) -> list[str]:
        """Like `called`, but a domain that is in use stands for its own project alone."""
        key, called = project_key(given), self.called(given)
        return [self.latest(key)] if "/" in key and self.latest(key) in called else called

    def only(self, given: str, candidates: Sequence[str]) -> str:
        """Return the one candidate, or "" if there is none."""
        if len(candidates) > 1:
            named = [f"{p} ({at})" if (at := self.folder(p)) else p for p in candidates]
            raise InvalidInput(
                f"{given} names {len(named)} projects: {', '.join(named[:_CANDIDATES_NAMED])}. "
                "Give a domain or a folder"
            )
        return next(iter(candidates), "")

    def matching(self, project: str, patterns: Iterable[str]) -> list[str]:
        """Return the patterns of exclusion that the project falls under, by any of its names."""
        members = self._members.get(project) or {Project.of(project)}
        return [each for each in patterns if any(member.matches(each) for member in members)]

    def _heirs_of_keyless(self, tallies: Sequence[Tally]) -> dict[str, str]:
        """Give the shards of each `local/NAME` to the one project that can have made them.

        Folders that 0.1.0 is known to have stored shards for are the candidates, or else those
        that are old enough. If there are several, the shards stay a project of their own.
        """
        newest: dict[str, int] = {}
        for tally in tallies:
            if tally.domain and tally.domain == keyless(tally.domain):
                newest[tally.domain] = max(newest.get(tally.domain, 0), tally.last_learned)
        used, old = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        for path, folder in self._folders.items() if newest else ():
            domain = keyless_at(path)
            for heir, since in folder.local_history:
                if since <= newest.get(domain, -1):
                    (old if since else used)[domain].add(self._rules.successors(heir)[-1])
        return {domain: heirs.pop() for domain, heirs in (old | used).items() if len(heirs) == 1}
