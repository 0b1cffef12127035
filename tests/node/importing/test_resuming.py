"""A history read as it grows gives what reading it whole does, at a cost that does not grow.

MEMLANE_FUZZ sets how many stories each tool is given.
"""

import os
import random
import sys
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from lanes.intake.facts import OUTCOME, TITLE
from lanes.vault import Vault, VaultSettings
from node.importing import Importer, ImportSettings, importer, typed_secrets
from node.importing.parsing import conversation, databases, following, resuming
from protocol.errors import InvalidInput
from protocol.limits import KIB, MIB
from tests.node.importing.sources import writers
from tests.node.importing.sources.shapes import take_in
from tests.node.importing.sources.writers import (
    LOGS,
    WRITERS,
    Aider,
    CursorText,
    CursorTranscript,
    Log,
)
from tests.node.importing.support import Machine
from tests.node.importing.test_closing import Home

STORIES = int(os.environ.get("MEMLANE_FUZZ", 3))
name_of = attrgetter("__name__")
SECRETS = ("vexed.otter+kiln", "vexed\\otter+kiln", "vexed.ötter+kiln")
each_tool = pytest.mark.parametrize("tool", WRITERS, ids=name_of)


def touch(writer, tick):
    """Writes can come within one tick of the file system's clock."""
    os.utime(writer.path, (1_772_614_800 + tick,) * 2)


def restart(machine):
    typed_secrets._memory.cache_clear()
    machine.restart()


def shards(machine):
    """A title is dated by the latest message when it is read, so its time is left out."""
    contents = (shard.content for shard in machine.sink.shards.values())
    return {c.fingerprint: replace(c, event_time=0) if c.kind == TITLE else c for c in contents}


def act(writer, rng):
    """Texts repeat, since several tools know a message by its text and how often that came."""
    chance = rng.random()
    if chance < 0.25:
        writer.prompt(rng.choice(("yes", "Go on, café", f"Do task {rng.randrange(99)}")))
    elif chance < 0.85:
        commands = [
            (f"make {rng.randrange(30)}", rng.choice((None, "ok", "ok", "ok", "error: no rule")))
            for _ in range(rng.choice((0, 0, 1, 1, 1, 3, 12)))
        ]
        writer.reply(rng.choice(("", "", "Done.", "Looking.", "long " * 750)), commands)
    else:
        writer.odd(rng)


def rewrite(writer, rng):
    """Drop some lines from the middle of the file, or from its end."""
    writer.flush()
    lines = writer.path.read_bytes().splitlines(keepends=True)
    first = rng.randint(1, len(lines))
    del lines[first : rng.choice((first + 2, len(lines)))]
    writer.path.write_bytes(b"".join(lines))


@each_tool
async def test_reading_as_it_grows_equals_reading_it_whole_each_time(tool, tmp_path, monkeypatch):
    for module in (conversation, resuming):
        monkeypatch.setattr(module, "AWAITED_LINES", 30)
    monkeypatch.setattr(following, "_HELD_DRAFTS", 2)
    monkeypatch.setattr(databases, "WATCHED_ROWS", 20)
    monkeypatch.setattr(databases, "LONG_SESSION", 5)
    for seed in range(STORIES):
        home, rng = tmp_path / str(seed), random.Random(f"{tool.__name__} {seed}")
        writer, growing, whole = tool(home), Machine(home), Machine(home)
        writer.turn(0)
        for tick in range(25):
            for _ in range(rng.randint(1, 4)):
                act(writer, rng)
            if isinstance(writer, Log) and rng.random() < 0.06:
                rewrite(writer, rng)
            else:
                writer.flush(rng.choice((1, 1, rng.random())))
            touch(writer, tick)
            whole.sink.saved = {}
            for machine in (growing, whole):
                machine.restart()
                with suppress(InvalidInput):  # An imported file may end in half a character.
                    await take_in(machine, writer.path)
            ours, theirs = shards(growing), shards(whole)
            for key in ours.keys() | theirs.keys():
                assert ours.get(key) == theirs.get(key), f"seed {seed}, pass {tick}"
        assert len(growing.sink.shards) > 10 and growing.sink.offered < whole.sink.offered


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts the bytes that are read")
@each_tool
async def test_a_new_turn_reads_no_more_of_a_long_history(tool, tmp_path, monkeypatch):
    monkeypatch.setattr(importer, "THREAD_BYTES", 100 * MIB)
    monkeypatch.setattr(databases, "WATCHED_ROWS", 20)
    writer, machine = tool(tmp_path), Machine(tmp_path)
    if isinstance(writer, Log):
        writer.prompt(f"Use DB_PASSWORD={SECRETS[0]} for this")
    for number in range(200):
        writer.turn(number, "x" * 20 * KIB)
    writer.flush()
    if tool is writers.VsCode:
        writer.compact()
    await take_in(machine, writer.path)
    assert writer.path.stat().st_size > 4 * 10**6
    for number in (200, 201):
        writer.turn(number)
        writer.flush()
        touch(writer, number)
        restart(machine)
        before, offered = bytes_read(), machine.sink.offered
        await take_in(machine, writer.path)
        assert bytes_read() - before < 250 * KIB
        assert machine.sink.one(f"Part {number} is fine") and machine.sink.offered - offered <= 4
    assert sum(map(len, machine.sink.saved.values())) < 8 * KIB


