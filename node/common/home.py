"""Where a node keeps its files. Thin clients import this, so it stays light."""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path


def memlane_home() -> Path:
    if chosen := os.environ.get("MEMLANE_HOME"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("memlane", appauthor=False)


def program() -> str:
    """The console script. `python -m node` could pick up a `node/` folder of the user's project."""
    import sysconfig

    # `shutil.which` will not do: on Windows it looks in the working folder first.
    suffix = ".exe" if os.name == "nt" else ""
    installed = os.path.join(sysconfig.get_path("scripts"), f"memlane{suffix}")
    if os.path.isfile(installed):
        return installed
    return os.path.abspath(sys.argv[0]).removesuffix(suffix) + suffix


@cache
def local_user() -> str:
    import getpass

    with suppress(KeyError, OSError):  # a container may run under an id with no name
        return getpass.getuser()
    return ""
