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
from contextlib import contextmanager, suppress
from pathlib import Path

CLONE = Path(__file__).resolve().parent.parent
ENVIRONMENT = Path.home() / ".local/lib/memlane"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PROGRAM = PROGRAMS / ("memlane.exe" if os.name == "nt" else "memlane")
COMMAND = Path.home() / ".local/bin" / PROGRAM.name


@contextmanager
def previous_kept_on_failure() -> Iterator[None]:
    """An environment cannot be built elsewhere and moved in, so the old one steps aside."""
    previous = ENVIRONMENT.with_name("memlane.previous")
    if ENVIRONMENT.exists() and not previous.exists():  # else a killed run left the good one there
        try:
            ENVIRONMENT.rename(previous)
        except OSError as error:  # Windows will not move a folder whose programs are running.
            sys.exit(
                f"cannot replace {ENVIRONMENT} ({error.strerror}): "
                "close the agents that use memlane, and run this again"
            )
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
    # Compiling every dependency to bytecode, and keeping setuptools, would add 50 MB that is never
    # used. An older wheel is preferred to a newer release that needs a compiler.
    command = [*pip, "install", "--no-compile", "--prefer-binary", str(CLONE)]
    # zeroconf has no wheel for Intel Macs. This keeps its build from even looking for a compiler.
    if subprocess.run(command, env=os.environ | {"SKIP_CYTHON": "1"}, check=False).returncode:
        sys.exit("the installation failed: see pip's message above")
    subprocess.run([*pip, "--quiet", "uninstall", "--yes", "setuptools"], check=True)


def add_command() -> None:
    COMMAND.parent.mkdir(parents=True, exist_ok=True)
    COMMAND.unlink(missing_ok=True)
    if os.name == "nt":  # A link needs privileges there, and the launcher names its own Python.
        shutil.copy(PROGRAM, COMMAND)
    else:
        COMMAND.symlink_to(PROGRAM)


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before pip can check
        sys.exit("memlane needs Python 3.11 or later")
    if {"-h", "--help"} & {*sys.argv}:
        print(__doc__, end="")
        return 0
    if sys.maxsize < 2**32:
        sys.exit("memlane needs a 64-bit Python, and on a Raspberry Pi the 64-bit system")
    with suppress(OSError):  # There is none yet, or the Python that it ran on has been removed.
        subprocess.run([PROGRAM, "down"], check=False)
    print(f"Installing into {ENVIRONMENT} ...", file=sys.stderr)
    with previous_kept_on_failure():
        install()
    add_command()
    status = subprocess.run([PROGRAM, "up", *sys.argv[1:]], check=False).returncode
    if not shutil.which("memlane"):
        print(f"\nAdd {COMMAND.parent} to your PATH to run `memlane`.", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
