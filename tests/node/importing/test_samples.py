"""Real histories from the public samples yield the phrases, roles and times listed for them."""

import json
import shutil

import pytest

from lanes.intake.facts import COMMIT, facts_of
from node.common.times import parse_time
from tests.node.importing.support import Machine

IMPORTED = ("aider", "chatgpt-export", "claude-ai-export")


@pytest.fixture(scope="module")
def expected(shared):
    lines = (shared / "samples/expected.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


async def import_all(machine, expected):
    reports = [await machine.scan()]
    for name in sorted({row["install_as"] for row in expected if row["tool"] in IMPORTED}):
        reports.append(await machine.importer.import_path(str(machine.home / name), "personal"))
    return reports


def miss(row, contents):
    if "absent_phrase" in row:
        return any(row["absent_phrase"] in content.body for content in contents)
    if row["phrase"] is None:
        return False
    hits = [content for content in contents if row["phrase"] in content.body]
    hits = [hit for hit in hits if facts_of(hit).form != COMMIT]  # it may repeat what was said
    if row.get("unique", True) and len(hits) != 1:
        return True
    stated = row["event_time"] and parse_time(row["event_time"]) // 10**6
    return not any(
        hit.role == row["role"] and stated in (None, hit.event_time // 10**6) for hit in hits
    )


async def test_every_expectation_holds_and_a_second_scan_creates_nothing(
    shared, expected, tmp_path
):
    for row in expected:
        (tmp_path / row["install_as"]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(shared / "samples" / row["file"], tmp_path / row["install_as"])
    machine = Machine(tmp_path)

    reports = await import_all(machine, expected)

    assert [problem for report in reports for problem in report.problems] == []
    assert [row for row in expected if miss(row, machine.sink.contents)] == []
    assert not any(tool.not_understood for tool in reports[0].tools.values())
    assert sum(report.created for report in await import_all(machine, expected)) == 0
    machine.sink.saved = {}
    assert (await machine.scan()).created == 0


async def test_transcripts_read_as_they_grow_end_the_same(shared, expected, tmp_path):
    names = {r["install_as"]: r["file"] for r in expected if r["file"].endswith(".jsonl")}
    data = {name: (shared / "samples" / file).read_bytes() for name, file in names.items()}
    whole, growing = Machine(tmp_path / "whole"), Machine(tmp_path / "growing")
    steps = 23
    for name in names:
        whole.write(name, data[name])
    await whole.scan()
    for step in range(steps):
        for name, content in data.items():
            size = len(content)
            growing.append(name, content[size * step // steps : size * (step + 1) // steps])
        assert (await growing.scan()).skipped == 0

    def shards(machine):
        contents = (shard.content for shard in machine.sink.shards.values())
        return {(c.fingerprint, c.body, c.position) for c in contents}

    assert shards(growing) == shards(whole)
