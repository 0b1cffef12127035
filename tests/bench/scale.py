"""Time every operation on a memory of one size, written in bulk or one shard at a time.

python -m tests.bench.scale FOLDER --shards 100000 [--singly] [--seed 1]

FOLDER keeps the generated histories between runs.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from lanes.intake.drafts import Draft
from lanes.intake.prepare import prepare
from lanes.intake.redaction import Redactor
from lanes.log.keys import KeyFile
from lanes.log.lanes import PERSONAL, Log
from lanes.log.schema import connect_log
from lanes.shards import writing
from node.common.projects import Projects
from node.common.times import parse_time
from tests.bench.measuring import (
    cpu_seconds,
    folder_mb,
    make_history,
    observed,
    resident_mb,
    seconds,
    settle,
)
from tests.bench.requests import FILES, Requests
from tests.harness import Device

OVER_HTTP = 20_000  # earlier single writes go straight to the log: a million would take an hour
SETTINGS = {
    "MEMLANE_PASSPHRASE": "only a benchmark",
    "MEMLANE_EXEC": "1",
    "MEMLANE_MCP_FORGET": "1",
}


def messages(history):
    for path in sorted(history.rglob("*.jsonl")):
        for record in map(json.loads, path.read_bytes().splitlines()):
            said = record["message"]["content"]
            if text := said if isinstance(said, str) else said[0].get("text"):
                yield text, record


def write_singly(device, history, shards):
    """Each shard in an envelope and a commit of its own."""
    source, said = {"agent": "claude-code", "title": "claude-code"}, messages(history)
    if shards > OVER_HTTP:
        device.call("status")
        device.stop()
        log = Log(connect_log(device.home / "log.db"), KeyFile(device.home / "keys"))
        log.db.execute("PRAGMA synchronous = OFF")
        redactor = Redactor()
        for _, (text, record) in zip(range(shards - OVER_HTTP), said, strict=False):
            draft = Draft(text, thread=record["sessionId"], role=record["type"], **source)
            draft.event_time = parse_time(record["timestamp"])
            draft.domain, draft.project = Projects().locate_elsewhere(record["cwd"])
            writing.capture(log.named(PERSONAL), prepare(draft, redactor))
        log.db.close()
        device.call("sync")
    for text, record in said:
        where = {"thread": record["sessionId"], "cwd": record["cwd"], "role": record["type"]}
        device.capture(text, at=record["timestamp"], **where, **source)


def scan_edits(device, folder, shards, seed):
    """The generated sessions only read files. A fiftieth as many again edit them, for `blame`."""
    make_history(folder, max(shards // 50, 1000), -1 - seed, 100)
    for path in folder.rglob("*.jsonl"):
        path.write_bytes(path.read_bytes().replace(b'"name":"Read"', b'"name":"Edit"'))
    device.call("scan", variables={"CLAUDE_CONFIG_DIR": str(folder / ".claude")})
    settle(device)
    assert any(device.call("blame", path=path)["sessions"] for path in FILES)


def time_long_work(device, queries, folder):
    """Each long job's seconds and peak memory, and how recall and capture fare meanwhile."""
    found, backup = {}, device.user_home / "backup"
    project = ("--project", device.call("project/list")["projects"][2]["domain"])

    def run(name, on, *words, typed=""):
        print(name, file=sys.stderr, flush=True)
        streams = {"input": typed.encode(), "stdout": subprocess.DEVNULL}
        with observed(on, queries) as found[name]:
            subprocess.run(on.command(*words), env=on.env, check=True, **streams)

    def join(name, inviter, joiner):
        invited = inviter.call("invite")
        run(name, joiner, "join", invited["code"], "--at", invited["addresses"][0], "--yes")

    run("export", device, "export")
    notes = device.user_home / "notes"
    run("export Markdown", device, "export", "--markdown", notes, *project)
    run("backup", device, "backup", backup)
    with another(folder, "restored") as other:
        run("restore", other, "restore", backup, "--yes")
    backup.unlink()
    with another(folder, "joiner") as other:
        join("first sync", device, other)
    run("revoke", device, "lane", "revoke", PERSONAL, "joiner", "--yes")
    code, at = device.call("recovery-key", yes=True)["code"], device.call("status")["listening"]
    with another(folder, "recovered") as other:
        run("recover", other, "recover", "--at", at, "--yes", typed=code)
    run("role", device, "lane", "role", PERSONAL, "recovered", "writer", "--yes")
    device.call("lane/revoke", lane=PERSONAL, member="recovered", yes=True)
    run("forget --matching", device, "forget", "--matching", "the current command", "--yes")
    run("redact", device, "redact", "--yes", typed="named library files")
    run("share --project", device, "share", *project, "--lane", "team", "--yes")
    run("forget --project", device, "forget", *project, "--copies", "--yes")
    run("doctor --redact", device, "doctor", "--redact", "--yes")
    run("rebuild", device, "doctor", "--rebuild-index")
    with another(folder, "inviter") as other:
        join("pairing copy", other, device)
    settle(device)
    run("fork", device, "lane", "fork", PERSONAL, "--yes")
    return found


@contextmanager
def another(folder, name):
    device = Device(folder, name, **SETTINGS)
    try:
        yield device
    finally:
        device.stop()
        shutil.rmtree(device.user_home)


def measure(folder, shards, seed, singly=False, long_work=True):
    # At a million messages the usual tool output would be 5 GB that is never imported.
    history = folder / f"history-{shards}-{seed}"
    queries = make_history(history, shards, seed, 4000 if shards <= 100_000 else 100)
    homes = folder / f"homes-{os.getpid()}"
    device = Device(homes, "laptop", CLAUDE_CONFIG_DIR=str(history / ".claude"), **SETTINGS)
    found = {}
    try:
        if singly:
            write_singly(device, history, shards)
        else:
            with observed(device, queries) as found["scan"]:
                device.run("scan", timeout=3600)
            found["rescan_seconds"] = round(seconds(device.run, "scan"), 2)
        found["embedding_seconds"] = round(seconds(settle, device))
        found["disk_mb"] = folder_mb(device.home)
        starts, stops = [], []
        for query in queries[:5]:
            stops.append(seconds(device.run, "down"))
            device.stop()  # drops its connection
            starts.append(seconds(device.run, "recall", query))
        found["start_seconds"] = round(statistics.median(starts), 2)
        found["stop_seconds"] = round(statistics.median(stops), 2)
        time.sleep(3)
        before = cpu_seconds(device.pid)
        time.sleep(10)
        found["idle_cpu_percent"] = round((cpu_seconds(device.pid) - before) * 10, 1)
        found["idle_mb"] = round(resident_mb(device.pid))
        if long_work:
            scan_edits(device, homes / "edits", shards, seed)
        requests = Requests(device, queries)
        found["requests"] = requests.by_agents()
        time.sleep(6)
        found["used_mb"] = round(resident_mb(device.pid))
        found["requests"] |= requests.by_hooks() | requests.over_http() | requests.by_command()
        if long_work:
            found |= time_long_work(device, queries, homes)
    finally:
        device.stop()
        shutil.rmtree(homes)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shards", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--singly", action="store_true")
    parser.add_argument("--short", action="store_true", help="skip the long jobs")
    given = parser.parse_args()
    results = measure(
        given.folder.absolute(), given.shards, given.seed, given.singly, not given.short
    )
    for name, result in (results.pop("requests") | results).items():
        print(f"{name:24} {result}")
