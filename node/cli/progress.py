"""A progress bar, fed by asking the node what it is doing."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from node.cli.output import safe
from node.client.connection import Client
from protocol.errors import MemlaneError

DELAY = 0.3  # Work that is quicker than this shows no bar, and does not pay for importing one.
INTERVAL = 0.15
_WAITING = "{desc} {elapsed}"
_MEASURED = "{desc} {bar:32} {percentage:3.0f}% {elapsed}"


@contextmanager
def showing_progress(client: Client) -> Iterator[None]:
    finished = threading.Event()
    drawing = threading.Thread(target=_draw, args=(client, finished), daemon=True)
    drawing.start()
    try:
        yield
    finally:
        finished.set()
        drawing.join(2)


def _draw(client: Client, finished: threading.Event) -> None:
    if finished.wait(DELAY):
        return
    from tqdm import tqdm

    bar = tqdm(bar_format=_WAITING, leave=False, dynamic_ncols=True, colour="cyan")
    with bar, suppress(MemlaneError):
        while not finished.is_set():
            now = client.call("progress")["progress"] or {"label": "working", "done": 0, "total": 0}
            bar.bar_format = _MEASURED if now["total"] else _WAITING
            bar.n, bar.total = min(now["done"], now["total"]), now["total"] or None
            bar.set_description_str(safe(now["label"])[:40])
            finished.wait(INTERVAL)
