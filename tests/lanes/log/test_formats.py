"""The key file and the log, when they are damaged or from a later version."""

import os

import msgpack
import pytest

from lanes.log import keys, schema
from lanes.log.keys import KeyFile
from lanes.log.lanes import Log
from protocol.errors import MemlaneError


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
