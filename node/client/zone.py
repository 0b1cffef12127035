"""How a client tells the node its time zone. Every command imports this, so it stays light."""

import os
import time

HEADER = "Memlane-Zone"


def own_zone() -> str:
    """Return the zone's name, and its present offset for a node that does not know the name."""
    # Windows has names of its own for zones, so there only the offset is told.
    name = os.environ.get("TZ", os.path.realpath("/etc/localtime") if os.name == "posix" else "")
    name = name.removeprefix(":").rpartition("zoneinfo/")[2]
    is_plain = name.isascii() and name.isprintable() and "," not in name
    return f"{name if is_plain and name else 'local'}, {time.strftime('%z')}"
