"""Damaged histories are reported in words, never by a crash. MEMLANE_FUZZ sets the rounds."""

import json
import os
import random
import sqlite3
from contextlib import closing, suppress

import pytest

from lanes.intake.prepare import prepare
from lanes.intake.redaction import Redactor
from node.common.tools import TOOLS
from node.importing.parsing.decoding import BROKEN
from node.importing.parsing.places import Home
from node.importing.sources import files, source, youtube
from protocol.errors import InvalidInput
from tests.node.importing.sources.shapes import SHAPES, fixture, install, reading_of
from tests.node.importing.support import Machine

ROUNDS = int(os.environ.get("MEMLANE_FUZZ", 40))
ODD = [None, True, -1, 0, 2**70, 1e300, "", " ", "\ud83d", "\0", "²", "../..", "x" * 5000, [], {}]
ODD += [[None], [[]], [{}], {"type": {}}, "user", "text", "9999-12-31T23:59:59-23:59"]
SPLINTERS = [b"\n", b"\xff", b"\0", b'"', b"\\", b"{", b"]", b"```", b"#### ", b"[" * 2000, b"9"]
REDACTOR = Redactor(())


def twist(value, rng):
    """The same JSON with one value, at any depth, replaced or removed."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(ODD)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[key]
    else:
        value[key] = twist(value[key], rng)
    return value


def damage(data, rng):
    if rng.random() < 0.8:
        with suppress(ValueError, RecursionError):
            return json.dumps(twist(json.loads(data), rng)).encode()
    lines = data.split(b"\n")
    if data.startswith(b'{"') and len(lines) > 1 and rng.random() < 0.8:
        at = rng.randrange(len(lines))
        lines[at] = damage(lines[at], rng)
        return b"\n".join(lines)
    at = rng.randrange(len(data) + 1)
    return data[:at] + rng.choice(SPLINTERS) + data[at + rng.choice((0, 1, 20, len(data))) :]


def damage_row(path, rng):
    with closing(sqlite3.connect(path)) as db, suppress(sqlite3.IntegrityError):
        db.execute("PRAGMA synchronous = OFF")
        names = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        (table,) = rng.choice(names)
        rows = db.execute(f"SELECT rowid, * FROM {table}")
        columns = [column[0] for column in rows.description]
        row = rng.choice(rows.fetchall())
        at = -1 if rng.random() < 0.7 else rng.randrange(1, len(row))
        value = rng.choice([None, 7, b"\xff", "", *[damage(str(row[at]).encode(), rng)] * 8])
        db.execute(f"UPDATE {table} SET {columns[at]} = ? WHERE rowid = ?", (value, row[0]))
        db.commit()


@pytest.mark.parametrize("name", SHAPES)
def test_a_damaged_history_gives_storable_drafts_or_a_clear_error(name, tmp_path):
    machine, rng = Machine(tmp_path), random.Random(f"{name} {ROUNDS}")
    path, home = install(machine, name), Home(machine.environ)
    original, survivors = path.read_bytes(), 0
    tool = next(
        (t for t in TOOLS if any(p.root in path.parents for p in source(t).places(home))), ""
    )
    for _ in range(ROUNDS):
        path.write_bytes(original)
        for _ in range(rng.randint(1, 3)):
            if name.endswith(".sql"):
                damage_row(path, rng)
            else:
                path.write_bytes(damage(path.read_bytes(), rng))
        with suppress(InvalidInput, *BROKEN):
            for draft in (source(tool) if tool else files).read(reading_of(path, home, tool)):
                survivors += 1
                assert all(s.content.body.strip() for s in prepare(draft, REDACTOR))
    assert survivors


@pytest.mark.parametrize("name", ["video.vtt", "video.json3"])
def test_damaged_captions(name, tmp_path):
    rng, info = random.Random(name), json.loads(fixture("video-info.json"))
    reading, survivors = reading_of(tmp_path, Home({"HOME": str(tmp_path)}), "youtube"), 0
    for _ in range(ROUNDS):
        with suppress(*BROKEN):
            for draft in youtube.drafts(reading, info, damage(fixture(name), rng).decode()):
                survivors += len(prepare(draft, REDACTOR))
    assert survivors
