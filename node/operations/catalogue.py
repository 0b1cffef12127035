"""What one memory knows of projects. It joins the folders that this device has seen, the rules
of all the person's devices, and the shards."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PureWindowsPath

import msgspec

from lanes.search.types import Filters
from lanes.vault import PERSONAL, Vault
from lanes.vault.projects import Change
from node.common.projects import Project, keyless, project_key
from node.importing import Importer, ImportSettings
from node.operations.configuration import Configuration
from node.operations.directory import Directory
from protocol.errors import InvalidInput, NotAllowed

_PUBLISHED = "exclusions"  # This bookmark has those of the settings that are in the rules.


class Catalogue:
    """It is also its importer's `Policy`."""

    def __init__(self, vault: Vault, configuration: Configuration, is_tenant: bool) -> None:
        self._vault, self.configuration, self._is_tenant = vault, configuration, is_tenant
        self._published: set[tuple[str, str]] | None = None
        self.importer = Importer(vault, ImportSettings(), os.environ, self)

    async def locate(self, folder: str) -> Project:
        """A tenant's folders are on another machine, and the server's are none of its business."""
        if not folder:
            return Project.of("")
        if self._is_tenant:
            return await self.importer.survey(lambda found: found.locate_elsewhere(folder))
        return await self.importer.survey(lambda found: found.locate(folder))

    async def directory(self, lanes: Sequence[str] | None = None, fresh: bool = False) -> Directory:
        """With `fresh`, the known repositories are first checked for new remotes."""
        vault = self._vault
        if fresh and not self._is_tenant:
            await self.importer.survey(lambda found: found.look_again())
        filters = Filters(lanes=vault.lanes.numbers(lanes), retracted=True)
        tallies = await vault.projects.tallies(filters)
        return Directory(await vault.projects.rules(), await self.importer.folders(), tallies)

    async def domains_of(self, given: str) -> list[str]:
        """Return all the domains of each project that has this name or domain."""
        directory = await self.directory()
        if not any(directory.shards[each] for each in directory.meant_by(given)):
            directory = await self.directory(fresh=True)
        return [domain for each in directory.meant_by(given) for domain in directory.domains(each)]

    def likely_domains(self, domain: str) -> list[str]:
        """Like `domains_of`, where a mistake would do no harm. It is quick, because it takes a
        keyless domain on trust, and so need not count the shards."""
        if not domain:
            return []
        domains = Directory(self._vault.projects.latest_rules, {}).domains(domain)
        return [*domains, *filter(None, map(keyless, domains))]

    async def domain_at(self, given: str, cwd: str) -> str:
        """Return the domain of the folder that is given, or "" if a name or a domain is."""
        first = given.replace(os.sep, "/").partition("/")[0]
        if first in (".", ".."):
            given = os.path.normpath(os.path.join(cwd, given))
        elif first == "~" and not self._is_tenant:
            given = os.path.expanduser(given)
        is_absolute = os.path.isabs(given) or PureWindowsPath(given).is_absolute()
        if not is_absolute and given not in (".", ".."):
            return ""
        if not is_absolute or not (domain := (await self.locate(given)).domain):
            raise InvalidInput(f"{given} is in no project: give a project's name or its full path")
        return domain

    async def bind(self, given: str) -> str:
        """Return the one project of the person's own that a route names, or "" if none yet."""
        if domain := await self.domain_at(given, ""):
            return domain
        directory = await self.directory([PERSONAL], fresh=True)
        return directory.only(given, directory.called(given))

    @property
    def listed(self) -> set[str]:
        """The exclusions in this device's own settings."""
        return set(map(project_key, self.configuration.settings.exclude_projects))

    async def exclusions(self) -> set[str]:
        rules = await self._vault.projects.rules()
        return self.listed | {pattern for pattern, _ in rules.exclusions}

    async def publish_exclusions(self) -> None:
        """Tell the other devices what this one's settings have begun or ceased to exclude."""
        vault = self._vault
        if self._published is None:
            saved = (await vault.bookmarks()).get(_PUBLISHED, b"[]")
            self._published = msgspec.json.decode(saved, type=set[tuple[str, str]])
        before, now = self._published, {(each, vault.settings.device) for each in self.listed}
        if now != before:
            changes = [Change("include", *each) for each in sorted(before - now)]
            changes += [Change("exclude", *each) for each in sorted(now - before)]
            with suppress(NotAllowed):  # A device that cannot write keeps them to itself.
                await vault.projects.change(changes)
                await vault.save_bookmarks({_PUBLISHED: msgspec.json.encode(now)})
                self._published = now

    async def import_settings(self) -> ImportSettings:
        await self.configuration.reload()
        self.configuration.require_sound()
        if not self._is_tenant:
            await self.publish_exclusions()
        chosen, excluded = self.configuration.settings, await self.exclusions()
        directory = Directory(await self._vault.projects.rules(), {})
        for project in directory.projects:
            if directory.matching(project, excluded):
                # A keyless domain would also exclude every namesake.
                excluded |= {each for each in directory.domains(project) if each != keyless(each)}
        projects = tuple(sorted(excluded))
        return ImportSettings(
            chosen.exclude_tools,
            projects,
            chosen.exclude_paths,
            chosen.redact_patterns,
            chosen.outcomes,
        )

    async def note_renames(self, renamed: Mapping[str, str]) -> None:
        """Follow a change of remote, unless two repositories have had the old one. Those may be
        copies of one template, and must not become one project."""
        rules, changes = await self._vault.projects.rules(), []
        for old, new in renamed.items():
            if old in rules.aliases:
                if old in rules.noticed and new in ("", old):
                    changes.append(Change("alias", old, old))
            elif new and old not in rules.parted:
                changes.append(Change("alias", old, new, is_noticed=True))
        if not changes:
            return
        with suppress(NotAllowed):  # A device that cannot write has no shards under the old one.
            await self._vault.projects.change(changes)
