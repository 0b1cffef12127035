"""What the benchmarks share: timing, memory, and generated histories."""

import json
import os
import statistics
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from node.client.connection import Client
from tests.harness import wait_until


def shared_program(name):
    return [sys.executable, str(Path(os.environ["MEMLANE_SHARED"], "bin", name))]


def make_history(folder, messages, seed, tool_bytes=4000):
    """A synthetic Claude Code history, kept for the next run. Returns its queries."""
    if not (folder / "queries.json").exists():
        options = [f"--messages={messages}", f"--seed={seed}", f"--tool-bytes={tool_bytes}"]
        subprocess.run(
            [*shared_program("make-history"), folder, *options], check=True, capture_output=True
        )
    return json.loads((folder / "queries.json").read_text())


def seconds(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def spread(samples):
    """Median and 95th percentile, in milliseconds."""
    ordered = sorted(samples)
    p95 = ordered[min(int(len(ordered) * 0.95), len(ordered) - 1)]
    return {"median": round(statistics.median(ordered) * 1000, 2), "p95": round(p95 * 1000, 2)}


def time_each(work, inputs):
    return spread([seconds(work, each) for each in inputs])


def settle(device):
    """Wait for the background work that follows an import."""
    wait_until(lambda: not (s := device.call("status"))["unindexed"] + s["unembedded"], 3600, 0.25)
    time.sleep(2.5)


def resident_mb(pid):
    """Of a process and its children."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = " ".join(p.read_text() for p in Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:
        return 0.0
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6 + sum(map(resident_mb, children.split()))


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def folder_mb(folder):
    return round(sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6)


@contextmanager
def observed(device, queries=()):
    """Yields a dict that ends up with the block's seconds and the node's peak memory. With
    queries, a second client recalls and captures four times a second meanwhile."""
    result, done, pid = {}, threading.Event(), device.client.pid
    memory, recalls, captures = [resident_mb(pid)], [], []

    def watch_memory():
        while not done.wait(0.05):
            memory.append(resident_mb(pid))

    def keep_asking():
        client = Client(device.home)
        while queries and not done.wait(0.25):
            query = queries[len(recalls) % len(queries)]
            recalls.append(seconds(client.call, "recall", query=query))
            captures.append(seconds(client.call, "capture", body=f"{query} {time.time_ns()}"))

    threads = [threading.Thread(target=work) for work in (watch_memory, keep_asking)]
    started = time.perf_counter()
    for thread in threads:
        thread.start()
    try:
        yield result
    finally:
        result["seconds"] = round(time.perf_counter() - started, 2)
        done.set()
        for thread in threads:
            thread.join()
    result["peak_mb"] = round(max(memory))
    if recalls:
        result |= {"recall_p95": spread(recalls)["p95"], "capture_p95": spread(captures)["p95"]}


class Shim:
    """The least MCP client over stdio, so that the time measured is the server's."""

    def __init__(self, device):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(device.command("mcp"), env=device.env, **pipes)
        client = {"name": "bench", "version": "1"}
        self._ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def call(self, tool, **arguments):
        result = self._ask("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return result

    def _ask(self, method, **params):
        self._send(id=1, method=method, params=params)
        return json.loads(self.process.stdout.readline())["result"]

    def _send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()
