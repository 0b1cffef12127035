"""OpenCode forks a session by copying its messages under new ids, with their old times."""

import pytest

from lanes.intake.facts import TITLE
from node.importing.copies import copied_fingerprints
from tests.node.importing.sources.shapes import NINE_O_CLOCK
from tests.node.importing.sources.writers import FOLDER, KiloCode, OpenCode, OpenCode2
from tests.node.importing.support import Machine

ORIGIN = ["Check part 0", "Checking part 0.\n\nRan: make check-0", "Part 0 is fine."]
OWN = ["Check part 1", "Checking part 1.\n\nRan: make check-1", "Part 1 is fine."]


def fork(writer, name):
    writer.name()
    writer.insert("session", name, FOLDER, "Parts (fork #1)", writer.ms)
    for table, columns in (
        ("message", "?1 || id, ?1, time_created, data"),
        ("part", "?1 || id, ?1 || message_id, ?1, time_updated, data"),
        ("session_message", "?1 || id, ?1, type, seq, time_created, time_updated, data"),
    ):
        copy = f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE session_id = ?2"
        writer.run(copy, name, writer.session)
    writer.session = name


def delete(writer, name):
    writer.run("DELETE FROM session WHERE id = ?", name)
    for table in ("message", "part", "session_message"):
        writer.run(f"DELETE FROM {table} WHERE session_id = ?", name)


def said(machine):
    return [(content.thread, content.body) for content in machine.sink.contents]


@pytest.mark.parametrize("tool", [OpenCode, OpenCode2, KiloCode])
@pytest.mark.parametrize("is_followed", [False, True])
async def test_a_fork_adds_only_its_own_messages(tool, is_followed, tmp_path):
    writer, machine = tool(tmp_path), Machine(tmp_path)
    steps = [lambda: writer.turn(0), lambda: fork(writer, "f1"), lambda: writer.turn(1)]
    for step in (*steps, lambda: fork(writer, "f2")):
        step()
        writer.flush()
        if is_followed:
            await machine.scan()
    await machine.scan()
    expected = [*(("s1", body) for body in ORIGIN), *(("f1", body) for body in OWN)]
    assert said(machine) == expected and not machine.sink.of_kind(TITLE)
    delete(writer, "s1")
    writer.run("VACUUM")
    writer.queued.insert(-1, ("COMMIT", ()))
    writer.flush()
    await machine.scan()
    assert said(machine) == expected


async def test_a_fork_whose_origin_is_gone_keeps_it_all(tmp_path):
    writer, machine = OpenCode(tmp_path), Machine(tmp_path)
    writer.turn(0)
    fork(writer, "f1")
    fork(writer, "f2")
    writer.flush()
    assert len(copied_fingerprints(machine.environ, "opencode")) == 2 * (len(ORIGIN) + 1)
    delete(writer, "s1")
    writer.flush()
    await machine.scan()
    assert said(machine) == [("f1", body) for body in ORIGIN]


async def test_a_fork_among_the_older_json_files(tmp_path):
    machine, storage = Machine(tmp_path), ".local/share/opencode/storage"
    for session, created, seconds in (("s1", 0, [1, 2]), ("f1", 5, [1, 2, 6])):
        time = {"created": (NINE_O_CLOCK + created) * 1000}
        machine.write(f"{storage}/session/p/{session}.json", {"id": session, "time": time})
        for second in seconds:
            name, time = f"{session}-{second}", {"created": (NINE_O_CLOCK + second) * 1000}
            part = {"type": "text", "text": f"At {second}"}
            machine.write(
                f"{storage}/message/{session}/{name}.json", {"role": "user", "time": time}
            )
            machine.write(f"{storage}/part/{name}/p.json", part)
    await machine.scan()
    assert sorted(said(machine)) == [("f1", "At 6"), ("s1", "At 1"), ("s1", "At 2")]
