"""What one new turn costs a running node, in a short and a long history of each tool that appends.

python -m tests.bench.turns [--megabytes 1 50] [--tool ClaudeCode]

The turn is written and scanned, and the time runs until a search finds it. `Restarted` is the first
turn after the node starts again. The node does not watch, so that it reads only when it is timed.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from tests.bench.measuring import settle
from tests.harness import Device
from tests.node.importing.sources.writers import WRITERS, Aider, VsCode

TURNS = 7
OUTPUT = "".join(f"compiling module {number} of the shop\n" for number in range(400))


def bytes_read(device):
    return int(Path(f"/proc/{device.pid}/io").read_text().split()[1])


def take_in(device, writer):
    if isinstance(writer, Aider):
        return device.call("import", path=str(writer.path))
    return device.call("scan")


def one_turn(device, writer, number):
    """Return its milliseconds, and the kilobytes that the node read, its own files included."""
    writer.turn(f"zebra{number}", OUTPUT)
    writer.flush()
    before, started = bytes_read(device), time.perf_counter()
    take_in(device, writer)
    found = device.bodies(f"zebra{number}")
    spent = (time.perf_counter() - started) * 1000, (bytes_read(device) - before) / 1000
    assert f"Part zebra{number} is fine." in " ".join(found)
    return spent


def measure(tool, megabytes, folder):
    device = Device(folder, "laptop", MEMLANE_WATCH="0")
    writer, turns = tool(device.user_home), 0
    while not turns or writer.path.stat().st_size < megabytes * 10**6:
        for _ in range(20 * megabytes):
            writer.turn(turns := turns + 1, OUTPUT)
        writer.flush()
    if tool is VsCode:
        writer.compact()
    try:
        take_in(device, writer)
        settle(device)
        running = [one_turn(device, writer, number) for number in range(TURNS)]
        device.stop()
        device.bodies("part")  # This starts the node and loads its model.
        restarted = one_turn(device, writer, TURNS)
    finally:
        device.stop()
    medians = map(statistics.median, zip(*running, strict=True))
    return writer.path.stat().st_size / 1e6, *medians, *restarted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="+", default=[1, 50])
    parser.add_argument("--tool", nargs="+", choices=[tool.__name__ for tool in WRITERS])
    options = parser.parse_args()
    print("| Tool | MB | Turn, ms | kB read | Restarted, ms | kB read |\n" + "|---" * 6 + "|")
    for tool in WRITERS:
        for megabytes in (
            options.megabytes if tool.__name__ in (options.tool or [tool.__name__]) else ()
        ):
            with tempfile.TemporaryDirectory() as folder:
                figures = " | ".join(f"{each:.0f}" for each in measure(tool, megabytes, folder))
            print(f"| {tool.__name__} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
