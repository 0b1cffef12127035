"""Measure memlane and its peers, and print the figures as Markdown tables.

It needs Linux, MEMLANE_SHARED, 10 GB in FOLDER, and about two hours with nothing else running.
Each part's results are kept in FOLDER, so the table can be printed after running only some.
"""

import argparse
import json
from pathlib import Path

from tests.bench import peers, report, scale, sync
from tests.bench.measuring import make_history

BESIDE_PEERS = 2000  # shards; the peers take minutes to load more


def beside_syncthing(given):
    peer = sync.measure_syncthing(given.syncthing) if given.syncthing else None
    return {"memlane": sync.measure_memlane(), "syncthing": peer}


def beside_memory_servers(given):
    history = given.folder / f"history-{BESIDE_PEERS}-{given.seed}"
    queries = make_history(history, BESIDE_PEERS, given.seed)
    peers.install(given.folder / "peers")
    found = peers.measure(
        given.folder / "peers", [text for text, _ in scale.messages(history)], queries
    )
    return found | {
        "memlane": scale.measure(given.folder, BESIDE_PEERS, given.seed, long_work=False)
    }


def at_size(shards, singly):
    return lambda given: scale.measure(given.folder, shards, given.seed, singly)


PARTS = {"sync": beside_syncthing, "peers": beside_memory_servers} | {
    f"{name}{suffix}": at_size(shards, bool(suffix))
    for name, shards in (("1k", 1000), ("100k", 100_000), ("1m", 1_000_000))
    for suffix in ("", "-singly")
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=lambda text: Path(text).absolute())
parser.add_argument("--syncthing", help="the program; without it, its stated baseline is used")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--only", nargs="*", choices=PARTS, default=list(PARTS))
parser.add_argument("--chart", type=Path, help="write the ratios as an SVG file")
given = parser.parse_args()

given.folder.mkdir(parents=True, exist_ok=True)
files = {name: given.folder / f"{name}.json" for name in PARTS}
for name in given.only:
    files[name].write_text(json.dumps(PARTS[name](given)))
results = {name: json.loads(path.read_text()) for name, path in files.items() if path.exists()}
print(report.tables(results))
if given.chart:
    given.chart.write_text(report.chart(results))
