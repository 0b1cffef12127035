"""Does kill -9 lose an acknowledged write? python -m tests.bench.kills [TIMES]

Two paired nodes capture and import without pause, and one is killed at a random moment. It is
restarted and checked while the other is stopped, so that no peer can make a loss good.
"""

import itertools
import os
import random
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from node.client.connection import NodeUnavailable
from tests.harness import Device, wait_until
from tests.network.watching import all_bodies, connected, converge, rows


class Outcome(NamedTuple):
    acknowledged: set[str]
    lost: set[str]


def kill_now(device):
    os.kill(device.pid, 9)  # This is SIGKILL, for which Windows has no name.


def keep_writing(device, label, acknowledged, stop):
    with suppress(NodeUnavailable):
        for number in itertools.count():
            if stop.is_set():
                return
            batch = rows(f"{label} {number}", 20 if number % 5 == 4 else 1, size=120)
            if len(batch) == 1:
                device.capture(batch[0]["body"])
            else:
                device.import_rows(batch)
            acknowledged.update(row["body"] for row in batch)


def kill_while_writing(victim, survivor, label, delay):
    """Returns what each of them acknowledged."""
    written, stop = {victim: set(), survivor: set()}, threading.Event()
    with ThreadPoolExecutor(2) as threads:
        writers = [
            threads.submit(keep_writing, each, f"{label} {each.name}", written[each], stop)
            for each in written
        ]
        try:
            wait_until(lambda: written[victim], interval=0.001)
            time.sleep(delay)
            kill_now(victim)
        finally:
            stop.set()
    for writer in writers:
        writer.result()
    victim.kill()
    return written[victim], written[survivor]


def kill_repeatedly(a, b, times, seed=0):
    chance, acknowledged, lost = random.Random(seed), set(), set()
    for turn in range(times):
        victim, survivor = (a, b) if turn % 2 else (b, a)
        wait_until(lambda: connected(a) and connected(b))
        own, others = kill_while_writing(victim, survivor, f"turn {turn}", chance.uniform(0, 0.15))
        acknowledged |= own | others
        os.kill(survivor.pid, signal.SIGSTOP)
        try:
            lost |= own - all_bodies(victim)
        finally:
            os.kill(survivor.pid, signal.SIGCONT)
    lost |= acknowledged - converge(a, b)
    for each in (a, b):  # the index came through too
        each.call("sync")
        assert each.call("status")["shards"] == len(all_bodies(each))
    return Outcome(acknowledged, lost)


def main(times=200):
    with tempfile.TemporaryDirectory() as folder:
        a, b = Device(folder, "a"), Device(folder, "b")
        try:
            a.invite(b)
            acknowledged, lost = kill_repeatedly(a, b, times)
        finally:
            a.kill()
            b.kill()
    print(f"{times} kills: {len(acknowledged):,} writes acknowledged, {len(lost)} lost")
    return bool(lost)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
