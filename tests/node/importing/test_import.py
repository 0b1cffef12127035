import json
import tracemalloc
import zipfile

import pytest

from node.common.times import parse_time
from node.importing.parsing.decoding import array_items
from protocol.entries import Sensitivity
from protocol.errors import InvalidInput, NotFound
from tests.node.importing.sources.shapes import SHAPES, fixture, install, take_in
from tests.node.importing.support import Machine, claude, json_lines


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
        "chatgpt": 3,
        "claude-ai": 3,
    }


async def test_an_export_cut_short_gives_what_it_has(machine):
    data = fixture("chatgpt.json").rstrip(b"]\n") + b"," + fixture("claude-ai.json")[1:100]
    report = await take(machine, machine.write("conversations.json", data))
    assert (report.created, report.skipped) == (3, 1)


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
    assert imported == {"aider": 3, "claude-ai": 3, "markdown": 2}
    assert [problem.file for problem in report.problems] == [str(broken)]
    assert {shard.title for shard in machine.sink.shards.values()} == {
        "aider",
        "claude-ai",
        "markdown",
    }


async def test_an_edited_note_adds_only_the_section_that_changed(machine):
    await take(machine, install(machine, "notes.md"))
    report = await take(machine, machine.append("files/notes.md", "Then tell the team.\n"))
    assert (report.created, report.duplicate) == (1, 1)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("rows.jsonl", '{"body": "a"}'.encode("utf-16-le"), "UTF-8"),
        ("rows.jsonl", '{"body": "a"}'.encode("utf-16")[:-1], "UTF-16"),
        ("notes.md", "# Café".encode("latin-1"), "UTF-8"),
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


async def row_as_shard(machine, row):
    report = await machine.importer.import_lines(json.dumps(row), "team")
    assert report.problems == []
    (shard,) = machine.sink.shards.values()
    return shard


@pytest.mark.parametrize(
    "fields",
    [
        {"Sensitivity": "secret"},
        {" SENSITIVITY ": "Secret"},
        {"sensitivty": "secret"},
        {"sensitivity_level": "secret"},
        {"isSecret": True},
        {"confidential": "yes"},
        {"metadata": {"sensitivity": "secret"}},
        {"sensitivity": "normal", "Sensitivity": "secret", "private": True},
    ],
)
async def test_a_secret_row_is_secret_however_it_says_so(machine, fields):
    assert (await row_as_shard(machine, {"body": "x"} | fields)).sensitivity == Sensitivity.SECRET


@pytest.mark.parametrize(
    "fields",
    [
        {"date": "2026-03-04T09:00:00Z"},
        {"Date": "2026/3/4", "Time": "09:00Z"},
        {"createdAt": "1772614800000"},
        {"Event Time": 1772614800},
        {"timestamp": "Wed, 04 Mar 2026 10:00:00 +0100"},
        {"meta": {"created_at": "2026-03-04 09:00:00 UTC"}, "published": True},
        {"updated_at": "2026-05-05", "at": 1772614800.0},
    ],
)
async def test_a_row_is_dated_under_any_usual_name(machine, fields):
    assert (await row_as_shard(machine, {"body": "x"} | fields)).content.event_time == 1772614800e6


@pytest.mark.parametrize(
    "fields",
    [
        {"Sensitivity": "high"},
        {"visibility": "team"},
        {"private": "maybe"},
        {"date": "03/04/2026"},
        {"date": 46085},
        {"created": {"seconds": 1}},
    ],
)
async def test_a_value_that_is_not_understood_keeps_its_row_out(machine, fields):
    report = await machine.importer.import_lines(json.dumps({"body": "x"} | fields), "team")
    assert (report.created, report.skipped) == (0, 1)
    assert next(iter(fields)).lower() in report.problems[0].message


async def test_text_title_and_tags_under_other_names(machine):
    shard = await row_as_shard(machine, {"Content": "x", "Subject": "T", "labels": ["a"]})
    assert (shard.content.body, shard.title, shard.tags) == ("x", "T", ("a",))


async def test_fields_that_are_left_out_are_named_once(machine):
    rows = json_lines([{"body": text, "name": "CONFIDENTIAL", "id": 1} for text in "ab"])
    report = await machine.importer.import_lines(rows, "team")
    (warning,) = report.warnings
    assert "'name'" in warning and "CONFIDENTIAL" not in warning + repr(machine.sink.shards)


