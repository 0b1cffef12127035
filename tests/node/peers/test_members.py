"""Keepers, removed members, and members that send what they should not."""

import sqlite3
from contextlib import ExitStack, closing, contextmanager

import pytest

from protocol import limits
from protocol.errors import MemlaneError
from tests.harness import wait_until
from tests.network.watching import all_bodies, arrives, connected, peer, sync_fails


def hand_over_and_stop(laptop, keeper):
    wait_until(lambda: connected(laptop))
    laptop.call("sync")
    heads = laptop.lane()["heads"]
    laptop.stop()
    assert keeper.lane("personal@a")["heads"] == heads


def test_a_keeper_relays_between_laptops_that_are_never_awake_together(device):
    a, b, keeper = device("a"), device("b"), device("keeper")
    a.invite(b)
    b.stop()
    a.invite(keeper, role="keeper")
    a.capture("the gooseberry is ripe", title="garden")
    hand_over_and_stop(a, keeper)

    b.call("peer/add", address=keeper.call("status")["listening"])  # it has never heard of it
    arrives(b, "the gooseberry is ripe")
    b.capture("the rhubarb is not")
    hand_over_and_stop(b, keeper)

    arrives(a, "the rhubarb is not")
    assert keeper.bodies("gooseberry rhubarb garden") == [] and all_bodies(keeper) == set()
    assert keeper.files_holding("garden")
    assert not keeper.files_holding("gooseberry") + keeper.files_holding("rhubarb")


def test_a_revoked_member_is_shut_out_and_told_and_can_be_invited_back(device):
    a, b = device("a"), device("b")
    a.invite(b)
    a.capture("before the theft", title="earlier")
    arrives(b, "before the theft")

    a.call("lane/revoke", lane="personal", member="b", yes=True)
    a.capture("after the theft", title="afterwards")
    [advice] = wait_until(lambda: b.call("status")["advice"])
    assert (advice["state"], advice["text"][:21]) == ("removed", "a removed this device")
    with pytest.raises(MemlaneError, match="has been removed"):
        b.capture("by the thief")
    b.call("sync")
    assert not connected(a) and not connected(b)
    assert not b.files_holding("afterwards")
    assert all_bodies(a) == {"before the theft", "after the theft"}

    assert a.invite(b)["complete"]
    arrives(b, "after the theft")
    assert b.call("status")["problems"] == b.call("status")["advice"] == []


@contextmanager
def changed(device, table, column, value):
    """The last row of the device's log, which it then passes on as it finds it."""
    last = f"WHERE rowid = (SELECT max(rowid) FROM {table})"
    log = sqlite3.connect(device.home / "log.db", timeout=30, isolation_level=None)
    with closing(log):
        [signed] = log.execute(f"SELECT {column} FROM {table} {last}").fetchall()
        log.execute(f"UPDATE {table} SET {column} = ? {last}", (value,))
        yield
        log.execute(f"UPDATE {table} SET {column} = ? {last}", signed)


def test_a_bad_envelope_is_refused_and_its_sender_named(device):
    a, b = device("a"), device("b")
    a.invite(b)
    a.stop()
    b.capture("as it was signed")
    faults = {
        "signature is wrong": ("envelope", "signature", bytes(64)),
        "header is over": ("envelope", "header", bytes(limits.ENVELOPE_BYTES + 1)),
        "a message is over": ("envelope", "header", bytes(limits.MESSAGE_BYTES + 1)),
    }
    with ExitStack() as changes:  # each fault is found before the last, which stays beneath it
        for reason, fault in faults.items():
            changes.enter_context(changed(b, *fault))
            assert sync_fails(a, reason).startswith("cannot get level with b: ")
            assert reason in peer(a, "b")["error"]
            assert a.lane()["entries"] == 0
        assert "a message is over" in a.run("status").stdout
    arrives(a, "as it was signed")
    assert wait_until(lambda: peer(a, "b")["error"] is None)
