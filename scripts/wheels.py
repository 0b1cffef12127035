#!/usr/bin/env python3
"""Check that memlane installs from wheels on every supported system and Python.

It resolves the dependencies twice for each: from wheels alone, and as a plain install would. The
two must agree, because a plain install takes the newest release even if that has to be compiled. It
needs uv, and asks the package index.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parent.parent / "pyproject.toml"
PYTHONS = ("3.11", "3.12", "3.13", "3.14")


class System(NamedTuple):
    name: str
    platform: str  # This is uv's name for it.
    macos: str = ""
    extras: tuple[str, ...] = ("onnx", "test", "youtube")
    from_source: tuple[str, ...] = ()  # These packages build without a compiler.


SYSTEMS = (
    System("Linux x86-64, glibc 2.28", "x86_64-manylinux_2_28"),
    System("Linux ARM64, glibc 2.28", "aarch64-manylinux_2_28"),
    System("macOS 14, Apple silicon", "aarch64-apple-darwin", "14.0"),
    System("macOS 13, Intel", "x86_64-apple-darwin", "13.0", ("test", "youtube"), ("zeroconf",)),
    System("Windows x86-64", "x86_64-pc-windows-msvc"),
)


class NoWheel(Exception):
    pass


def resolve(system: System, python: str, *options: str) -> set[str]:
    """Return the releases that uv chooses, each as `name==version`."""
    uv = shutil.which("uv", path=sysconfig.get_path("scripts")) or "uv"
    command = [uv, "pip", "compile", str(PROJECT), "--quiet", "--no-header", "--no-annotate"]
    command += ["--python", sys.executable, "--python-version", python]
    command += ["--python-platform", system.platform, *options]
    variables = os.environ | {"MACOSX_DEPLOYMENT_TARGET": system.macos}
    done = subprocess.run(command, env=variables, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise NoWheel(done.stderr.strip())
    return set(done.stdout.split())


def check(system: System, python: str) -> str:
    """Say what such a system gets, or raise NoWheel."""
    only_wheels = ["--only-binary=:all:", *(f"--no-binary={name}" for name in system.from_source)]
    for extras in ([f"--extra={name}" for name in system.extras], []):
        wheels = resolve(system, python, *extras, *only_wheels)
        if compiled := resolve(system, python, *extras) - wheels:
            raise NoWheel(f"a plain install would compile {', '.join(sorted(compiled))}")
    has_model = any(release.startswith("wordllama==") for release in wheels)
    return f"{len(wheels)} packages, {'with' if has_model else 'without'} the model"


def main() -> int:
    status = 0
    with ThreadPoolExecutor(4) as pool:
        checks = {pair: pool.submit(check, *pair) for pair in product(SYSTEMS, PYTHONS)}
        for (system, python), outcome in checks.items():
            try:
                said = outcome.result()
            except NoWheel as error:
                said, status = f"FAILED: {error}", 1
            print(f"{system.name:26}Python {python}  {said}")
    return status


if __name__ == "__main__":
    sys.exit(main())
