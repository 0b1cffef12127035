#!/usr/bin/env python3
"""Two laptops and one memory, on this machine alone. It needs `memlane` on the PATH, and no agent.

Both nodes live in a temporary folder and on loopback, so your own memory is not touched.
"""

import json
import tempfile
from pathlib import Path

from scratch_devices import memlane

CONVERSATION = [
    ("user", "Why did checkout deadlock last night?"),
    ("assistant", "Two transactions locked orders and stock in opposite order. Lock stock first."),
]


def write_history(home: Path) -> None:
    """A conversation, as Claude Code would have left it."""
    folder = home / ".claude/projects/-work-shop"
    folder.mkdir(parents=True)
    with (folder / "demo.jsonl").open("w") as transcript:
        for number, (role, text) in enumerate(CONVERSATION):
            record = {
                "type": role,
                "uuid": f"demo-{number}",
                "sessionId": "demo",
                "timestamp": f"2026-03-04T09:0{number}:00Z",
                "cwd": "/work/shop",
                "message": {"role": role, "content": text},
            }
            print(json.dumps(record), file=transcript)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        a, b = Path(folder, "laptop-a"), Path(folder, "laptop-b")
        write_history(a)
        b.mkdir()
        try:
            memlane(a, "up")
            memlane(b, "capture", "Staging Postgres listens on 5433", "--tag", "postgres")
            invited = json.loads(memlane(a, "invite", "--json", quiet=True))
            # On a real network, mDNS makes --at unnecessary.
            memlane(b, "join", invited["code"], "--at", invited["addresses"][0], "--yes")
            memlane(b, "recall", "why did checkout deadlock")
            memlane(a, "recall", "staging port")
            memlane(a, "status")
        finally:
            for home in (a, b):
                memlane(home, "down", quiet=True)


if __name__ == "__main__":
    main()
