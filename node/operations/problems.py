"""Whatever keeps failing. `status`, `doctor` and /healthz all read this one list."""

import re
from typing import NamedTuple

from node.operations.context import Caller
from node.peers.report import refusals_of


class Problem(NamedTuple):
    part: str  # Anyone may read this, so it is never a path, a lane or a device.
    text: str


def problems_of(caller: Caller) -> list[Problem]:
    # A job's name may go on, after its first word, to say which lane or folder it is for.
    found = [
        Problem(re.split(r"\W", job)[0], fault)
        for job, fault in caller.vault.supervisor.faults.items()
    ]
    if node := caller.owner_of:
        syncing = (*node.network.link_faults(), *refusals_of(node.network))
        found += [Problem("sync", fault) for fault in syncing]
        found += [Problem("tenants", fault) for fault in node.tenants.faults()]
    return found
