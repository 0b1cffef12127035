"""A user at work: talking to an agent in a folder, and saving settings."""

import json
import time
import uuid
from datetime import UTC, datetime

from node.operations.catalogue import Catalogue
from node.operations.configuration import Configuration
from node.operations.context import Caller

LONG_AGO = "2026-03-04T09:00:00Z"


def say(device, text, cwd="/w/shop", at=None, record=None):
    """Append a message to a Claude Code transcript, said now unless `at` is given or empty."""
    session = str(uuid.uuid5(uuid.NAMESPACE_URL, str(cwd)))
    path = device.user_home / ".claude/projects/p" / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    line = {
        "type": "user",
        "uuid": record or str(uuid.uuid4()),
        "sessionId": session,
        "timestamp": datetime.now(UTC).isoformat() if at is None else at or None,
        "cwd": str(cwd),
        "message": {"role": "user", "content": text},
    }
    with path.open("a") as file:
        print(json.dumps(line), file=file)
    return path


def configure(device, text):
    device.home.mkdir(exist_ok=True)
    (device.home / "config.toml").write_text(text)
    time.sleep(0.02)  # A route starts one tick of the file clock after the save.


def stored(device, **filters):
    return sorted(hit["body"] for hit in device.call("timeline", limit=1000, **filters)["hits"])


def problems(device):
    return " ".join(device.call("status")["problems"])


def tenant_of(vault, is_agent=False):
    """A caller that has this vault, and no node."""
    return Caller(vault, Catalogue(vault, Configuration(vault.folder, {}), True), None, is_agent)
