"""Downloading the wheel that holds the built-in model. Only `model add` does so.

pip does the work, because it knows the user's package index, credentials, proxy and certificates.
"""

import os
import subprocess
import sys
from pathlib import Path

from protocol.errors import MemlaneError

RELEASE = "wordllama==0.4.0.post1"
# Every wheel has the same data files, and none of its code is run, so one serves all systems.
_ONE_WHEEL = ("--only-binary=:all:", "--platform=manylinux2014_x86_64", "--python-version=3.13")
_UNATTENDED = ("--quiet", "--no-input", "--no-cache-dir", "--disable-pip-version-check")
_UV_INDEXES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL")


def download_wheel(folder: Path) -> Path:
    """Save the wheel in an empty folder, and return its path."""
    # -P keeps the working directory, which may have a pip.py, out of the search for modules.
    command = [sys.executable, "-P", "-m", "pip", "download", *_UNATTENDED, "--retries=2"]
    command += ["--no-deps", *_ONE_WHEEL, f"--dest={folder}", RELEASE]
    index = next(filter(None, map(os.environ.get, _UV_INDEXES)), None)
    variables = ({"PIP_INDEX_URL": index} if index else {}) | dict(os.environ)
    done = subprocess.run(
        command, env=variables, input="", capture_output=True, text=True, errors="replace"
    )
    if done.returncode == 0 and (wheel := next(folder.glob("*.whl"), None)):
        return wheel
    raise MemlaneError(
        f"could not download {RELEASE} ({_cause(done.stderr)}): try again when the package index "
        "can be reached, or fetch any wheel of that release and run `memlane model add FILE`"
    )


def _cause(messages: str) -> str:
    """pip ends by saying that it found no release, even if that is because it could not connect."""
    lines = messages.strip().splitlines() or ["it failed"]
    retries = [line.partition("broken by")[2].strip() for line in lines if "broken by" in line]
    return f"pip says: {(retries or lines)[-1].removeprefix('ERROR: ')[:400]}"
