import socket


def test_a_restored_node_has_its_memory_and_syncs_again(device, tmp_path):
    old, peer, new = device("old"), device("peer"), device("new", MEMLANE_PASSPHRASE=" a phrase")
    peer.invite(old)
    old.capture("before the backup")
    file = tmp_path / "memory.backup"
    assert "MEMLANE_PASSPHRASE" in old.run("backup", file, check=False).stderr
    assert old.json("backup", "../memory.backup", input=" a phrase\r\n")["path"] == str(file)
    wrong = old.run("restore", file, input="another\n", check=False)
    assert wrong.returncode == 1 and "passphrase is wrong" in wrong.stderr
    old.kill()
    peer.capture("after the backup")

    assert new.json("restore", file)["device"] == "old"

    peers = {found["name"]: found["connected"] for found in new.call("sync")["peers"]}
    assert peers == {"peer": True, "old": False}
    assert sorted(new.bodies("backup")) == ["after the backup", "before the backup"]


def test_doctor_finds_a_credential_and_asks_before_replacing_it(device):
    laptop = device()
    laptop.capture("the gate code is zq-4242")
    laptop.stop()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        laptop.env["MEMLANE_LISTEN"] = f"127.0.0.1:{taken.getsockname()[1]}"
        laptop.env["MEMLANE_REDACT_PATTERNS"] = r"zq-\d+"
        examined = laptop.run("doctor", check=False)
    assert examined.returncode == 1 and "memlane doctor --redact" in examined.stderr
    assert "already in use" in examined.stdout and "zq-4242" not in examined.stdout

    assert laptop.run("doctor", "--redact", input="n\n", check=False).returncode == 1
    assert laptop.bodies("gate") == ["the gate code is zq-4242"]
    mended = laptop.json("doctor", "--redact", "--rebuild-index", input="y\n")
    assert (mended["ok"], mended["redacted"]) == (True, 1)
    assert laptop.bodies("gate")[0].startswith("the gate code is [redacted:")