@pytest.mark.parametrize(
    "tool", [t for t in WRITERS if t not in (CursorTranscript, CursorText, Aider)], ids=name_of
)
@pytest.mark.parametrize("secret", SECRETS, ids=["plain", "escaped", "accented"])
async def test_a_secret_typed_before_a_restart_stays_out_of_later_output(tool, secret, tmp_path):
    writer, machine = tool(tmp_path), Machine(tmp_path)
    writer.prompt(f"Use DB_PASSWORD={secret} for this")
    for number in range(9):
        writer.turn(number, f"rejected {secret} for app")
        writer.flush()
        touch(writer, number)
        if number % 2:
            restart(machine)
        offered = machine.sink.offered
        await machine.scan()
    outcomes = [content.body for content in machine.sink.of_kind(OUTCOME)]
    assert len(outcomes) == 9 and all("for app" in body for body in outcomes)
    assert "kiln" not in str(outcomes) and b"kiln" not in b"".join(machine.sink.saved.values())
    assert machine.sink.offered - offered <= 4  # Without a restart, nothing is read again.


async def test_an_action_that_failed_and_was_tried_again_reads_as_done(tmp_path):
    writer, machine = writers.ClaudeCode(tmp_path), Machine(tmp_path)
    writer.reply("Trying.", [("make", None)])
    blocked = {"tool_use_id": "m0000001", "is_error": True, "content": "<tool_use_error>"}
    writer.say("user", [{"type": "tool_result", **blocked}])
    for expected in ("Not run: make", "Ran: make"):
        writer.flush()
        await machine.scan()
        assert machine.sink.one("Trying").body.endswith(expected)
        writer.reply("", [("make", "ok")])


async def test_a_call_that_never_ends_does_not_hold_the_checkpoint_back(tmp_path):
    writer, machine = writers.ClaudeCode(tmp_path), Machine(tmp_path)
    for number in range(1000):
        writer.reply("Starting a server.", [("serve", None)] if number % 20 == 0 else [])
        writer.turn(number)
    writer.flush()
    await machine.scan()
    data = writer.path.read_bytes()
    at = data.index(b"Part 600 is fine")
    writer.path.write_bytes(data[:at] + b"X" + data[at + 1 :].replace(b"m000", b"n000", 1))
    writer.turn(1000)
    writer.flush()
    assert (await machine.scan()).created == 4  # A pass that reached the edit would store it.


async def test_lines_that_came_during_a_pass_do_not_make_the_next_start_again(tmp_path):
    writer, machine = writers.ClaudeCode(tmp_path), Machine(tmp_path)
    writer.turn(0)
    writer.flush()
    await machine.scan()
    mark = msgspec.msgpack.decode(machine.sink.saved[key := f"file:{writer.path}"])
    mark[1] = (1, 1)  # The file was stamped before its last lines were written.
    machine.sink.saved[key], offered = msgspec.msgpack.encode(mark), machine.sink.offered
    await machine.scan()
    assert machine.sink.offered == offered


@pytest.mark.parametrize("tool", LOGS, ids=name_of)
@pytest.mark.parametrize("ending", [b"\r", b"\r\n"])
async def test_other_line_ends_give_the_same_messages(tool, ending, tmp_path):
    said = []
    for name, end in (("usual", b"\n"), ("other", ending)):
        writer, machine = tool(tmp_path / name), Machine(tmp_path / name)
        for number in range(3):
            writer.turn(number)
            writer.queued = writer.queued.replace(b"\n", end)
            Log.flush(writer)
            assert not (await take_in(machine, writer.path)).problems
        said.append((machine.sink.said, list(machine.sink.shards)))
    assert said[0] == said[1] and len(said[0][0]) >= 6


async def test_an_aider_history_in_utf_16_is_read_whole(tmp_path):
    writer, machine = writers.Aider(tmp_path), Machine(tmp_path)
    for number in range(3):
        writer.turn(number)
        writer.path.write_text(writer.queued.decode(), "utf-16")
        assert (await take_in(machine, writer.path)).created == 3


@each_tool
async def test_what_is_forgotten_never_returns_as_the_history_grows(tool, tmp_path):
    writer, machine = tool(tmp_path / "user"), Machine(tmp_path / "user")
    async with Vault(tmp_path / "vault", VaultSettings("laptop")) as vault:
        home = Home(vault, machine)

        async def grow(tick):
            writer.flush()
            touch(writer, tick)
            machine.importer = Importer(vault, ImportSettings(), machine.environ)
            await take_in(machine, writer.path)
            return " ".join(await home.bodies())

        writer.turn(0)
        writer.prompt("Look")
        writer.reply("A walrus.", [("make walrus", "one walrus")])
        assert "walrus" in await grow(1)
        await home.call("forget", ids=[await home.id_of("A walrus.")], yes=True)
        writer.reply("", [("make more", "ok")])
        assert "walrus" not in await grow(2)
        writer.turn(1)
        assert "walrus" not in (bodies := await grow(3)) and "Part 1 is fine" in bodies
        await home.lose_bookmarks()
        assert "walrus" not in await grow(4)
