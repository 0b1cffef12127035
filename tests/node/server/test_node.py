import json
import os
import shutil
import socket
import subprocess

import pytest

from node.client.process import stop_node
from node.common.settings import load_settings
from protocol.errors import InvalidInput
from tests.harness import has_mode, wait_until


def write_prompt(root, text):
    folder = root / "projects/-w-shop"
    folder.mkdir(parents=True, exist_ok=True)
    record = {"type": "user", "uuid": text, "timestamp": "2026-03-04T09:00:00Z", "cwd": "/w/shop"}
    with (folder / "s.jsonl").open("a") as transcript:
        print(json.dumps(record | {"message": {"content": text}}), file=transcript)
    return folder


def test_twenty_commands_at_once_start_one_node(device):
    laptop = device()
    commands = [laptop.command("capture", f"note {n}") for n in range(20)]
    running = [subprocess.Popen(c, env=laptop.env, stdout=subprocess.DEVNULL) for c in commands]
    assert [process.wait(120) for process in running] == [0] * 20
    assert (laptop.home / "node.log").read_text().count("serving") == 1
    assert laptop.call("status")["shards"] == 20
    assert "already running" in laptop.run("serve", check=False).stderr

    for name in ("keys", "log.db", "index.db", "node.json"):
        assert has_mode(laptop.home / name, 0o600)
    assert has_mode(laptop.home, 0o700)

    token = laptop.client.token
    assert laptop.json("down") == {"stopped": True}
    assert not (laptop.home / "node.json").exists()
    assert laptop.json("down") == {"stopped": False}
    laptop.stop()
    assert laptop.client.token != token


def test_a_node_folder_in_the_users_project_is_not_run(device):
    laptop = device()
    (laptop.user_home / "node").mkdir()
    (laptop.user_home / "node/__init__.py").write_text("raise SystemExit(3)")
    assert laptop.json("up")["shards"] == 0


def test_a_new_turn_is_found_with_no_command_and_a_vanished_transcript_deletes_nothing(device):
    laptop = device()
    laptop.run("up")
    folder = write_prompt(laptop.user_home / ".claude", "Why is the yak slow?")
    assert wait_until(lambda: laptop.bodies("yak")) == ["Why is the yak slow?"]
    shutil.rmtree(folder)
    laptop.call("scan")
    assert laptop.bodies("yak") == ["Why is the yak slow?"]


def test_a_moved_history_is_followed_even_by_a_node_started_without_the_variable(device):
    laptop = device()
    laptop.call("status")
    laptop.env["CLAUDE_CONFIG_DIR"] = str(laptop.user_home / "moved")
    write_prompt(laptop.user_home / "moved", "first emu")
    assert laptop.json("scan")["created"] == 1
    laptop.stop()
    del laptop.env["CLAUDE_CONFIG_DIR"]
    write_prompt(laptop.user_home / "moved", "second emu")
    assert wait_until(lambda: "second emu" in laptop.bodies("emu"))


@pytest.mark.rebuilds_index
def test_the_index_follows_the_log_whatever_happened_to_either(device):
    laptop = device()
    laptop.import_rows([{"body": f"gannet number {n}"} for n in range(300)])
    laptop.stop()
    shutil.copy(laptop.home / "log.db", laptop.user_home / "earlier.db")
    laptop.capture("a later booby")
    laptop.stop()

    shutil.copy(laptop.user_home / "earlier.db", laptop.home / "log.db")
    laptop.capture("a different petrel")
    laptop.call("sync")
    assert (laptop.bodies("booby"), laptop.bodies("petrel")) == ([], ["a different petrel"])

    index = laptop.home / "index.db"
    for damage in (
        lambda data: os.urandom(len(data)),
        lambda data: data[:16384].ljust(len(data), b"x"),
    ):
        laptop.stop()
        index.write_bytes(damage(index.read_bytes()))
        assert len(laptop.bodies("gannet", limit=1000)) == 300


def test_what_stops_a_start_is_said_in_one_line(device):
    laptop = device()
    laptop.capture("precious")
    laptop.stop()

    def failure():
        done = laptop.run("status", check=False)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        return done.stderr

    with socket.create_server(("127.0.0.1", 0)) as taken:
        (laptop.home / "config.toml").write_text(f"api_port = {taken.getsockname()[1]}")
        assert "in use" in failure()
    (laptop.home / "config.toml").unlink()
    (laptop.home / "keys").rename(laptop.home / "away")
    assert "keys is missing" in failure()
    (laptop.home / "away").rename(laptop.home / "keys")
    assert laptop.bodies("precious") == ["precious"]


def test_variables_win_over_the_file(tmp_path):
    text = '\ufeffmdns = true\r\nexclude_tools = ["codex"]\r\n[routes]\r\nshop = "team"\r\n'
    (tmp_path / "config.toml").write_text(text)
    settings = load_settings(tmp_path, {"MEMLANE_MDNS": "0", "MEMLANE_EXCLUDE_PATHS": "/a, /b"})
    assert (settings.mdns, settings.exclude_paths) == (False, ("/a", "/b"))
    assert (settings.exclude_tools, settings.routes) == (("codex",), {"shop": "team"})
    with pytest.raises(InvalidInput, match="MEMLANE_WATCH"):
        load_settings(tmp_path, {"MEMLANE_WATCH": "perhaps"})


def test_the_defaults_are_the_safe_ones(tmp_path):
    settings = load_settings(tmp_path, {})
    assert not (settings.exec or settings.mcp_forget or settings.inject_lanes)
    assert not (settings.tenant_listen or settings.metrics_listen or settings.consolidate_url)


def test_only_the_tools_that_were_scanned_are_followed(device):
    laptop = device()
    write_prompt(laptop.user_home / ".claude", "an unscanned ferret")
    laptop.run("scan", "--tool", "gemini-cli")
    notes = laptop.user_home / ".gemini/tmp/shop/memory"
    notes.mkdir(parents=True)
    (notes / "note.md").write_text("a followed ferret")
    assert wait_until(lambda: laptop.bodies("ferret")) == ["a followed ferret"]


def test_down_stops_a_node_that_is_still_starting(device):
    laptop = device()
    with subprocess.Popen(laptop.command("serve"), env=laptop.env) as starting:
        wait_until((laptop.home / "log.db").exists, interval=0.001)
        assert stop_node(laptop.home)
        assert starting.wait(30) == 0
