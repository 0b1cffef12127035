"""The node's log, which never holds memory text."""

import logging
import traceback
from typing import Any


class _Formatter(logging.Formatter):
    def formatException(self, exc_info: Any) -> str:
        """Where and what kind, without the message: a library may quote its input there."""
        kind, _, trace = exc_info
        return "".join(traceback.format_tb(trace)) + getattr(kind, "__name__", "")


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.raiseExceptions = False  # a full disk must not turn each line into a traceback
    for package in ("node", "lanes"):
        logging.getLogger(package).setLevel(logging.INFO)
    # Strangers could otherwise fill the disk with malformed requests.
    logging.getLogger("aiohttp.server").setLevel(logging.CRITICAL)
