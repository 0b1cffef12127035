import json
import tracemalloc
import zipfile

import pytest

from node.common.times import parse_time
from node.importing.parsing.decoding import array_items
from protocol.entries import Sensitivity
from protocol.errors import InvalidInput, NotFound
from tests.node.importing.sources.shapes import fixture, install
from tests.node.importing.support import Machine, json_lines


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


async def take(machine, path):
    return await machine.importer.import_path(str(path), "team")


async def test_every_field_of_a_row(machine):
    texts = dict.fromkeys(("body", "kind", "domain", "project", "source", "role", "agent"), "x")
    texts |= {"user": "u", "branch": "b", "position": 7, "utility": 0.25}
    row = texts | {"title": "T", "tags": "b, a", "sensitivity": "Private", "thread": 12}
    row |= {"fingerprint": "ab" * 32, "at": 1772614800, "valid_until": "2027-01-01T00:00Z"}
    row |= {"time_estimated": True, "event_time": None, "id": "ignored", "new": {"a": []}}

    await machine.importer.import_lines(json.dumps(row), "team")

    shard = machine.sink.shards["team", b"\xab" * 32]
    content = shard.content
    assert (shard.title, shard.tags, shard.sensitivity) == ("T", ("a", "b"), Sensitivity.PRIVATE)
    assert {name: getattr(content, name) for name in texts} == texts
    assert (content.thread, content.event_time, content.estimated) == ("12", 1772614800e6, True)
    assert content.valid_until == parse_time("2027-01-01T00:00Z")


async def test_chunks_keep_their_order_and_line_numbers(machine):
    await machine.importer.import_lines('\ufeff{"body": "a\u2028b"}\r\n\r\n', "team")
    report = await machine.importer.import_lines('{"body": "c"}\nnonsense\n', "team", first_line=3)
    assert [(c.body, c.position) for c in machine.sink.contents] == [("a\u2028b", 1), ("c", 3)]
    assert [problem.line for problem in report.problems] == [4]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"title": "CONFIDENTIAL"}, "body"),
        ({"body": " "}, "body"),
        ({"body": ["CONFIDENTIAL"]}, "body"),
        ({"body": "x" * 2**21}, "limit"),
        ({"body": "x", "event_time": "CONFIDENTIAL"}, "event_time"),
        ({"body": "x", "sensitivity": "CONFIDENTIAL"}, "sensitivity"),
        ({"body": "x", "fingerprint": "CONFIDENTIAL"}, "fingerprint"),
        ({"body": "x", "fingerprint": "ab"}, "fingerprint"),
        ({"body": "x", "utility": 3}, "utility"),
        ({"body": "x", "position": -1}, "position"),
        ("CONFIDENTIAL", "object"),
    ],
)
async def test_a_bad_row_is_named_and_the_rest_imported(machine, row, cause):
    path = machine.write("rows.jsonl", [{"body": "before"}, row, {"body": "after"}])
    report = await take(machine, path)
    (problem,) = report.problems
    assert (report.created, report.skipped, problem.file, problem.line) == (2, 1, str(path), 2)
    assert cause in problem.message and "CONFIDENTIAL" not in problem.message


async def test_rows_as_one_json_array(machine):
    path = machine.write("rows.json", json.dumps([{"body": "a"}, {}, {"body": "b"}], indent=2))
    report = await take(machine, path)
    assert (report.created, report.problems[0].message) == (2, 'item 2: the row has no "body"')


async def test_an_archive_with_a_split_export(machine):
    with zipfile.ZipFile(machine.home / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/conversations-000.json", fixture("chatgpt.json"))
        archive.writestr("export/conversations-001.json", fixture("claude-ai.json"))
        archive.writestr("export/user.json", json_lines([{"body": "NOT A CONVERSATION"}]))
    report = await take(machine, machine.home / "export.zip")
    assert {name: tool.imported for name, tool in report.tools.items()} == {
        "chatgpt": 2,
        "claude-ai": 2,
    }


async def test_an_export_cut_short_gives_what_it_has(machine):
    data = fixture("chatgpt.json").rstrip(b"]\n") + b"," + fixture("claude-ai.json")[1:100]
    report = await take(machine, machine.write("conversations.json", data))
    assert (report.created, report.skipped) == (2, 1)


def test_an_array_is_not_held_in_memory(machine):
    path = machine.write("large.json", [{"text": "word " * 10_000}] * 400)
    tracemalloc.start()
    with path.open(encoding="utf-8") as file:
        assert sum(1 for _ in array_items(file)) == 400
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 2


async def test_a_folder_gives_its_notes_and_histories(machine):
    for name in ("notes.md", "aider.md", "claude-ai.json"):
        install(machine, name)
    for name in (".git/a.md", "node_modules/a/README.md", "private/a.md", "data.jsonl"):
        machine.write(f"files/{name}", '{"body": "LEFT OUT"}')
    broken = machine.write("files/deep/latin.md", b"caf\xe9")
    machine.restart(exclude_paths=["private"])
    report = await take(machine, machine.home / "files")
    imported = {name: tool.imported for name, tool in report.tools.items()}
    assert imported == {"aider": 3, "claude-ai": 2, "markdown": 2}
    assert [problem.file for problem in report.problems] == [str(broken)]
    assert {shard.title for shard in machine.sink.shards.values()} == {
        "aider · files",
        "claude-ai",
        "markdown · files",
    }


async def test_an_edited_note_adds_only_the_section_that_changed(machine):
    await take(machine, install(machine, "notes.md"))
    report = await take(machine, machine.append("files/notes.md", "Then tell the team.\n"))
    assert (report.created, report.duplicate) == (1, 1)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("rows.jsonl", '{"body": "a"}'.encode("utf-16"), "UTF-8"),
        ("notes.md", "# Notes".encode("utf-16"), "UTF-8"),
        ("export.zip", b"PK\x03\x04 cut short", "ZIP"),
        ("table.csv", b"a,b\n1,2\n", "not JSON Lines"),
        ("conversations.json", b"<html>", "not valid JSON"),
    ],
)
async def test_a_file_that_cannot_be_read_at_all_is_an_error(machine, name, data, cause):
    with pytest.raises(InvalidInput, match=cause):
        await take(machine, machine.write(name, data))


async def test_a_missing_file_and_an_empty_folder_are_errors(machine):
    with pytest.raises(NotFound):
        await take(machine, machine.home / "missing.jsonl")
    with pytest.raises(InvalidInput, match="holds no"):
        await take(machine, machine.home)
