"""Lost and damaged files, as the command line meets them, and each way forward that it gives."""

import json
import os
import shutil
import subprocess

import pytest

from lanes.system.pages import PAGE_BYTES

PASSPHRASE = {"MEMLANE_PASSPHRASE": "a passphrase"}


def exported(done):
    return [json.loads(line)["body"] for line in done.stdout.splitlines()]


def fails(device, *command):
    done = device.run(*command, check=False)
    assert done.returncode == 1 and "internal error" not in done.stderr, done.stderr
    return done


def zero_the_page_with(device, text):
    data = (device.home / "log.db").read_bytes()
    start = data.index(text) // PAGE_BYTES * PAGE_BYTES
    damaged = data[:start] + bytes(PAGE_BYTES) + data[start + PAGE_BYTES :]
    (device.home / "log.db").write_bytes(damaged)


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 0)])
def test_a_lost_log_is_a_fault_until_a_backup_is_restored(device, harm):
    laptop = device(**PASSPHRASE)
    laptop.capture("years of work")
    laptop.run("backup", file := laptop.user_home / "backup")
    laptop.stop()
    harm(log := laptop.home / "log.db")
    for command in (["status"], ["backup", file], ["export"]):
        assert str(log) in fails(laptop, *command).stderr
    [finding] = json.loads(fails(laptop, "doctor", "--json").stdout)["findings"]
    assert str(log) in finding["message"] and not (log.exists() and log.stat().st_size)
    laptop.run("doctor", "--salvage")
    assert "lacks and did not forget" in fails(laptop, "backup", file).stderr
    laptop.run("restore", file)
    laptop.run("backup", file)
    assert exported(laptop.run("export")) == ["years of work"]


@pytest.mark.posix("a file in use cannot be deleted")
def test_a_log_that_is_deleted_under_the_node_is_refused_and_rescued(device):
    laptop = device()
    laptop.capture("years of work")
    (laptop.home / "log.db").unlink()
    for command in (["status"], ["capture", "never stored"]):
        assert "log.db is missing" in fails(laptop, *command).stderr
    laptop.run("doctor", "--salvage")
    assert exported(laptop.run("export")) == ["years of work"]


def test_a_peer_refills_the_log_and_its_keys_are_not_taken_for_this_devices(device):
    laptop, server = device("laptop"), device("server")
    server.invite(laptop)
    for number in range(40):
        laptop.capture(f"shard {number}", title=f"title {number}.")
    laptop.call("sync")
    server.stop()
    laptop.capture("never sent")
    laptop.stop()

    shutil.copy(server.home / "keys", laptop.home)
    for command in (["status"], ["doctor", "--salvage"], ["export"]):
        assert "keys.copy over it" in fails(laptop, *command).stderr
    shutil.copy(laptop.home / "keys.copy", laptop.home / "keys")

    port = json.loads((laptop.home / "peers.json").read_text())["seen"].popitem()[1][0][1]
    server.env["MEMLANE_LISTEN"] = f"127.0.0.1:{port}"
    server.call("status")
    zero_the_page_with(laptop, b"title 3.")
    saved = exported(fails(laptop, "export"))
    assert "never sent" in saved and "shard 3" not in saved and len({*saved}) == len(saved)
    assert laptop.json("doctor", "--salvage")["salvaged"]["unreadable"] == 41 - len(saved)
    assert len(exported(laptop.run("export"))) == 41
    laptop.run("sync")
    assert server.lane()["entries"] == 41

    laptop.stop()
    (laptop.home / "log.db").unlink()
    laptop.run("doctor", "--salvage")
    assert len(exported(laptop.run("export"))) == 41
    assert laptop.json("doctor", "--salvage")["salvaged"] is None


def test_an_export_goes_on_past_a_bad_page_and_a_backup_says_what_to_do(device):
    laptop = device(**PASSPHRASE)
    laptop.import_rows([{"body": f"shard {n}", "title": f"title {n}."} for n in range(1200)])
    laptop.run("backup", file := laptop.user_home / "backup")
    laptop.stop()
    zero_the_page_with(laptop, b"title 700.")
    saved = exported(done := fails(laptop, "export"))
    assert 1160 < len(saved) == len({*saved})
    assert f"could not be read: {1200 - len(saved)}" in done.stderr
    for command in ("backup", "restore"):
        assert "log.db is damaged" in fails(laptop, command, file).stderr
    laptop.run("doctor", "--salvage")
    laptop.run("restore", file)
    assert len(exported(laptop.run("export"))) == 1200


@pytest.mark.parametrize("harm", ['mount -o remount,ro "$1"', 'cat /dev/zero > "$1/filler"'])
def test_an_export_needs_no_writing(device, harm):
    if not shutil.which("unshare") or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("a mount namespace cannot be made here")
    laptop = device()
    laptop.capture("still in the journal")
    laptop.kill()
    source = laptop.home.rename(laptop.user_home / "source")
    laptop.home.mkdir()
    script = (
        'mount -t tmpfs -o size=8m home "$1" && cp "$0"/keys "$0"/log.db "$0"/log.db-wal "$1"'
        f' || exit 9; {harm}; "$2" export; status=$?; "$2" down >&2; exit $status'
    )
    laptop.prefix = ["unshare", "--mount", "sh", "-c", script, source, laptop.home]
    assert exported(laptop.run()) == ["still in the journal"]
