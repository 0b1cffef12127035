"""Every shape yields what was said, once, with its time, and nothing else."""

import codecs

import pytest

from tests.node.importing.sources.shapes import NINE_O_CLOCK, SHAPES, fixture, install, take_in
from tests.node.importing.support import Machine

TEXT = [name for name in SHAPES if not name.endswith(".sql")]
LOGS = [name for name in SHAPES if name.endswith(".jsonl") and name != "rows.jsonl"]


def assert_yields(machine, name):
    expected = SHAPES[name][1]
    assert machine.sink.said == [(role, body) for role, body, _ in expected]
    for content, (_, _, time) in zip(machine.sink.contents, expected, strict=True):
        second = content.event_time // 10**6 - NINE_O_CLOCK
        assert content.estimated == (not isinstance(time, int))
        assert time in (None, second, [second])


@pytest.mark.parametrize("name", SHAPES)
async def test_messages_roles_and_times(name, tmp_path):
    machine = Machine(tmp_path)
    path = install(machine, name)
    before = sorted(tmp_path.rglob("*")), path.read_bytes()

    report = await take_in(machine, path)

    assert_yields(machine, name)
    assert (report.problems, report.created) == ([], len(machine.sink.shards))
    assert (sorted(tmp_path.rglob("*")), path.read_bytes()) == before
    saved = b"".join(machine.sink.saved.values())
    assert not any(content.body[:12].encode() in saved for content in machine.sink.contents)
    machine.sink.saved = {}
    assert (await take_in(machine, path)).created == 0


@pytest.mark.parametrize("name", TEXT)
async def test_as_windows_saves_it(name, tmp_path):
    machine = Machine(tmp_path)
    data = codecs.BOM_UTF8 + b"\r\n" + fixture(name).replace(b"\n", b"\r\n")
    report = await take_in(machine, install(machine, name, data=data))
    assert_yields(machine, name)
    assert report.problems == []


@pytest.mark.parametrize("name", LOGS)
async def test_a_log_read_as_it_grows_ends_the_same(name, tmp_path):
    whole, growing = Machine(tmp_path / "whole"), Machine(tmp_path / "growing")
    install(whole, name)
    await whole.scan()
    for line in fixture(name).replace(b"PARTIAL", b"Bui").splitlines(keepends=True):
        for piece in (line[:9], line[9:-1], line[-1:]):
            growing.append(SHAPES[name][0], piece)
            assert (await growing.scan()).skipped == 0
    assert growing.sink.shards == whole.sink.shards
    assert await growing.importer.summary() == await whole.importer.summary()
