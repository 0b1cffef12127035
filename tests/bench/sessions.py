"""How long sessions take to read, and what their tables add to indexing.

Run it with `python -m tests.bench.sessions [MESSAGES]`. The sessions are made up.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from lanes.index import landmarks
from lanes.intake.drafts import Attachment, Draft, Result
from lanes.intake.facts import Facts
from lanes.intake.prepare import prepare
from lanes.vault import PERSONAL, Vault, VaultSettings
from node.operations.registry import call
from tests.node.operations.working import tenant_of

WORDS = "The planner walks each batch of refs, and retries when the target has moved. "


def drafts(session, size):
    for n in range(size):
        draft = Draft(f"{n} {WORDS * 3}", kind="import", role="assistant" if n % 7 else "user")
        draft.thread, draft.record = f"{session * 2654435761 % 2**32:08x}-1", f"{session} {n}"
        draft.agent, draft.domain, draft.position = "codex", f"x.org/a/p{session % 20}", n
        draft.event_time = (1_700_000_000 + session * 9000 + n) * 1_000_000
        if n % 7:
            result = Result("ok 12 tests", int(n % 20 == 3), n % 20 == 3)
            draft.attachments = (Attachment(1, "go test ./...", result),)
            draft.facts = Facts(files=(f"src/m{(session + n) % 300}/index.ts",) * (n % 4 == 0))
        yield draft


async def measure(folder, messages):
    spent, put = [], landmarks.put

    def timed_put(*arguments):
        start = time.thread_time()
        put(*arguments)
        spent.append(time.thread_time() - start)

    async with Vault(folder, VaultSettings("bench")) as vault:
        start = time.process_time()
        with patch.object(landmarks, "put", timed_put):
            for session, size in enumerate([2000] + [50] * ((messages - 2000) // 50)):
                shards = [s for d in drafts(session, size) for s in prepare(d, vault.redactor)]
                await vault.store(shards, PERSONAL)
            await vault.settle()
        print(
            f"import: {time.process_time() - start:.1f} s of CPU, {sum(spent):.2f} s for sessions"
        )
        for name, fields in (
            ("sessions", {}),
            ("sessions", {"project": "x.org/a/p3"}),
            ("blame", {"path": "m7/index.ts"}),
            ("handoff", {}),
            ("handoff", {"session": "00000000"}),
            ("show/session", {"session": "00000000", "offset": 1000}),
        ):
            times, cpu = [], []
            for _ in range(15):
                start, used = time.perf_counter(), time.process_time()
                await call(tenant_of(vault), name, fields)
                times.append(time.perf_counter() - start)
                cpu.append(time.process_time() - used)
            wall, busy = (1000 * statistics.median(each) for each in (times, cpu))
            print(f"{name} {fields}: {wall:.1f} ms, and {busy:.1f} ms of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 100_000))
