"""First sync and live latency on loopback, with fsync on, beside Syncthing on the same records.

python -m tests.bench.sync [--syncthing PROGRAM]
"""

import argparse
import json
import runpy
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import partial

from tests.bench.measuring import settle, shared_program, spread
from tests.harness import Device, wait_until

RECORDS = 20_000
ROUNDS = 3


def record_text():
    return runpy.run_path(shared_program("syncthing-baseline")[1])["text"]


def import_records(device, text):
    for start in range(0, RECORDS, 5000):
        device.import_rows({"body": text(n).decode()} for n in range(start, start + 5000))
    settle(device)


def capture_records(device, text):
    """Each record gets an envelope of its own, as when an agent writes a turn at a time."""
    for number in range(RECORDS):
        device.capture(text(number).decode())
    settle(device)


def first_sync(source, joiner, role):
    """Seconds from starting the `join` command until both nodes have everything, searchable."""
    joiner.call("status")
    invited = source.call("invite", role=role)
    started = time.perf_counter()
    joiner.run("join", invited["code"], "--at", invited["addresses"][0], "--yes")
    wait_until(lambda: not source.call("status")["unindexed"], 600, 0.01)
    took = time.perf_counter() - started
    for device in (source, joiner):
        status = device.call("status")
        [lane] = [lane for lane in status["lanes"] if lane["id"] == source.lane()["id"]]
        assert lane["entries"] >= RECORDS and not lane["missing"]
        assert role == "keeper" or (lane["shards"] >= RECORDS and not status["unindexed"])
    return took


def latency(source, receiver, text):
    """From the start of a capture on one node until a recall on the other returns it."""
    samples = []
    for number in range(RECORDS, RECORDS + 60):
        word = f"marker{number}x"
        body = f"{word} {text(number).decode()}"[:1024]
        started = time.perf_counter()
        source.capture(body)
        while body not in receiver.bodies(word):
            assert time.perf_counter() - started < 30
        samples.append(time.perf_counter() - started)
        time.sleep(0.2)
    return spread(samples)


@contextmanager
def scratch_device(name):
    with tempfile.TemporaryDirectory() as folder:
        device = Device(folder, name)
        try:
            yield device
        finally:
            device.stop()


def per_second(timed):
    return round(RECORDS / statistics.median(map(timed, range(ROUNDS))))


def measure_memlane():
    text, result = record_text(), {}

    def sync_from(source, role, attempt):
        with scratch_device(f"{role}{attempt}") as joiner:
            return first_sync(source, joiner, role)

    def copy(_):
        """The joiner has the records, so it copies them, sends them and erases its old lane."""
        with scratch_device("inviter") as inviter, scratch_device("joiner") as joiner:
            import_records(joiner, text)
            took = first_sync(inviter, joiner, "admin")
            assert len(joiner.call("status")["lanes"]) == 1
            return took

    with scratch_device("source") as source:
        import_records(source, text)
        for role in ("keeper", "admin"):
            result[f"{role}_per_second"] = per_second(partial(sync_from, source, role))
        with scratch_device("receiver") as receiver:
            first_sync(source, receiver, "admin")
            settle(receiver)
            result["latency_ms"] = latency(source, receiver, text)
    with scratch_device("source") as source:
        capture_records(source, text)
        result["singly_per_second"] = per_second(partial(sync_from, source, "admin"))
    result["copy_per_second"] = per_second(copy)
    return result


def measure_syncthing(program):
    """Its best settings, with fsync off, in a network namespace that has only loopback."""
    inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = [
        "unshare",
        "-rn",
        *inside,
        *shared_program("syncthing-baseline"),
        program,
        str(RECORDS),
    ]
    found = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    medians = [found[name]["median"] for name in found if name.startswith("latency_")]
    return {"per_second": found["records_per_s"], "latency_ms": min(medians)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--syncthing")
    program = parser.parse_args().syncthing
    peer = measure_syncthing(program) if program else None
    print(json.dumps({"memlane": measure_memlane(), "syncthing": peer}))
