#!/usr/bin/env python3
"""What you and your agent get from one made-up session. It needs `memlane` on the PATH.

The node lives in a temporary folder, so your own memory is not touched.
"""

import json
import tempfile
from pathlib import Path

from scratch_devices import memlane

FOLDER = "/work/shop"
ERROR = "Exit code 1\npsycopg.errors.DeadlockDetected: while locking a row of stock_levels"
FIX = "Checkout deadlocked because it locked orders before stock, unlike refunds. Lock stock first."
SOAK, EDIT = {"command": "make soak"}, {"file_path": f"{FOLDER}/checkout/locks.py"}
CONVERSATION = [
    ("user", "Orders time out since last night. Why?"),
    (
        "assistant",
        [{"type": "tool_use", "id": "1", "name": "Bash", "input": SOAK}],
    ),
    ("user", [{"type": "tool_result", "tool_use_id": "1", "content": ERROR, "is_error": True}]),
    ("assistant", FIX),
    ("assistant", [{"type": "tool_use", "id": "2", "name": "Edit", "input": EDIT}]),
    ("user", [{"type": "tool_result", "tool_use_id": "2", "content": "The file was updated."}]),
]


def write_history(home: Path) -> None:
    """Write the conversation as Claude Code would have left it."""
    folder = home / ".claude/projects/-work-shop"
    folder.mkdir(parents=True)
    with (folder / "7c23d898.jsonl").open("w") as transcript:
        for number, (role, content) in enumerate(CONVERSATION):
            record = {
                "type": role,
                "uuid": f"demo-{number}",
                "sessionId": "7c23d898",
                "timestamp": f"2026-03-04T12:0{number}:00Z",
                "cwd": FOLDER,
                "message": {"role": role, "content": content},
            }
            print(json.dumps(record), file=transcript)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        laptop = Path(folder, "laptop")
        write_history(laptop)
        failure = {"tool_name": "Bash", "tool_input": {"command": "pytest"}, "error": ERROR}
        try:
            memlane(laptop, "up", quiet=True)
            memlane(laptop, "recall", "why did checkout deadlock", "-n", "1")
            print("\n# In a later session, a command fails with the same error. The agent is told:")
            event = json.dumps(failure | {"cwd": FOLDER, "session_id": "later"})
            told = json.loads(memlane(laptop, "hook", "tool", quiet=True, typed=event))
            print(told["hookSpecificOutput"]["additionalContext"])
            memlane(laptop, "blame", "locks.py")
        finally:
            memlane(laptop, "down", quiet=True)


if __name__ == "__main__":
    main()
