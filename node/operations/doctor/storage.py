"""Findings on what is stored: signatures, databases, the index, credentials and file modes."""

import asyncio
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from lanes.checkup.findings import KEPT_PREFIX, UNFINISHED_SALVAGE, Exposed, Tally
from lanes.vault import Vault
from node.operations.doctor.findings import Finding

IDS_SHOWN = 5
_PRIVATE = (
    "keys*", "log.db*", "index.db*", "bookmarks.db*", "node.json", "tenants*", "tenant-key.pem"
)  # fmt: skip
SALVAGE = "memlane doctor --salvage"


async def examine(vault: Vault) -> list[Finding]:
    modes, found = await asyncio.to_thread(_modes, vault.folder), await vault.care.examine()
    if found.broken:
        why = f"{vault.folder / 'log.db'} is damaged ({found.broken[0]})"
        return [modes, Finding("database", "fault", why, SALVAGE)]
    database = Finding("database", "ok", "log.db passes SQLite's integrity check")
    lanes = [_signatures(name, tally) for name, tally in found.lanes]
    repairs = [Finding("repair", "note", notice) for notice in vault.care.notices]
    repairs += await asyncio.to_thread(_salvages, vault.folder)
    return [modes, database, *lanes, _index(found.index), *repairs, *_credentials(found.exposed)]


def short_ids(found: Sequence[Exposed]) -> list[str]:
    return [exposed.id.hex()[:8] for exposed in found[:IDS_SHOWN]]


def _signatures(lane: str, tally: Tally) -> Finding:
    faults = {
        "envelopes gone or with a wrong signature": tally.unsigned,
        "payloads that differ from their digests": tally.payloads,
        "payloads gone with no tombstone": 0 if tally.is_asking else tally.absent,
        "envelopes whose rows differ from their headers": tally.rows,
    }
    if wrong := "; ".join(f"{what}: {count:,}" for what, count in faults.items() if count):
        return Finding("log", "fault", f"{lane} is damaged in log.db ({wrong})", SALVAGE)
    if tally.absent:
        why = f"{lane} lacks payloads ({tally.absent:,}), and asks each peer for them"
        return Finding(
            "log",
            "note",
            why,
            "`memlane sync`, with the other devices awake, or `memlane restore FILE`",
        )
    checked = f"signatures: {tally.envelopes:,}, entries: {tally.entries:,}"
    return Finding("log", "ok", f"{lane} is as it was signed ({checked})")


def _salvages(home: Path) -> list[Finding]:
    if (home / UNFINISHED_SALVAGE).exists():
        return [Finding("repair", "fault", "a salvage was interrupted", SALVAGE)]
    why = "is a damaged log that a salvage kept, and forgetting does not reach into it"
    return [
        Finding("repair", "note", f"{kept} {why}", "delete it once nothing is missing")
        for kept in sorted(home.glob(f"{KEPT_PREFIX}*"))
    ]


def _index(problems: Sequence[str]) -> Finding:
    if problems:
        why = f"the index is faulty ({'; '.join(problems[:3])})"
        return Finding("index", "fault", why, "memlane doctor --rebuild-index")
    return Finding("index", "ok", "the index is sound, and agrees with the log")


def _credentials(found: Sequence[Exposed]) -> list[Finding]:
    def said(shards: Sequence[Exposed]) -> str:
        examples = ", ".join(short_ids(shards))
        return f"shards that today's rules would redact: {len(shards):,} (such as {examples})"

    findings = []
    if here := [exposed for exposed in found if exposed.replaceable]:
        findings.append(Finding("redaction", "fault", said(here), "memlane doctor --redact"))
    if beyond := [exposed for exposed in found if not exposed.replaceable]:
        why = f"{said(beyond)}; this device may not replace them"
        fix = (
            "have an admin of their lane run `memlane doctor --redact`; fork a contested lane first"
        )
        findings.append(Finding("redaction", "note", why, fix))
    return findings or [Finding("redaction", "ok", "today's rules would change no stored shard")]


def _modes(home: Path) -> Finding:
    if os.name != "posix":
        return Finding("files", "ok", "the node shut other users out of its home when it started")
    private = [home, *(path for pattern in _PRIVATE for path in sorted(home.glob(pattern)))]
    if loose := [str(path) for path in private if path.stat().st_mode & 0o077]:
        why = f"open to other users: {', '.join(loose)}"
        return Finding("files", "fault", why, shlex.join(["chmod", "go-rwx", *loose]))
    return Finding("files", "ok", "only this user can open the keys and the databases")
