"""Running `memlane` as a device that lives in a scratch folder, on loopback and without mDNS."""

import os
import shlex
import subprocess
from pathlib import Path


def memlane(home: Path, *arguments: str, quiet: bool = False, typed: str = "") -> str:
    """The folder's name is the device's. With `quiet`, the output is returned and not shown."""
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "MEMLANE_HOME": str(home / "memlane"),
        "MEMLANE_DEVICE": home.name,
        "MEMLANE_LISTEN": "127.0.0.1:0",
        "MEMLANE_MDNS": "0",
    }
    if not quiet:
        print(f"\n{home.name}$ memlane {shlex.join(arguments)}", flush=True)
    command, output = ["memlane", *arguments], subprocess.PIPE if quiet else None
    return subprocess.run(
        command, env=environment, cwd=home, input=typed, stdout=output, text=True, check=True
    ).stdout
