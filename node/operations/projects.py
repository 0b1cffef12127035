"""Listing projects, joining two, routing one, and keeping one from being imported."""

import glob
from typing import Annotated

from msgspec import Meta, Struct

from lanes.vault.projects import Change
from node.common.config_file import ROUTE
from node.common.projects import Project, keyless, project_key
from node.common.settings import RouteSetting, about, variable_of
from node.operations.config import Config, config
from node.operations.context import Caller
from node.operations.directory import Directory
from node.operations.finding import one_project
from node.operations.plans import Confirmable, Planned, Planner, listed
from node.operations.registry import operation
from node.operations.requests import Folder, Request
from node.operations.sharing import NO_TAKING_BACK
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


class SetRoute(Confirmable, kw_only=True):
    project: Named
    lane: Annotated[str, about("The lane that gets the copies; without one, the route ends")] = ""
    notes_only: Annotated[bool, about("Copy notes and decisions, and no messages")] = False


class Listed(Struct):
    domain: str
    name: str
    shards: int
    aliases: list[str]
    folder: str  # This is where it lies on this device, if that is known.
    excluded: bool
    routes: list[str]  # This device copies it to these lanes.
    notes_only: bool  # It has routes, and none of them copies messages.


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


class Routed(Planned, kw_only=True):
    summary: str = ""


@operation("project/list")
async def list_projects(caller: Caller, request: Request) -> ProjectList:
    """List the projects that have shards, are excluded or are routed, the largest first."""
    directory = await caller.catalogue.directory(fresh=True)
    patterns, bindings = await caller.catalogue.exclusions(), caller.node.router.bindings
    projects = []
    for domain in directory.projects:
        routes = [b for b in bindings.values() if b.route and directory.latest(b.domain) == domain]
        found = Listed(
            *Project.of(domain),
            directory.shards[domain],
            [each for each in directory.domains(domain) if each != domain],
            "",
            bool(directory.matching(domain, patterns)),
            sorted(binding.setting.lane for binding in routes),
            bool(routes) and all(binding.setting.notes_only for binding in routes),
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


@operation("project/route")
async def route(caller: Caller, request: SetRoute) -> Routed:
    """Copy what this device stores of a project to a lane from now on, or stop doing so."""
    _require_user(caller)
    node, lane, planner, answer = caller.node, request.lane, Planner(request), Routed()
    if "routes" in node.configuration.variables:
        raise InvalidInput(f"{variable_of('routes')} sets the routes: change that variable")
    project = await one_project(caller, request.project, "")
    directory = await caller.catalogue.directory()
    # The settings may spell the project in several ways, and the new route replaces them all.
    earlier = [
        spelling
        for spelling, binding in node.router.bindings.items()
        if directory.latest(binding.domain) == project.domain
    ]
    answer.summary = f"{project.name} is no longer copied; the copies that were made stay"
    if lane:
        await node.router.check(project.domain, RouteSetting(lane))
        devices = [member.name for member in caller.vault.members.others_in(lane)]
        what = "note and decision" if request.notes_only else "message, note and decision"
        text = (
            f"From now on, each {what} of {project.name} that this device stores is copied to "
            f"{lane}, and so sent to {listed(devices) if devices else 'whoever joins it'}."
        )
        planner.will("send", text, lane, devices=devices, exactly=project.domain)
        planner.irreversible.append(NO_TAKING_BACK)
        planner.notes.append("What is stored already is not copied: `memlane share` does that.")
        answer.summary = f"{project.name} is copied to {lane} from now on"
    if planner.is_agreed(f"Route {project.name} to {lane}?", answer):
        if lane:
            value = {"lane": lane, "notes_only": True} if request.notes_only else lane
            await config(caller, Config(key=ROUTE + project.domain, value=value))
        for spelling in earlier:
            if not lane or spelling != project.domain:
                await config(caller, Config(key=ROUTE + spelling, unset=True))
    return answer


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
