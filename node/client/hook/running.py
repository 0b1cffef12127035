"""One run of a hook. Whatever goes wrong, the agent carries on in time and without it.

Most tool events need nothing from the node, so the code that reaches it is imported on demand.
"""

import gc
import json
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NoReturn

from node.client.hook.agents import agent_behind, is_left_to_another, output_for
from node.client.hook.events import request_for
from node.client.hook.fields import Json
from protocol.errors import MemlaneError

PATIENCE = 2.0  # A hook takes at most this many seconds, which is enough to start the node.
INPUT_BYTES = 64 << 20
_START_INPUT_SECONDS = 0.2  # An agent has written so small an event before Python has started.
_PAGE_BYTES = 4096


def run_and_exit(hook: str, arguments: Sequence[str]) -> NoReturn:
    """Print the answer, and exit without waiting for threads that are stuck on stdin or the node.

    Unknown arguments are ignored: some agents take a usage error's exit code as an order to stop.
    """
    gc.disable()
    options = dict(pairwise(arguments))
    try:
        if home := options.get("--home"):
            os.environ["MEMLANE_HOME"] = home
        if output := _within(PATIENCE, lambda: _output(hook, options.get("--agent", ""))):
            # PowerShell may pass this on through a legacy code page, which spares only ASCII.
            os.write(1, json.dumps(output, ensure_ascii=os.name == "nt").encode() + b"\n")
    finally:
        os._exit(0)


def _output(hook: str, registered_for: str) -> Json | None:
    # A briefing needs only the folder, so it is given even if no event comes.
    is_start = hook == "session-start"
    event = (_within(_START_INPUT_SECONDS, _read_event) if is_start else _read_event()) or {}
    agent = agent_behind(event, registered_for)
    request = request_for(hook, agent, event)
    if request is None or is_left_to_another(agent, registered_for):
        return None
    return output_for(agent, event, request["moment"], _ask(request))


def _ask(request: Json) -> Json:
    from node.client.connection import Client
    from node.common.home import memlane_home

    # Looking for an upgrade reads the whole source tree, so only a start and an error do it.
    if request["moment"] != "start":
        with suppress(MemlaneError):
            return dict(Client(memlane_home()).call("hook", **request))

    from node.client.launcher import connect, renew_in_background

    client = connect(memlane_home(), renew=False)
    try:
        return dict(client.call("hook", **request))
    finally:
        renew_in_background(client)


def _read_event() -> Json | None:
    """Return the event as soon as its JSON is whole, since stdin may be left open."""
    data = bytearray()
    while len(data) < INPUT_BYTES and not os.isatty(0):
        chunk = os.read(0, 1 << 20)
        data += chunk
        # A long event comes in whole pages until its end, and is not parsed again after each.
        if not chunk or (len(chunk) % _PAGE_BYTES and chunk.rstrip().endswith(b"}")):
            with suppress(ValueError):
                event = json.loads(data.decode(errors="replace").removeprefix("\ufeff"))
                return event if isinstance(event, dict) else None
        if not chunk:
            break
    return None


def _within(seconds: float, work: Callable[[], Json | None]) -> Json | None:
    results = []

    def attempt() -> None:
        with suppress(Exception):
            results.append(work())

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(seconds)
    return results[0] if results else None
