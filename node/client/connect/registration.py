"""The kinds of entry that memlane has in an agent's settings. Each adds and removes itself."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from node.client.connect import toml_text
from node.client.connect.json_text import JsonText, Step
from node.client.connect.launch import Launch, Shell, command_line, is_our_hook

READ_ONLY_TOOLS = ("recall", "read", "timeline", "sessions")
SERVER, HOOKS = "the MCP server", "the hooks"
APPROVAL = f"approval of the read-only tools ({', '.join(READ_ONLY_TOOLS)})"
_SIGNATURE = "`memlane connect` wrote this file, and `memlane disconnect` removes it."

# These are the paths that `connect` had to create, and that `disconnect` may take away. An item
# that it added to a list is recorded as the list's path followed by the item.
Made = list[list[Step]]


@dataclass
class Entry(ABC):
    path: Path
    _: KW_ONLY
    part: str  # This is what the user is told that the entry is.

    @abstractmethod
    def added_to(self, text: str, made: Made, launch: Launch) -> str: ...

    @abstractmethod
    def removed_from(self, text: str, made: Made) -> str: ...


@dataclass(kw_only=True)
class OwnFile(Entry):
    """A whole file. If the user has a file of that name, it is left as it is."""

    comment: str  # This starts a comment in the file's language.
    content: Callable[[Launch], str]

    def added_to(self, text: str, made: Made, launch: Launch) -> str:
        if text.strip() and _SIGNATURE not in text:
            return text
        return f"{self.comment} {_SIGNATURE}\n{self.content(launch)}"

    def removed_from(self, text: str, made: Made) -> str:
        if _SIGNATURE not in text:
            return text
        made.append([])  # The signature shows that the file is ours, even if the record is lost.
        return ""


@dataclass(kw_only=True)
class JsonEntry(Entry):
    allows_comments: bool = False

    def added_to(self, text: str, made: Made, launch: Launch) -> str:
        return self._edited(text, lambda document: self.add(document, made, launch))

    def removed_from(self, text: str, made: Made) -> str:
        return self._edited(text, lambda document: self.remove(document, made))

    @abstractmethod
    def add(self, document: JsonText, made: Made, launch: Launch) -> None: ...

    @abstractmethod
    def remove(self, document: JsonText, made: Made) -> None: ...

    def _edited(self, text: str, edit: Callable[[JsonText], None]) -> str:
        document = JsonText(text, self.allows_comments)
        before = document.text  # An empty file is read as `{}`, which is not a change.
        edit(document)
        return text if document.text == before else document.text


@dataclass(kw_only=True)
class Server(JsonEntry):
    part: str = SERVER
    key: str = "mcpServers"
    arguments: tuple[str, ...] = ("mcp",)
    defaults: dict[str, Any] = field(default_factory=dict)
    variables_key: str = "env"
    has_one_list: bool = False  # The arguments follow the program in `command`.

    def add(self, document: JsonText, made: Made, launch: Launch) -> None:
        path = [self.key, "memlane"]
        present = document.get(path)
        fields = self._fields(present, launch)
        if not isinstance(present, dict) or present.keys() - fields.keys():
            _set(document, path, fields, made)
        for name, value in fields.items():  # One at a time, so that comments between them stay.
            document.set([*path, name], value)

    def remove(self, document: JsonText, made: Made) -> None:
        if document.get([self.key, "memlane"]) is not None:
            _remove(document, [self.key, "memlane"], made)

    def launch_in(self, text: str) -> Launch | None:
        """Return how the registered server is started, if there is one."""
        match self._present(text):
            case {"command": str(program) | [str(program), *_], **others}:
                variables = others.get(self.variables_key)
                home = variables.get("MEMLANE_HOME") if isinstance(variables, dict) else None
                return Launch(program, home if isinstance(home, str) else None)
        return None

    def _present(self, text: str) -> Any:
        return JsonText(text, self.allows_comments).get([self.key, "memlane"])

    def _fields(self, present: Any, launch: Launch) -> dict[str, Any]:
        """Return the server's fields, with whatever the user has added to an earlier entry."""
        kept = present if isinstance(present, dict) and "command" in present else {}
        fields = self.defaults | kept
        if self.has_one_list:
            fields["command"] = [launch.program, *self.arguments]
        else:
            fields |= {"command": launch.program, "args": list(self.arguments)}
        given = kept.get(self.variables_key)
        variables = dict(given) if isinstance(given, dict) else {}
        if launch.home:
            variables["MEMLANE_HOME"] = launch.home
        else:
            variables.pop("MEMLANE_HOME", None)
        return fields | ({self.variables_key: variables} if variables or given is not None else {})


class TomlServer(Server):
    def added_to(self, text: str, made: Made, launch: Launch) -> str:
        return toml_text.with_server(text, self._fields(self._present(text), launch))

    def removed_from(self, text: str, made: Made) -> str:
        return toml_text.without_server(text)

    def _present(self, text: str) -> Any:
        return toml_text.server_in(text)


