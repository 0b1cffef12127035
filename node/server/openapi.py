"""/v1/openapi.json, generated from the operations' own types."""

from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec

from lanes.index.views import ShardView
from node.operations.registry import load_operations


class Failure(msgspec.Struct):
    error: str


@cache
def document() -> dict[str, Any]:
    operations = list(load_operations().values())
    streams = {o.name for o in operations if not isinstance(o.response, type)}
    types: list[Any] = [Failure]
    for found in operations:
        types += [found.request, ShardView if found.name in streams else found.response]
    (failure, *schemas), components = msgspec.json.schema_components(
        types, ref_template="#/components/schemas/{name}"
    )
    paths = {}
    for found, request, response in zip(operations, schemas[::2], schemas[1::2], strict=True):
        media = "application/x-ndjson" if found.name in streams else "application/json"
        post = {
            "operationId": found.name.replace("/", "_"),
            "summary": found.description,
            "requestBody": {"content": {"application/json": {"schema": request}}},
            "responses": {
                "200": {"description": "Done", "content": {media: {"schema": response}}},
                "default": {
                    "description": "The cause, and the next step",
                    "content": {"application/json": {"schema": failure}},
                },
            },
        }
        paths[f"/v1/{found.name}"] = {"post": post}
    return {
        "openapi": "3.1.0",
        "info": {"title": "memlane", "version": version("memlane")},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