async def test_a_row_whose_title_was_once_ignored_keeps_its_id(machine):
    rows = json_lines([{"body": "x"}, {"body": "x", "Title": "T"}, {"body": "x", "title": "T"}])
    report = await machine.importer.import_lines(rows, "team")
    assert (report.created, report.duplicate) == (2, 1)


async def test_an_old_export_does_not_bring_a_project_back_into_a_title(machine):
    row = {"body": "x", "title": "codex · shop", "agent": "codex", "project": "shop"}
    shard = await row_as_shard(machine, row | {"fingerprint": "ab" * 32})
    assert (shard.title, shard.content.project) == ("codex", "shop")


@pytest.mark.parametrize("name", [name for name in SHAPES if name != "rows.jsonl"])
async def test_only_the_tool_is_named_in_plain_text(machine, name):
    await take_in(machine, install(machine, name))
    shards = machine.sink.shards.values()
    assert {(shard.title == shard.content.agent, shard.tags) for shard in shards} == {(True, ())}


async def test_a_folder_gives_its_text_files_and_names_the_rest(machine):
    for name in ("a.txt", "b.MDX", "c.pdf", "deep/d.pdf", "e.jsonl", ".git/f.md", "kept/g.pdf"):
        machine.write(f"files/{name}", f"About {name}")
    machine.restart(exclude_paths=["kept"])
    report = await take(machine, machine.home / "files")
    assert [body for _, body in machine.sink.said] == ["About a.txt", "About b.MDX"]
    (warning,) = report.warnings
    assert "4 in this folder: c.pdf and 1 like it, .git, e.jsonl." in warning


async def test_front_matter_states_sensitivity_and_time(machine):
    await take(machine, machine.write("a.md", "---\nSensitivity: secret\nDate: 1772614800\n---\nx"))
    (shard,) = machine.sink.shards.values()
    assert (shard.sensitivity, shard.content.event_time) == (Sensitivity.SECRET, 1772614800e6)
    report = await take(machine, machine.write("b.md", "---\ndate: 03/04/2026\n---\ny"))
    assert report.created == 1 and 'cannot read "date"' in report.warnings[0]


async def test_private_spans_in_notes_end_with_their_tag_or_section(machine):
    text = (
        "# Keys\nWe keep an `Rsa<Private>` here.\n"
        "# Diary\nToday <private>HIDDEN\n\nHIDDEN\n"
        "# Plan\nUse WAL. <private>\n# HIDDEN\nHIDDEN</private> Restart.\n"
    )
    report = await take(machine, machine.write("notes.md", text))
    assert [body for _, body in machine.sink.said] == [
        "# Keys\nWe keep an `Rsa<Private>` here.",
        "# Diary\nToday [redacted:private]",
        "# Plan\nUse WAL. [redacted:private] Restart.",
    ]
    assert report.private == 2


@pytest.mark.parametrize(
    ("text", "stored_before"),
    [
        ("# A\nAn `Rsa<Private>` here.\n", "# A\nAn `Rsa"),
        ("# A\n<private>x</private>\n# B\ny\n# C\nz", "# A\n\n# B\ny\n# C\nz"),
        ("<private>\n# X\nx\n</private>\n# A\ny <private>x", "# A\ny"),
    ],
)
async def test_a_section_with_a_tag_keeps_its_id(machine, text, stored_before):
    await take(machine, machine.write("notes.md", stored_before))
    assert (await take(machine, machine.write("notes.md", text))).created == 0


async def test_a_dry_run_counts_private_spans(machine):
    prompt = claude("user", "a <private>b</private> c <private>d", "u1")
    machine.write(".claude/projects/shop/s1.jsonl", [prompt])
    assert (await machine.scan(dry_run=True)).private == (await machine.scan()).private == 2


async def test_a_data_frames_missing_values_are_nulls(machine):
    shard = await row_as_shard(machine, {"body": "a\ud83d", "utility": float("nan")})
    assert (shard.content.body, shard.content.utility) == ("a\ufffd", None)


async def test_a_file_that_gives_nothing_says_so(machine):
    report = await take(machine, machine.write("export.json", ""))
    assert report.warnings == [f"{machine.home / 'export.json'} holds nothing to import"]
    report = await take(machine, machine.write("a.md", "# aider chat started at noon\n#### Hi"))
    assert (report.skipped, report.warnings) == (1, [])
