"""Reading the fields of an event, which agents spell differently and may give with any type."""

import json
from contextlib import suppress
from typing import Any

Json = dict[str, Any]


def text_in(fields: Json, *names: str) -> str:
    """Return the first of these fields that holds some text."""
    values = (fields.get(name) for name in names)
    return next((value for value in values if value and isinstance(value, str)), "")


def object_in(fields: Json, *names: str) -> Json:
    """Return the first of these fields that holds an object, even one that is written as text."""
    for name in names:
        value = fields.get(name)
        if isinstance(value, str) and value.startswith("{"):
            with suppress(ValueError):
                value = json.loads(value)
        if isinstance(value, dict):
            return value
    return {}


def event_name(event: Json) -> str:
    return text_in(event, "hook_event_name", "hookEventName")