@dataclass(kw_only=True)
class Hooks(JsonEntry):
    part: str = HOOKS
    agent: str
    events: dict[str, str]  # Each of the agent's events has the hook that answers it.
    fields: dict[str, Any]
    matchers: dict[str, str] = field(default_factory=dict)
    is_grouped: bool = True  # Each hook goes in a group, which has the matcher.
    header: dict[str, Any] = field(default_factory=dict)  # The file must have these fields too.
    windows_shell: Shell = "powershell"
    is_keyed_by_shell: bool = False  # The command's key is the shell's name.
    # The agent refuses the prompt or the tool if a hook cannot run, as after an uninstall.
    fails_closed: bool = False

    def add(self, document: JsonText, made: Made, launch: Launch) -> None:
        for name, value in self.header.items():
            if document.get([name]) is None:
                document.set([name], value)
                made.append([name])
        shell: Shell = self.windows_shell if os.name == "nt" else "bash"
        key = shell if self.is_keyed_by_shell else "command"
        for event, hook in self.events.items():
            words = [launch.program, "hook", hook, *launch.hook_options(self.agent)]
            command = command_line(words, shell)
            if self.fails_closed:
                command += " || true" if shell == "bash" else "; exit 0"
            if ours := list(self._ours(document, event)):
                document.set([*ours[0], key], command)
                continue
            entry = self.fields | {key: command}
            matcher = {"matcher": self.matchers[event]} if event in self.matchers else {}
            entry = matcher | ({"hooks": [entry]} if self.is_grouped else entry)
            _append(document, ["hooks", event], entry, made)

    def remove(self, document: JsonText, made: Made) -> None:
        for event in reversed(self.events):
            for path in reversed(list(self._ours(document, event))):
                is_alone_in_group = self.is_grouped and len(document.get(path[:-1])) == 1
                _remove(document, path[:-2] if is_alone_in_group else path, made)
        for name in self.header:
            if [name] in made and document.get([name]) and not document.get(["hooks"]):
                document.remove([name])

    def _ours(self, document: JsonText, event: str) -> Iterator[list[Step]]:
        def inside(path: list[Step]) -> list[list[Step]]:
            entries = enumerate(_list_at(document, path))
            return [[*path, place] for place, entry in entries if isinstance(entry, dict)]

        paths = inside(["hooks", event])
        if self.is_grouped:
            paths = [path for group in paths for path in inside([*group, "hooks"])]
        return (path for path in paths if any(map(is_our_hook, document.get(path).values())))


@dataclass(kw_only=True)
class AllowList(JsonEntry):
    """A rule for each read-only tool, in a list. A rule that the user had stays theirs."""

    part: str = APPROVAL
    keys: tuple[str, ...]
    rule: str  # The tool's name goes in place of `{}`.
    may_create: bool = True

    def add(self, document: JsonText, made: Made, launch: Launch) -> None:
        if self.may_create or document.get(self.keys) is not None:
            for rule in map(self.rule.format, READ_ONLY_TOOLS):
                if rule not in _list_at(document, self.keys):
                    _append(document, self.keys, rule, made)
                    made.append([*self.keys, rule])

    def remove(self, document: JsonText, made: Made) -> None:
        for rule in map(self.rule.format, reversed(READ_ONLY_TOOLS)):
            if [*self.keys, rule] in made and rule in (rules := _list_at(document, self.keys)):
                _remove(document, [*self.keys, rules.index(rule)], made)


@dataclass(kw_only=True)
class Values(JsonEntry):
    """Settings in one object. One that the user has set, before or since, stays theirs."""

    keys: tuple[str, ...]
    values: dict[str, Any]

    def add(self, document: JsonText, made: Made, launch: Launch) -> None:
        for name, value in self.values.items():
            if document.get([*self.keys, name]) is None:
                _set(document, [*self.keys, name], value, made)
                made.append([*self.keys, name])

    def remove(self, document: JsonText, made: Made) -> None:
        for name, value in reversed(self.values.items()):
            if [*self.keys, name] in made and document.get([*self.keys, name]) == value:
                _remove(document, [*self.keys, name], made)


def _list_at(document: JsonText, path: Sequence[Step]) -> list[Any]:
    document.get([*path, 0])  # This raises unless the value is a list or absent.
    return document.get(path) or []


def _append(document: JsonText, path: Sequence[Step], value: Any, made: Made) -> None:
    _set(document, [*path, len(_list_at(document, path))], value, made)


def _set(document: JsonText, path: Sequence[Step], value: Any, made: Made) -> None:
    parents = [list(path[:depth]) for depth in range(1, len(path))]
    made += [parent for parent in parents if document.get(parent) is None]
    document.set(path, value)


def _remove(document: JsonText, path: Sequence[Step], made: Made) -> None:
    document.remove(path)
    parent = list(path[:-1])
    if parent and parent in made and not document.get(parent):
        _remove(document, parent, made)
