"""config.toml. Each key is also a variable, such as MEMLANE_LISTEN, which wins over the file."""

import socket
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from protocol import limits
from protocol.errors import InvalidInput

Texts = tuple[str, ...]


def about(description: str) -> Meta:
    return Meta(description=description)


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
    routes: Annotated[dict[str, str], about("Project to the lane that scan writes it to.")] = {}
    redact_patterns: Annotated[Texts, about("More regular expressions to redact.")] = ()
    embedding_model: Annotated[str, about("An ONNX sentence model: hub name or folder.")] = ""
    mcp_forget: Annotated[bool, about("Offer agents the `forget` tool.")] = False
    exec: Annotated[bool, about("Allow `memlane exec`, and offer agents its tool.")] = False
    inject_lanes: Annotated[Texts, about("Shared lanes to use at session start too.")] = ()
    consolidate_url: Annotated[str, about("A local OpenAI-compatible API that links shards.")] = ""
    consolidate_model: Annotated[str, about("The model to ask for at that address.")] = ""
    metrics_listen: Annotated[str, about("`HOST:PORT` for /healthz and /metrics alone.")] = ""
    tenant_listen: Annotated[str, about("`HOST:PORT` for tenants, over TLS. Empty: off.")] = ""
    tenant_certificate: Annotated[str, about("Its certificate chain, as a PEM file.")] = ""
    tenant_key: Annotated[str, about("Its private key, as a PEM file.")] = ""

    @property
    def device_name(self) -> str:
        return self.device or socket.gethostname().split(".")[0][: limits.NAME_CHARS] or "device"


def load_settings(home: Path, environ: Mapping[str, str]) -> Settings:
    path = home / "config.toml"
    try:
        values = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        _require_known(values)
        msgspec.convert(values, Settings, strict=False)
    except (ValueError, OSError, msgspec.ValidationError) as error:
        raise InvalidInput(f"{path}: {error}") from None
    for field in msgspec.structs.fields(Settings):
        variable = f"MEMLANE_{field.name.upper()}"
        if text := environ.get(variable):
            try:
                values[field.name] = msgspec.convert(_read(text, field), field.type, strict=False)
            except (ValueError, msgspec.ValidationError) as error:
                raise InvalidInput(f"{variable}: {error}") from None
    return msgspec.convert(values, Settings, strict=False)


def _require_known(values: Mapping[str, object]) -> None:
    for key in values.keys() - set(Settings.__struct_fields__):
        near = get_close_matches(key, Settings.__struct_fields__, 1)
        advice = f"did you mean `{near[0]}`?" if near else "remove it"
        raise ValueError(f"there is no setting `{key}`: {advice}")


def _read(text: str, field: msgspec.structs.FieldInfo) -> Any:
    """A list or table is written as in TOML; a list may also be plain words between commas."""
    if isinstance(field.default, bool) and text.lower() not in ("0", "1", "false", "true"):
        raise ValueError(f"write 1 or 0, not {text!r}")
    if isinstance(field.default, str | int):
        return text
    if text.startswith(("[", "{")):
        return tomllib.loads(f"value = {text}")["value"]
    return [word.strip() for word in text.split(",")]
