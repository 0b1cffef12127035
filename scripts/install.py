#!/usr/bin/env python3
"""Install memlane from this clone into an environment of its own, and run `memlane up`.

Run it again to upgrade. Arguments go to `memlane up`. It needs only the standard library.
"""

import os
import shutil
import subprocess
import sys
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CLONE = Path(__file__).resolve().parent.parent
ENVIRONMENT = Path.home() / ".local/lib/memlane"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
COMMAND = Path.home() / ".local/bin/memlane"


@contextmanager
def previous_kept_on_failure() -> Iterator[None]:
    """An environment cannot be built elsewhere and moved in, so the old one steps aside."""
    previous = ENVIRONMENT.with_name("memlane.previous")
    if ENVIRONMENT.exists() and not previous.exists():  # else a killed run left the good one there
        ENVIRONMENT.rename(previous)
    try:
        yield
    except BaseException:
        shutil.rmtree(ENVIRONMENT, ignore_errors=True)
        if previous.exists():
            previous.rename(ENVIRONMENT)
            print("The version that was installed is kept.", file=sys.stderr)
        raise
    shutil.rmtree(previous, ignore_errors=True)


def install() -> None:
    venv.create(ENVIRONMENT, clear=True, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PROGRAMS / "python"), "-m", "pip", "--quiet", "--disable-pip-version-check"]
    # Compiling every dependency, and keeping the installers, would add 60 MB that is never used.
    if subprocess.run([*pip, "install", "--no-compile", str(CLONE)], check=False).returncode:
        sys.exit("the installation failed: see pip's message above")
    subprocess.run([*pip, "--quiet", "uninstall", "--yes", "pip", "setuptools"], check=True)


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before pip can check
        sys.exit("memlane needs Python 3.11 or later")
    if {"-h", "--help"} & {*sys.argv}:
        print(__doc__, end="")
        return 0
    if old := shutil.which("memlane", path=PROGRAMS):
        subprocess.run([old, "down"], check=False)
    print(f"Installing into {ENVIRONMENT} ...", file=sys.stderr)
    with previous_kept_on_failure():
        install()
    program, folder = PROGRAMS / "memlane", PROGRAMS
    if os.name != "nt":
        folder = COMMAND.parent
        folder.mkdir(parents=True, exist_ok=True)
        COMMAND.unlink(missing_ok=True)
        COMMAND.symlink_to(program)
    status = subprocess.run([program, "up", *sys.argv[1:]], check=False).returncode
    if not shutil.which("memlane"):
        print(f"\nAdd {folder} to your PATH to run `memlane`.", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
