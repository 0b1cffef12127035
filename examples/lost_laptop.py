#!/usr/bin/env python3
"""A laptop is stolen, and a keeper that cannot read the memory gives all of it back.

It needs `memlane` on the PATH. All three nodes live in a temporary folder and on loopback, so your
own memory is not touched.
"""

import json
import tempfile
from pathlib import Path

from scratch_devices import memlane


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        homes = [Path(folder, name) for name in ("laptop", "server", "new-laptop")]
        laptop, server, new = homes
        for home in homes:
            home.mkdir()
        try:
            print("# A laptop, a home server as its keeper, and a code in a password manager.")
            memlane(laptop, "capture", "Staging Postgres listens on 5433")
            code = json.loads(memlane(laptop, "recovery-key", "--json", quiet=True))["code"]
            invite = ("invite", "--role", "keeper", "--json")
            invited = json.loads(memlane(laptop, *invite, quiet=True))
            # On a real network, mDNS makes --at unnecessary.
            memlane(server, "join", invited["code"], "--at", invited["addresses"][0])
            memlane(laptop, "capture", "The NAS snapshots at 03:00")
            memlane(laptop, "sync")

            print("\n# The laptop is stolen. The code is all that the new one needs.")
            memlane(laptop, "down", quiet=True)
            at = json.loads(memlane(server, "status", "--json", quiet=True))["listening"]
            memlane(new, "recover", "--at", at, "--revoke", "laptop", "--yes", typed=code)
            memlane(new, "recall", "snapshots")
            memlane(new, "capture", "Rotated every credential after the theft")
            memlane(new, "sync")

            print("\n# The thief switches the laptop on. It has what it had, and gets no more.")
            memlane(laptop, "sync")
            memlane(laptop, "status")
            memlane(laptop, "timeline")
        finally:
            for home in homes:
                memlane(home, "down", quiet=True)


if __name__ == "__main__":
    main()
