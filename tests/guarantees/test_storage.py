"""What a real node leaves on the disk, and how it puts it there."""

import os
import sqlite3
import stat
from contextlib import closing

import pytest
import sqlcipher3

from lanes.log.keys import KeyFile
from protocol.errors import MemlaneError
from tests.guarantees.watched import observed, watched
from tests.harness import IS_WINDOWS, wait_until

NORMAL, FULL, IN_MEMORY = 1, 2, 2  # as SQLite reports `synchronous` and `temp_store`
# SQLite would otherwise spill sorted text to a temporary file, which no forget erases.
EVERY_DATABASE = {"journal_mode": "wal", "secure_delete": 1, "temp_store": IN_MEMORY}
BACKUP_SALT = slice(24, 40)  # docs/backup.md gives the layout


@pytest.fixture(scope="module")
def used(devices):
    """A stopped node that has opened each kind of connection, and written each kind of file.

    It started in a folder that anyone could read, under a umask that protects nothing.
    """
    device = watched(devices, "used")
    device.env["MEMLANE_TENANT_LISTEN"] = "127.0.0.1:0"
    umask = os.umask(0)
    try:
        device.home.mkdir(0o777)
        device.capture("a sloe in the hedge")
    finally:
        os.umask(umask)
    assert device.bodies("sloe")
    device.call("tenant/add", name="lodger")
    for name, tenant in (("own", None), ("lodger", "lodger")):
        path = device.user_home / f"{name}.backup"
        device.call("backup", path=str(path), passphrase="the same words", tenant=tenant)
    device.stop()
    return device


def settings_of(device, name):
    closed = [seen for seen in observed(device) if seen["event"] == "close"]
    return [seen["settings"] for seen in closed if seen["name"] == name]


def test_every_connection_to_the_log_waits_for_the_disk_and_overwrites_what_it_deletes(used):
    connections = settings_of(used, "log.db")
    assert len(connections) >= 2  # The owner and the tenant have at least one each.
    for settings in connections:
        assert settings == EVERY_DATABASE | {"synchronous": FULL, "fullfsync": 1}


def test_every_connection_to_the_index_survives_a_power_cut_and_overwrites_what_it_deletes(used):
    connections = settings_of(used, "index.db")
    assert len(connections) >= 2
    for settings in connections:
        assert settings.items() >= EVERY_DATABASE.items()
        assert settings["synchronous"] >= NORMAL


@pytest.mark.parametrize("name", ["keys", "own.backup"])
def test_a_file_is_on_the_disk_before_it_takes_its_name_and_so_is_the_name_after(used, name):
    events = observed(used)
    at = next(i for i, e in enumerate(events) if (e["event"], e.get("name")) == ("replace", name))
    folder = used.home if name == "keys" else used.user_home
    assert events[at - 1] == {"event": "fsync", "inode": events[at]["inode"]}
    flushed = events[at]["inode"] if IS_WINDOWS else folder.stat().st_ino
    assert events[at + 1] == {"event": "fsync", "inode": flushed}


def test_an_index_opens_only_with_the_key_of_its_own_home(used):
    def tables(key_home):
        with closing(sqlcipher3.connect(used.home / "index.db")) as db:
            if key_home:
                key = KeyFile(key_home / "keys").keys.index_key
                db.execute(f"PRAGMA key = \"x'{key.hex()}'\"")
                db.execute("PRAGMA cipher_log_level = NONE")
                db.execute("PRAGMA cipher_hmac_algorithm = HMAC_SHA256")
            return db.execute("SELECT name FROM sqlite_schema").fetchall()

    assert tables(used.home)
    for other in (None, used.home / "tenants/lodger"):
        with pytest.raises(sqlcipher3.DatabaseError, match="not a database"):
            tables(other)


@pytest.mark.posix("needs modes; tests/windows checks the home's rules")
def test_nothing_in_a_home_is_open_to_other_accounts(used):
    paths = [used.home, *used.home.rglob("*"), *used.user_home.glob("*.backup")]
    assert {"keys", "node.log", "lodger", "own.backup"} <= {path.name for path in paths}
    loose = {path.name for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077}
    assert loose <= {"api.port"}  # Any account can list the open ports in any case.


def test_backups_under_one_passphrase_have_different_salts(used):
    salts = {path.read_bytes()[BACKUP_SALT] for path in used.user_home.glob("*.backup")}
    assert len(salts) == 2


def test_a_forget_leaves_no_earlier_page_in_the_journal_of_the_index(laptop):
    """The pages are encrypted, so a search for the text would pass whatever the journal held."""
    journal = laptop.home / "index.db-wal"
    shard = laptop.capture("a damson by the gate")
    assert laptop.bodies("damson")
    before = journal.read_bytes()
    samples = [before[at : at + 64] for at in range(1024, len(before) - 64, 4096)]
    assert samples
    laptop.call("forget", ids=[shard], yes=True)
    after = journal.read_bytes()
    assert sum(sample in after for sample in samples) == 0


def test_the_next_start_finishes_an_erasure_that_a_crash_cut_short(laptop):
    shard = laptop.capture("a body", title="greengage")
    # A reader keeps the node from truncating the journal. Being read-only, it leaves it as it is.
    with closing(sqlite3.connect(f"{(laptop.home / 'log.db').as_uri()}?mode=ro", uri=True)) as db:
        db.execute("BEGIN")
        db.execute("SELECT count(*) FROM entry").fetchall()
        laptop.call("forget", ids=[shard], yes=True)
        laptop.kill()
    assert laptop.files_holding("greengage")
    laptop.call("status")
    wait_until(lambda: not laptop.files_holding("greengage"), 15)


def test_the_nodes_log_holds_no_memory_text_even_from_an_error_that_quotes_it(laptop):
    shard = laptop.capture("loganberry body", title="loganberry title", tags=["loganberry"])
    laptop.call("amend", id=shard, text="loganberry note")
    laptop.import_rows([{"body": "loganberry row"}, {"body": ["loganberry in a bad row"]}])
    assert laptop.bodies("loganberry")
    laptop.call("forget", matching="loganberry row", yes=True)
    with closing(sqlite3.connect(laptop.home / "log.db", timeout=30, isolation_level=None)) as db:
        db.execute("""CREATE TRIGGER quoting BEFORE INSERT ON entry
            BEGIN SELECT RAISE(ABORT, 'cannot store loganberry jam'); END""")
        with pytest.raises(MemlaneError, match="internal error"):
            laptop.capture("loganberry jam")
        db.execute("DROP TRIGGER quoting")
    log = (laptop.home / "node.log").read_text()
    assert "IntegrityError" in log
    assert "loganberry" not in log
