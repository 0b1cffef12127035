"""The benchmarks' results as Markdown tables, and as a chart."""

from html import escape
from math import log10
from typing import NamedTuple

SIZES = ("1k", "1k-singly", "100k", "100k-singly", "1m", "1m-singly")
JOBS = (
    *("scan", "first sync", "pairing copy", "restore", "backup", "export", "export Markdown"),
    *("forget --matching", "redact", "share --project", "forget --project", "doctor --redact"),
    *("recover", "rebuild", "revoke", "role", "fork"),
)
STATED_SYNCTHING = {"per_second": 2600, "latency_ms": 20}


class Row(NamedTuple):
    what: str
    unit: str
    measured: float
    peer: str = ""
    peers_figure: float | None = None

    @property
    def ratio(self):
        """How many times better than the peer."""
        slower = self.peers_figure / self.measured
        return 1 / slower if self.unit == "/s" else slower


def sync_rows(found):
    own, peer = found["memlane"], found["syncthing"] or STATED_SYNCTHING
    name = "Syncthing" if found["syncthing"] else "Syncthing, stated"
    rate, delay = (name, peer["per_second"]), (name, peer["latency_ms"])
    yield Row("First sync of imported shards", "/s", own["admin_per_second"], *rate)
    yield Row("First sync of shards written singly", "/s", own["singly_per_second"], *rate)
    yield Row("First sync to a keeper", "/s", own["keeper_per_second"], *rate)
    yield Row("Capture on A to recall on B", "ms", own["latency_ms"]["median"], *delay)


def usual_rows(own, servers):
    def best(field):
        figures = [(found[field], name) for name, found in servers.items() if name != "memlane"]
        return (f"{min(figures)[1]} at 2,000 shards", min(figures)[0]) if figures else ()

    stated, median = "deja-vu, stated", {k: v["median"] for k, v in own["requests"].items()}
    yield Row("Scan of a 490 MB history", "s", own["scan"]["seconds"], stated, 84)
    yield Row("Recall over MCP", "ms", median["mcp recall"], *best("recall_ms"))
    yield Row("Recall by the command line", "ms", median["cli recall"], stated, 370)
    yield Row("A prompt's hook", "ms", median["hook prompt"])
    yield Row("Durable capture over MCP", "ms", median["mcp capture"], *best("capture_ms"))
    yield Row("Stopped node to first answer", "s", own["start_seconds"], *best("start_seconds"))
    yield Row("Memory, idle after use", "MB", own["used_mb"], *best("idle_mb"))
    yield Row("Disk", "MB", own["disk_mb"], stated, 589)


def million_rows(own):
    yield Row("At 1,000,000: recall over MCP", "ms", own["requests"]["mcp recall"]["median"])
    worst, job = max((own[job].get("recall_p95", 0), job) for job in JOBS)
    yield Row(f"At 1,000,000: recall's p95 during long work, at worst ({job})", "ms", worst)


def headline_rows(results):
    if "sync" in results:
        yield from sync_rows(results["sync"])
    if "100k" in results:
        yield from usual_rows(results["100k"], results.get("peers", {}))
    if "1m" in results:
        yield from million_rows(results["1m"])


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def amount(value, unit):
    return number(value) + (unit if unit == "/s" else f" {unit}")


def markdown(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def headline_table(results):
    rows = [
        [
            row.what,
            amount(row.measured, row.unit),
            f"{amount(row.peers_figure, row.unit)} ({row.peer})" if row.peer else "",
            f"{row.ratio:.1f}×" if row.peer else "",
        ]
        for row in headline_rows(results)
    ]
    return markdown(["At 100,000 shards unless said", "memlane", "Best peer", "Ratio"], rows)


def servers_table(servers):
    own, fields = (
        servers["memlane"],
        ("recall_ms", "recall_p95_ms", "capture_ms", "start_seconds", "idle_mb"),
    )
    recall, capture = own["requests"]["mcp recall"], own["requests"]["mcp capture"]
    figures = {
        "memlane": (
            recall["median"],
            recall["p95"],
            capture["median"],
            own["start_seconds"],
            own["used_mb"],
        )
    }
    figures |= {
        f"{n} {s['version']}": [s[f] for f in fields] for n, s in servers.items() if n != "memlane"
    }
    heading = ["At 2,000 shards", "Recall, ms", "p95", "Capture, ms", "Start, s", "Memory, MB"]
    return markdown(heading, [[name, *map(number, row)] for name, row in figures.items()])


def sizes_table(by_size):
    rows = [
        [
            name,
            *(
                " / ".join(map(number, found["requests"][name].values()))
                for found in by_size.values()
            ),
        ]
        for name in next(iter(by_size.values()))["requests"]
    ]
    others = {
        "start to first answer, s": "start_seconds",
        "down, s": "stop_seconds",
        "scan of nothing new, s": "rescan_seconds",
        "idle, MB": "idle_mb",
        "idle after agents used it, MB": "used_mb",
        "% of a core, 3 to 13 s after start": "idle_cpu_percent",
        "disk, MB": "disk_mb",
    }
    rows += [
        [name, *(number(found[field]) if field in found else "" for found in by_size.values())]
        for name, field in others.items()
    ]
    return markdown(["Median / p95, ms", *by_size], rows)


def jobs_table(by_size):
    def cell(job):
        meanwhile = [number(job[field]) for field in ("recall_p95", "capture_p95") if field in job]
        return f"{number(job['seconds'])} s, {job['peak_mb']} MB" + (
            f" ({' / '.join(meanwhile)})" if meanwhile else ""
        )

    rows = [
        [job, *(cell(found[job]) if job in found else "" for found in by_size.values())]
        for job in JOBS
    ]
    return markdown(["Time, peak memory (p95 ms of recall / capture meanwhile)", *by_size], rows)


def tables(results):
    found = [headline_table(results)]
    if "peers" in results:
        found.append(servers_table(results["peers"]))
    if by_size := {size: results[size] for size in SIZES if size in results}:
        found += [sizes_table(by_size), jobs_table(by_size)]
    return "\n\n".join(found)


def chart(results):
    """Each ratio as a bar on a logarithmic scale."""
    rows = [row for row in headline_rows(results) if row.peer]
    left, decade, height = 250, 300, 60 + 26 * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {height}"'
        ' font-family="sans-serif" font-size="13">',
        f'<rect width="760" height="{height}" fill="#fff"/>',
        f'<text x="{left}" y="18" font-weight="bold">Times better than the best peer</text>',
    ]
    for ratio in (1, 2, 5, 10, 20):
        x = round(left + decade * log10(ratio))
        parts.append(f'<path d="M{x} 28V{height - 24}" stroke="#ddd"/>')
        parts.append(
            f'<text x="{x}" y="{height - 8}" text-anchor="middle" fill="#666">{ratio}×</text>'
        )
    for index, row in enumerate(rows):
        y, width = 34 + 26 * index, round(max(decade * log10(row.ratio), 1))
        parts.append(
            f'<text x="{left - 10}" y="{y + 13}" text-anchor="end">{escape(row.what)}</text>'
        )
        parts.append(
            f'<rect x="{left}" y="{y}" width="{width}" height="17" rx="2" fill="#3b6fd4"/>'
        )
        parts.append(f'<text x="{left + width + 6}" y="{y + 13}">{row.ratio:.1f}×</text>')
    return "\n".join([*parts, "</svg>\n"])
