"""The first moments of a node. A command is often waiting, so the order here is for speed."""

import gc
import os
from importlib import import_module

from lanes.system import allocator
from node.common.home import memlane_home


def serve() -> None:
    allocator.tune()
    _import_aiohttp()
    from node.server import node

    gc.freeze()
    node.serve(memlane_home())


def _import_aiohttp() -> None:
    """It reads the system's certificate authorities twice on import, and peers need none."""
    before = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    import_module("aiohttp")
    del os.environ["SSL_CERT_FILE"]
    if before is not None:
        os.environ["SSL_CERT_FILE"] = before
