"""A scratch home, and a sink in memory that merges duplicates as a lane does."""

import json
import os
from pathlib import Path

from lanes.intake.facts import OUTCOME, RECAP, TITLE
from lanes.shards.withdrawing import Withdrawn
from node.importing import Importer, ImportSettings


class MemorySink:
    def __init__(self):
        self.shards = {}  # (lane, fingerprint) -> Prepared
        self.saved = {}
        self.offered = 0
        self.withdrawals = self

    async def so_far(self):
        return Withdrawn()

    async def store(self, shards, lane, revive=False):
        self.offered += len(shards)
        return [self._merge(shard, lane) for shard in shards]

    async def bookmarks(self):
        return dict(self.saved)

    async def save_bookmarks(self, changed):
        self.saved = {k: v for k, v in {**self.saved, **changed}.items() if v is not None}

    def _merge(self, shard, lane):
        new = shard.content
        old = self.shards.setdefault((lane, new.fingerprint), shard).content
        if old is new:
            return "created"
        if new.length > old.length or (new.event_time or 0) < (old.event_time or 0):
            self.shards[lane, new.fingerprint] = shard
            if old.length > new.length:
                new.body, new.length = old.body, old.length
            if (old.event_time or 0) < (new.event_time or 0):
                new.event_time, new.estimated = old.event_time, old.estimated
        return "duplicate"

    @property
    def contents(self):
        """The messages, without the outcomes, titles and recaps."""
        contents = (shard.content for shard in self.shards.values())
        return [content for content in contents if content.kind not in (OUTCOME, TITLE, RECAP)]

    def of_kind(self, kind):
        return [shard.content for shard in self.shards.values() if shard.content.kind == kind]

    @property
    def said(self):
        return [(content.role, content.body) for content in self.contents]

    def one(self, phrase):
        (content,) = [content for content in self.contents if phrase in content.body]
        return content


class Machine:
    def __init__(self, home, environ=None, **settings):
        self.home = Path(home)
        self.sink = MemorySink()
        self.environ = {"HOME": str(home), "USERPROFILE": str(home), **(environ or {})}
        self.restart(**settings)

    def restart(self, **settings):
        self.importer = Importer(self.sink, ImportSettings(**settings), self.environ)

    async def scan(self, *tools, dry_run=False):
        return await self.importer.scan(tools, dry_run)

    def write(self, name, content, mode="wb"):
        """Bytes and text go as they are; a list becomes JSON Lines, unless the name says JSON."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content) if path.suffix == ".json" else json_lines(content)
        before = path.stat().st_mtime_ns if path.exists() else 0
        with path.open(mode) as file:
            file.write(content if isinstance(content, bytes) else content.encode())
        if path.stat().st_mtime_ns <= before:  # two writes within one tick of the file clock
            os.utime(path, ns=(before + 1000, before + 1000))
        return path

    def append(self, name, content):
        return self.write(name, content, "ab")


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def claude(role, content, uuid, second=0, **more):
    """One record of a Claude Code transcript."""
    return {
        "type": role,
        "uuid": uuid,
        "sessionId": "s1",
        "cwd": "/gone/shop",
        "gitBranch": "main",
        "timestamp": f"2026-03-04T09:00:{second:02}.000Z",
        "message": {"role": role, "content": content},
        **more,
    }


def tool_use(name, **arguments):
    return {"type": "tool_use", "id": "t", "name": name, "input": arguments}
