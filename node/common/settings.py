"""config.toml. Each key is also a variable, such as MEMLANE_LISTEN, which wins over the file."""

import socket
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from node.common.streams import encoding_of
from protocol import limits
from protocol.errors import InvalidInput

Texts = tuple[str, ...]
Moment = Literal["start", "compact", "subagent", "prompt", "failure", "edit"]
Outcomes = Literal["all", "failures", "none"]


def about(description: str) -> Meta:
    return Meta(description=description)


class RouteSetting(Struct, frozen=True, forbid_unknown_fields=True):
    lane: str
    notes_only: bool = False  # If true, notes and decisions are copied, and messages are not.


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    device: Annotated[str, about("This device's name in new lanes. Empty: the host name.")] = ""
    listen: Annotated[str, about("`HOST:PORT` for peers. No host: all interfaces.")] = ":7741"
    mdns: Annotated[bool, about("Find peers, and be found, on the local network.")] = True
    api_port: Annotated[
        int, Meta(ge=0, le=65535, description="The loopback API's port. 0: the last one, if free.")
    ] = 0
    watch: Annotated[bool, about("Follow the agents' histories, once they are scanned.")] = True
    exclude_tools: Annotated[Texts, about("Tools whose histories are not imported.")] = ()
    exclude_projects: Annotated[Texts, about("Project names or domains not imported; globs.")] = ()
    exclude_paths: Annotated[Texts, about("Transcripts or folders not imported; globs.")] = ()
    outcomes: Annotated[
        Outcomes, about("Keep results of `all` commands, `failures` or `none`.")
    ] = "all"
    routes: Annotated[
        dict[str, str | RouteSetting], about("Project to the lane that gets copies from now on.")
    ] = {}
    redact_patterns: Annotated[Texts, about("More regular expressions to redact.")] = ()
    embedding_model: Annotated[str, about("An ONNX sentence model: hub name or folder.")] = ""
    mcp_forget: Annotated[bool, about("Offer agents the `forget` tool.")] = False
    exec: Annotated[bool, about("Allow `memlane exec`, and offer agents its tool.")] = False
    inject_lanes: Annotated[Texts, about("Shared lanes that the hooks draw on too.")] = ()
    hooks_off: Annotated[
        tuple[Moment, ...],
        about("Hooks that stay silent: start, compact, subagent, prompt, failure, edit."),
    ] = ()
    consolidate_url: Annotated[str, about("A local OpenAI-compatible API that links shards.")] = ""
    consolidate_model: Annotated[str, about("The model to ask for at that address.")] = ""
    metrics_listen: Annotated[str, about("`HOST:PORT` for /healthz and /metrics alone.")] = ""
    tenant_listen: Annotated[str, about("`HOST:PORT` for tenants, over TLS. Empty: off.")] = ""
    tenant_certificate: Annotated[str, about("Its certificate chain, as a PEM file.")] = ""
    tenant_key: Annotated[str, about("Its private key, as a PEM file.")] = ""

    @property
    def device_name(self) -> str:
        return self.device or socket.gethostname().split(".")[0][: limits.NAME_CHARS] or "device"

    @property
    def routes_in_full(self) -> dict[str, RouteSetting]:
        """Everything is in the personal lane already, so a route to it is none."""
        full = {p: RouteSetting(to) if isinstance(to, str) else to for p, to in self.routes.items()}
        return {project: route for project, route in full.items() if route.lane != "personal"}


FIELDS = {field.name: field for field in msgspec.structs.fields(Settings)}
# The node reads these once, when it starts.
NEED_RESTART = (
    "device",
    "listen",
    "mdns",
    "api_port",
    "embedding_model",
    "consolidate_url",
    "consolidate_model",
    "metrics_listen",
    "tenant_listen",
    "tenant_certificate",
    "tenant_key",
)


def load_settings(home: Path, environ: Mapping[str, str]) -> Settings:
    """Read the settings, and refuse any mistake in their form."""
    path = home / "config.toml"
    try:
        text = path.read_text(encoding_of(path.read_bytes())) if path.exists() else ""
        given = tomllib.loads(text)
        values = {key: converted(key, value) for key, value in given.items()}
    except (ValueError, OSError, InvalidInput) as error:
        raise InvalidInput(f"{path}: {error}") from None
    return Settings(**values | from_variables(environ))


def variable_of(key: str) -> str:
    return f"MEMLANE_{key.upper()}"


def from_variables(environ: Mapping[str, str]) -> dict[str, Any]:
    values = {}
    for key in FIELDS:
        if text := environ.get(variable_of(key)):
            try:
                values[key] = parsed(key, text)
            except InvalidInput as error:
                raise InvalidInput(f"{variable_of(key)}: {error}") from None
    return values


def field_named(key: str) -> msgspec.structs.FieldInfo:
    if key not in FIELDS:
        near = get_close_matches(key, FIELDS, 1)
        advice = f"did you mean `{near[0]}`?" if near else "`memlane config` lists them"
        raise InvalidInput(f"there is no setting `{key}`: {advice}")
    return FIELDS[key]


def converted(key: str, value: object) -> Any:
    try:
        return msgspec.convert(value, field_named(key).type, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{key}: {error}") from None


def parsed(key: str, text: str) -> Any:
    """Read a value as it is typed in a variable or on the command line."""
    try:
        return converted(key, _read(text, field_named(key)))
    except ValueError as error:
        raise InvalidInput(f"{key}: {error}") from None


def _read(text: str, field: msgspec.structs.FieldInfo) -> Any:
    """A list or table is written as in TOML; a list may also be plain words between commas."""
    if isinstance(field.default, bool) and text.lower() not in ("0", "1", "false", "true"):
        raise ValueError(f"write 1 or 0, not {text!r}")
    if isinstance(field.default, str | int):
        return text
    if text.startswith(("[", "{")):
        return tomllib.loads(f"value = {text}")["value"]
    return [word.strip() for word in text.split(",") if word.strip()]
