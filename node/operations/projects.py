"""Listing projects, joining two, and keeping one from being imported."""

import glob
from typing import Annotated

from msgspec import Meta, Struct

from lanes.vault.projects import Change
from node.common.projects import Project, keyless, project_key
from node.operations.context import Caller
from node.operations.directory import Directory
from node.operations.finding import one_project
from node.operations.registry import operation
from node.operations.requests import Folder, Request
from protocol.errors import InvalidInput, NotAllowed

Named = Annotated[
    str, Meta(pattern=r"\S", max_length=4096, description="A project's name, domain or folder")
]


class Alias(Request, kw_only=True):
    old: Named
    new: Named
    cwd: Folder = ""


class Exclusion(Request, kw_only=True):
    project: Named
    cwd: Folder = ""


class Listed(Struct):
    domain: str
    name: str
    shards: int
    aliases: list[str]
    folder: str  # This is where it lies on this device, if that is known.
    excluded: bool
    routes: list[str]  # This device copies it to these lanes.


class Excluding(Struct):
    pattern: str
    device: str  # This device's settings list it. It is empty if a command was given.


class ProjectList(Struct):
    projects: list[Listed]
    exclusions: list[Excluding]
    warnings: list[str]


class Changed(Struct):
    domain: str  # If no project has that name yet, this is the name or glob that was given.
    name: str
    warnings: list[str] = []


@operation("project/list")
async def list_projects(caller: Caller, request: Request) -> ProjectList:
    """List the projects that have shards, are excluded or are routed, the largest first."""
    directory = await caller.catalogue.directory(fresh=True)
    patterns, bindings = await caller.catalogue.exclusions(), caller.node.router.bindings
    projects = []
    for domain in directory.projects:
        routes = (b for b in bindings.values() if b.route and directory.latest(b.domain) == domain)
        found = Listed(
            *Project.of(domain),
            directory.shards[domain],
            [each for each in directory.domains(domain) if each != domain],
            "",
            bool(directory.matching(domain, patterns)),
            sorted(binding.setting.lane for binding in routes),
        )
        if found.shards or found.excluded or found.routes:
            found.folder = directory.folder(domain)
            projects.append(found)
    rules = await caller.vault.projects.rules()
    return ProjectList(
        sorted(projects, key=lambda project: -project.shards),
        [Excluding(*each) for each in sorted(rules.exclusions)],
        [
            f"the route from {project} waits for a project of that name"
            for project, binding in bindings.items()
            if binding.route and not binding.domain
        ],
    )


@operation("project/alias")
async def alias(caller: Caller, request: Alias) -> Changed:
    """Make two projects one, under the new one's domain. Given one domain twice, part it again."""
    _require_user(caller)
    rules, key = await caller.vault.projects.rules(), project_key(request.old)
    if key == project_key(request.new) and key in rules.aliases:
        await caller.vault.projects.change([Change("alias", key, key)])
        return Changed(*Project.of(key))
    old = await one_project(caller, request.old, request.cwd)
    directory = await caller.catalogue.directory()
    new = project_key(request.new)
    # A whole domain may be one that has no shards yet, or one that the project had before.
    is_domain = "/" in new and new != keyless(new)
    if not is_domain or await caller.catalogue.domain_at(request.new, request.cwd):
        new = (await one_project(caller, request.new, request.cwd)).domain
    # Shards of a keyless domain may only be presumed to be a folder's. An alias settles it.
    moved = key if key == keyless(key) and key not in rules.aliases else old.domain
    if moved != new:
        await caller.vault.projects.change([Change("alias", moved, new)])
    joined = {directory.latest(new), old.domain}
    warnings = [
        f"the route from {project} now copies both to lane {binding.setting.lane}"
        for project, binding in caller.node.router.bindings.items()
        if len(joined) > 1 and directory.latest(binding.domain) in joined
    ]
    latest = (await caller.vault.projects.rules()).successors(new)[-1]
    return Changed(*Project.of(latest), warnings)


@operation("project/exclude")
async def exclude(caller: Caller, request: Exclusion) -> Changed:
    """Stop importing a project on all of the person's devices. What is stored stays."""
    _, domain, key = await _resolve(caller, request)
    # A name is kept too, because the project may lie at another path on another device.
    wanted = {domain, key} if key and (not domain or "/" not in key) else {domain}
    present = (await caller.vault.projects.rules()).exclusions
    await caller.vault.projects.change(
        [Change("exclude", each) for each in sorted(wanted) if each and (each, "") not in present]
    )
    if domain or glob.has_magic(key):
        return Changed(*Project.of(domain or key))
    return Changed(*Project.of(key), [f"no project is called {key} yet: check the spelling"])


@operation("project/include")
async def include(caller: Caller, request: Exclusion) -> Changed:
    """Import a project again, and at the next scan also what its exclusion kept out."""
    directory, domain, key = await _resolve(caller, request, lifting=True)
    catalogue = caller.catalogue
    patterns = await catalogue.exclusions()
    lifted = set(directory.matching(domain, patterns) if domain else patterns & {key})
    if here := sorted(lifted & catalogue.listed):
        raise InvalidInput(
            f"exclude_projects has {here[0]!r} on this device: change it with `memlane config`"
        )
    if wider := sorted(each for each in lifted - {key, domain} if glob.has_magic(each)):
        raise InvalidInput(f"{wider[0]!r} excludes it with others: include that, in quotes")
    rules = sorted(e for e in (await caller.vault.projects.rules()).exclusions if e[0] in lifted)
    await caller.vault.projects.change([Change("include", *each) for each in rules])
    warnings = [f"{device} still excludes it in its own settings" for _, device in rules if device]
    return Changed(*Project.of(domain or key), warnings if rules else ["it was not excluded"])


async def _resolve(
    caller: Caller, request: Exclusion, lifting: bool = False
) -> tuple[Directory, str, str]:
    """Return the project's domain if it is known, and what was typed unless that is a folder."""
    _require_user(caller)
    at = await caller.catalogue.domain_at(request.project, request.cwd)
    directory, key = await caller.catalogue.directory(fresh=True), project_key(request.project)
    if at:
        return directory, directory.latest(at), ""
    candidates = directory.meant_by(key)
    if lifting and len(candidates) > 1 and key in await caller.catalogue.exclusions():
        return directory, "", key
    return directory, directory.only(request.project, candidates), key


def _require_user(caller: Caller) -> None:
    if caller.is_agent:
        raise NotAllowed("only the user can change the rules for projects")
