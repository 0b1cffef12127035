"""Homes that were killed, rolled back, cloned or damaged. Nobody runs `sync`."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from node.client.connection import NodeUnavailable
from tests.bench import kills
from tests.harness import Device, wait_until
from tests.network.watching import arrives, converge, rows


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    a, b = Device(folder, "a"), Device(folder, "b")
    try:
        a.invite(b)
        yield a, b
    finally:
        a.kill()
        b.kill()


def test_a_home_that_was_rolled_back_and_wrote_again(pair, tmp_path):
    a, b = pair
    b.stop()
    shutil.copytree(b.home, tmp_path / "snapshot")
    b.capture("written after the snapshot")
    arrives(a, "written after the snapshot")
    a.stop()
    b.stop()
    shutil.rmtree(b.home)
    shutil.copytree(tmp_path / "snapshot", b.home)
    b.capture("written after the rollback")
    assert {"written after the snapshot", "written after the rollback"} <= converge(a, b)


def test_a_cloned_home_beside_its_original(pair, device):
    a, b = pair
    clone = device("clone")
    b.stop()
    shutil.copytree(b.home, clone.home)
    for when in ("at once", "once all three are linked"):
        for each in (a, b, clone):
            each.capture(f"{each.name} wrote {when}")
        assert {f"{name} wrote {when}" for name in ("a", "b", "clone")} <= converge(a, b, clone)


def delete(path):
    path.unlink()


def overwrite_the_middle(path):
    data = path.read_bytes()
    path.write_bytes(data[:8192] + b"\x55" * (len(data) - 8192))


@pytest.mark.parametrize(
    "damage", [delete, pytest.param(overwrite_the_middle, marks=pytest.mark.rebuilds_index)]
)
def test_a_damaged_index_mends_itself(pair, damage):
    a, b = pair
    a.capture(body := f"indexed before {damage.__name__}")
    arrives(b, body)
    b.stop()
    damage(b.home / "index.db")
    arrives(b, body)
    assert wait_until(lambda: b.call("status")["shards"] == a.call("status")["shards"])
    assert wait_until(lambda: not b.call("status")["problems"])


@pytest.mark.posix("suspends a node with a signal")
def test_kills_in_mid_write_and_mid_sync(pair):
    outcome = kills.kill_repeatedly(*pair, times=4)
    assert outcome.acknowledged and outcome.lost == set()


def test_a_join_that_is_killed_finishes_by_itself(device):
    a, b = device("a"), device("b")
    on_a, on_b = rows("of a", 700, 200), rows("of b", 700, 200)
    a.import_rows(on_a)
    b.import_rows(on_b)
    keys = (b.home / "keys").read_bytes()

    def has_new_keys():
        with suppress(PermissionError):  # Windows refuses a file while it is being replaced.
            return (b.home / "keys").read_bytes() != keys

    with ThreadPoolExecutor(1) as thread, suppress(NodeUnavailable):
        joining = thread.submit(a.invite, b)
        wait_until(has_new_keys, interval=0.001)
        kills.kill_now(b)
        joining.result()
    b.kill()
    wait_until(lambda: len(b.call("status")["lanes"]) == 1, 60)
    assert converge(a, b) == {row["body"] for row in on_a + on_b}
