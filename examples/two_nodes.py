#!/usr/bin/env python3
"""Two laptops and one memory, on this machine alone. It needs `memlane` on the PATH, and no agent.

Both nodes live in a temporary folder and on loopback, so your own memory is not touched.
"""

import json
import tempfile
from pathlib import Path

from past_session import write_history
from scratch_devices import memlane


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
