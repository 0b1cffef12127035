"""Codex's `/import` writes other agents' chats into rollouts of its own."""

import pytest
from msgspec.structs import replace

from node.importing.copies import copied_fingerprints, copies_among
from node.importing.sources import codex
from tests.node.importing.support import Machine

ROLLOUT = ".codex/sessions/2026/03/04/rollout-2026-03-04T09-00-00-t1.jsonl"
END = "<EXTERNAL SESSION IMPORTED>"


def line(kind, second, **payload):
    return {"timestamp": f"2026-03-04T09:00:{second:02}.000Z", "type": kind, "payload": payload}


def turn(turn_id, second, prompt, *replies):
    return [
        line("event_msg", second, type="task_started", turn_id=turn_id),
        line("event_msg", second, type="user_message", message=prompt),
        *(line("event_msg", second, type="agent_message", message=reply) for reply in replies),
        line("event_msg", second, type="task_complete", turn_id=turn_id),
    ]


COPY = [
    line("session_meta", 0, id="t1", cwd="/gone/shop"),
    *turn("external-import-turn-1", 0, "A forgotten prompt", "[external_agent_tool_call: capture]"),
    *turn("external-import-turn-2", 0, "yes", "long answer " * 800, END),
]
OWN = turn("0" * 36, 3, "yes", "Really said in Codex.")
SAID_IN_CODEX = [("user", "yes"), ("assistant", "Really said in Codex.")]


@pytest.fixture
async def stored_by_first_release(tmp_path, monkeypatch):
    """That release read the same rollout in the same way, but knew no imported turns."""
    machine = Machine(tmp_path)
    machine.write(ROLLOUT, COPY + OWN)
    with monkeypatch.context() as patch:
        patch.setattr(codex, "_IMPORTED_TURN", "no such turn")
        await machine.scan()
    assert len(machine.sink.contents) == 9
    return machine


@pytest.mark.parametrize("first_pass", range(1, len(COPY + OWN)))
async def test_only_what_was_said_in_codex_is_imported(tmp_path, first_pass):
    machine, lines = Machine(tmp_path), COPY + OWN
    machine.write(ROLLOUT, lines[:first_pass])
    report = await machine.scan()
    machine.append(ROLLOUT, lines[first_pass:])
    await machine.scan()
    assert machine.sink.said == SAID_IN_CODEX
    assert report.tools["codex"].not_understood == 0


async def test_stored_copies_are_found_and_the_rest_keep_their_ids(stored_by_first_release):
    old = stored_by_first_release
    old.write(".codex/sessions/rollout-broken.jsonl.zst", b"not compressed")
    copies = copied_fingerprints(old.environ)
    new = Machine(old.home)
    await new.scan()
    kept = [content for content in old.sink.contents if content.fingerprint not in copies]
    assert (len(copies), kept) == (7, new.sink.contents)


async def test_stored_copies_are_recognised_without_their_rollout(stored_by_first_release):
    stored = stored_by_first_release.sink.contents
    assert copies_among(stored) == {content.fingerprint for content in stored[:7]}
    without_end = [content for content in stored if content.body != END]
    assert copies_among(without_end) == {content.fingerprint for content in stored[:2]}
    assert copies_among(replace(content, agent="claude-code") for content in stored) == set()
    assert copies_among(replace(content, role="user") for content in stored) == set()


async def test_doctor_finds_the_stored_copies_and_removes_them(stored_by_first_release, device):
    laptop = device()
    fields = ("body", "kind", "agent", "thread", "position", "role", "source")
    laptop.import_rows(
        {name: getattr(content, name) for name in fields}
        | {"fingerprint": content.fingerprint.hex(), "at": content.event_time / 1e6}
        for content in stored_by_first_release.sink.contents
    )
    assert "doctor --forget-copies" in laptop.run("doctor", check=False).stderr
    assert laptop.json("doctor", "--forget-copies", "--yes")["forgotten"] == 7
    left = laptop.call("timeline", oldest_first=True)["hits"]
    assert [(hit["role"], hit["body"]) for hit in left] == SAID_IN_CODEX
