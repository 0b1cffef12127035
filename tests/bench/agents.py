"""What an agent waits for, and pays in tokens and memory.

python -m tests.bench.agents FOLDER --shards 100000

FOLDER keeps the generated history between runs.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

from tests.bench.measuring import Shim, make_history, resident_mb, seconds, settle
from tests.harness import Device
from tests.node.server.mcp.support import attempt, post, request

RUNS = 7


def first_recall(device, query):
    """Seconds from starting the shim to its first answer, and the shim's own megabytes."""
    started = time.perf_counter()
    with Shim(device) as shim:
        shim.call("recall", query=query)
        waited = time.perf_counter() - started
        status = Path(f"/proc/{shim.process.pid}/status").read_text()
    return waited, int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def starts(device, queries, before=lambda: None):
    runs = []
    for query in queries[:RUNS]:
        before()
        runs.append(first_recall(device, query))
    waits, sizes = zip(*runs, strict=True)
    return {"seconds": round(statistics.median(waits), 3), "shim_mb": round(max(sizes), 1)}


def fresh_node(device):
    device.stop()
    settle(device)


def call_overhead_ms(device, queries):
    """A recall through /mcp, and through the shim, less the same recall through /v1."""
    over_http, over_stdio = [], []
    with Shim(device) as shim:
        for query in queries:
            device.call("recall", query=query)
            plain = seconds(device.call, "recall", query=query)
            over_http.append(seconds(attempt, device, "recall", query=query) - plain)
            over_stdio.append(seconds(shim.call, "recall", query=query) - plain)
    extra = {"http": over_http, "stdio": over_stdio}
    return {name: round(statistics.median(each) * 1000, 2) for name, each in extra.items()}


def tokens(device, queries):
    """Characters of the result's JSON, over four."""

    def count(response):
        return round(len(json.dumps(response["result"], ensure_ascii=False)) / 4)

    answers = [count(attempt(device, "recall", query=query)) for query in queries]
    return {"tool_list": count(post(device, request("tools/list"))[1]), "recall_most": max(answers)}


def measure(device, queries):
    figures = {"node_stopped": starts(device, queries, device.stop)}
    figures["nodes_first_mcp_request"] = starts(device, queries, lambda: fresh_node(device))
    figures["node_running"] = starts(device, queries)
    figures["overhead_ms"] = call_overhead_ms(device, queries)
    figures["node_mb"] = round(resident_mb(device.pid))
    return figures | {"tokens": tokens(device, queries)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shards", type=int, default=100_000)
    options = parser.parse_args()
    history = options.folder / f"history-{options.shards}-1"
    queries = make_history(history, options.shards, seed=1)[:100]
    with tempfile.TemporaryDirectory() as scratch:
        device = Device(scratch, "laptop", CLAUDE_CONFIG_DIR=str(history.absolute() / ".claude"))
        try:
            device.call("scan")
            settle(device)
            print(json.dumps(measure(device, queries), indent=2))
        finally:
            device.stop()


if __name__ == "__main__":
    main()
