"""The key file and the log, when they are damaged or from a later version."""

import os
import shutil

import msgpack
import pytest

from lanes.log import keys, schema
from lanes.log.keys import KeyFile
from lanes.log.lanes import Log
from lanes.log.membership import Membership
from lanes.system.database import DatabaseError
from protocol.errors import MemlaneError
from tests.lanes.test_stored_formats import FIXTURES


def test_keys_survive_a_restart_in_a_private_file(tmp_path):
    path = tmp_path / "keys"
    lane = Log(schema.connect_log(":memory:"), KeyFile(path)).create("personal", "laptop")
    again = Log(schema.connect_log(":memory:"), KeyFile(path)).named("personal")
    assert (again.id, again.keys) == (lane.id, lane.keys)
    assert os.name != "posix" or path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        (msgpack.packb({"format": keys.FORMAT + 1, "else": []}), "upgrade memlane"),
        (msgpack.packb({"format": keys.FORMAT}), "damaged"),
        (msgpack.packb([1]), "damaged"),
        (msgpack.packb({"format": keys.FORMAT, "index_key": bytes(32)})[:-3], "damaged"),
        (b"", "damaged"),
    ],
)
def test_an_unreadable_key_file_is_refused_and_left_alone(tmp_path, data, advice):
    path = tmp_path / "keys"
    path.write_bytes(data)
    with pytest.raises(MemlaneError, match=advice):
        KeyFile(path)
    assert path.read_bytes() == data


def test_each_flipped_bit_is_refused_or_harmless_and_the_copy_mends_it(tmp_path):
    path, lone = tmp_path / "keys", tmp_path / "lone"
    key_file = KeyFile(path)
    key_file.put(Membership(bytes(32), "personal", os.urandom(32)))
    data, refused = path.read_bytes(), 0
    for bit in range(len(data) * 8):
        flipped = (int.from_bytes(data) ^ 1 << bit).to_bytes(len(data))
        for each in (path, lone):
            each.write_bytes(flipped)
        assert KeyFile(path).keys == key_file.keys
        try:
            assert KeyFile(lone).keys == key_file.keys
        except keys.DamagedKeys:
            refused += 1
    assert refused > len(data) * 7
    KeyFile(path).mend()
    assert path.read_bytes() == data


def test_format_1_opens_and_is_upgraded_to_what_its_readers_refuse(tmp_path):
    path = shutil.copy(FIXTURES / "0.1.0/home/keys", tmp_path / "keys")
    old = KeyFile(path)
    assert msgpack.unpackb(path.read_bytes())["format"] == 1
    old.mend()
    assert msgpack.unpackb(path.read_bytes())["format"] == 2
    assert KeyFile(path).keys == old.keys and len(old.keys.memberships) == 2


def test_a_later_key_file_is_not_replaced_by_the_copy(tmp_path):
    KeyFile(path := tmp_path / "keys")
    path.write_bytes(msgpack.packb({"format": keys.FORMAT + 1}))
    with pytest.raises(MemlaneError, match="upgrade memlane"):
        KeyFile(path)


@pytest.mark.parametrize("ending", ["", ";", "; -- why", " -- why"])
def test_a_migration_runs_to_its_last_statement_or_not_at_all(monkeypatch, ending):
    db, script = (
        schema.connect_log(":memory:"),
        "CREATE TABLE a (x DEFAULT ';\n'); CREATE TABLE b (x)",
    )
    monkeypatch.setattr(schema, "MIGRATIONS", [script + ending, "CREATE TABLE c (x); nonsense"])
    with pytest.raises(DatabaseError, match="syntax"):
        schema.migrate(db)
    assert db.execute("SELECT name FROM sqlite_schema").fetchall() == [("a",), ("b",)]
    assert db.execute("PRAGMA user_version").fetchone() == (1,)


def test_a_later_log_is_refused_and_left_alone():
    db = schema.connect_log(":memory:")
    db.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS) + 1}")
    with pytest.raises(MemlaneError, match="upgrade memlane"):
        Log(db, KeyFile(None))
    assert db.execute("SELECT count(*) FROM sqlite_schema").fetchone() == (0,)


def test_an_earlier_log_is_migrated_with_its_lanes(monkeypatch):
    db, key_file = schema.connect_log(":memory:"), KeyFile(None)
    lane = Log(db, key_file).create("personal", "laptop")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "CREATE TABLE later (x);\n"])
    assert Log(db, key_file).named("personal").chain == lane.chain
    assert db.execute("PRAGMA user_version").fetchone() == (len(schema.MIGRATIONS),)
