import asyncio
import json
import os

import msgspec
import pytest

from lanes.system.database import StorageError
from node.importing import Importer, ImportSettings, Problem, ToolCounts, importer, worker
from node.importing.parsing import following
from protocol.errors import InvalidInput, MemlaneError
from tests.node.importing.sources.shapes import SHAPES, install
from tests.node.importing.support import Machine, claude, json_lines, tool_use

SESSION = ".claude/projects/-gone-shop/s1.jsonl"
TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def prompts(count, start=0, **more):
    return [claude("user", f"prompt {n}", f"u{n}", **more) for n in range(start, start + count)]


async def test_what_a_shard_says_of_its_origin(machine):
    machine.write(SESSION, [claude("user", f"use {TOKEN} <private>not this</private>", "u1")])
    assert not await machine.importer.has_scanned()

    report = await machine.scan()

    (((lane, _), shard),) = machine.sink.shards.items()
    content = shard.content
    assert (lane, shard.title, content.kind) == ("personal", "claude-code", "import")
    assert (content.agent, content.project, content.branch) == ("claude-code", "shop", "main")
    assert (content.thread, content.source) == ("s1", "claude-code:s1.jsonl")
    assert TOKEN not in content.body and "not this" not in content.body
    assert msgspec.to_builtins(report)["redactions"] == 1
    machine.restart()
    assert await machine.importer.has_scanned()
    summary = (await machine.importer.summary())["claude-code"]
    assert (summary.found, summary.imported, summary.redactions) == (1, 1, 1)


async def test_a_dry_run_counts_and_changes_nothing(machine):
    machine.write(SESSION, prompts(3))
    machine.write(".claude/projects/-gone-shop/resumed.jsonl", prompts(4))
    machine.write(".claude/projects/-gone-shop/new.jsonl", [claude("utterance", "hi", "u9")])
    report = await machine.scan(dry_run=True)
    assert report.tools == {"claude-code": ToolCounts(3, 0, 4, 1)}
    assert (machine.sink.shards, machine.sink.saved) == ({}, {})
    assert (await machine.scan()).created == 4


async def test_only_what_is_new_is_read(machine):
    machine.write(SESSION, prompts(3))
    await machine.scan()
    machine.restart()
    machine.append(SESSION, prompts(1, 3))
    assert (await machine.scan()).created == 1
    assert (await machine.scan()).created == 0
    assert machine.sink.offered == 4


@pytest.mark.parametrize("count", [1, 3, 9])
async def test_a_file_rewritten_shorter_as_long_or_longer(machine, count):
    machine.write(SESSION, prompts(3, 10, gitBranch=TOKEN))
    await machine.scan()
    machine.write(SESSION, prompts(count, 20, gitBranch=TOKEN))
    assert (await machine.scan()).created == count
    summary = (await machine.importer.summary())["claude-code"]
    assert (summary.imported, summary.redactions) == (count, count)


async def test_a_moved_file_adds_nothing_and_leaves_no_bookmark(machine):
    path = machine.write(SESSION, prompts(2))
    await machine.scan()
    path.rename(path.with_name("moved.jsonl"))
    report = await machine.scan()
    assert (report.created, report.duplicate) == (0, 2)
    assert not any(key.endswith("s1.jsonl") for key in machine.sink.saved)


async def test_broken_lines_files_and_databases_are_named_and_passed(machine, monkeypatch):
    monkeypatch.setattr(following, "LINE_BYTES", 1000)
    first, second, third = prompts(3)
    second["message"]["content"] = "cut \ud83d in two"
    bad = ["{CONFIDENTIAL", json.dumps({**first, "message": "CONFIDENTIAL"}), "x" * 3000]
    text = json_lines([first]) + "\n".join(bad) + "\n" + json_lines([second, third])
    path = machine.write(SESSION, text.encode().replace(b"prompt 2", b"caf\xe9") + b'{"type":"us')
    database = machine.write(SHAPES["opencode.sql"][0], b"not a database" * 100)
    archive = machine.write(".codex/sessions/rollout-1.jsonl.zst", b"not compressed")
    (machine.home / ".claude/projects/-gone-shop/folder.jsonl").mkdir()

    report = await machine.scan()

    assert [body for _, body in machine.sink.said] == ["prompt 0", "cut \ufffd in two", "caf\ufffd"]
    assert [(problem.file, problem.line) for problem in report.problems] == [
        (str(archive), 0),
        *((str(path), line) for line in (2, 3, 4)),
        (str(database), 0),
    ]
    assert report.skipped == 5 and "CONFIDENTIAL" not in repr(report)
    assert (await machine.importer.summary())["opencode"].not_understood_files == [str(database)]


async def test_a_new_shape_is_reported_but_an_empty_session_is_not(machine):
    machine.write(SESSION, [{"type": "summary"}, claude("user", "<command-name>/exit", "u1")])
    blocks = [{"type": "speech", "words": "hello"}]
    path = machine.write(".claude/projects/a/new.jsonl", [claude("user", blocks, "u2")])
    await machine.scan()
    assert (await machine.scan()).tools["claude-code"].not_understood == 1
    assert (await machine.importer.summary())["claude-code"].not_understood_files == [str(path)]


async def test_problems_are_listed_up_to_a_bound(machine):
    path = machine.write(SESSION, "{\n" * 300)
    report = await machine.scan()
    assert (report.skipped, len(report.problems)) == (300, 50)
    assert report.problems[0] == Problem(str(path), 1, "not valid JSON")


@pytest.mark.parametrize("thread_bytes", [0, 10**9], ids=["process", "thread"])
async def test_a_full_disk_ends_the_scan_and_loses_nothing(machine, monkeypatch, thread_bytes):
    monkeypatch.setattr(importer, "THREAD_BYTES", thread_bytes)
    monkeypatch.setattr(importer, "_SAVE_SECONDS", 0)
    for n in range(4):
        machine.write(f".claude/projects/a/{n}.jsonl", prompts(400, 400 * n))
    store = machine.sink.store

    async def fill_up(shards, lane, revive):
        if machine.sink.shards:
            raise StorageError("the disk is full")
        return await store(shards, lane)

    machine.sink.store = fill_up
    with pytest.raises(MemlaneError, match="full"):
        await machine.scan()
    assert machine.importer.progress is None
    machine.sink.store = store
    machine.restart()
    report = await machine.scan()
    assert (len(machine.sink.shards), report.duplicate) == (1600, 100)


async def test_the_worker_ignores_the_working_directory(machine, monkeypatch, tmp_path):
    monkeypatch.setattr(importer, "THREAD_BYTES", 0)
    machine.write("project/node/__init__.py", "raise SystemExit")
    monkeypatch.chdir(tmp_path / "project")
    for name in SHAPES:
        install(machine, name)
    report = await machine.scan()
    histories = [messages for at, messages in SHAPES.values() if not at.startswith("files")]
    assert (len(machine.sink.contents), report.problems) == (sum(map(len, histories)), [])
    assert report.created == len(machine.sink.shards)


async def test_a_worker_that_dies_is_an_error(machine, monkeypatch):
    monkeypatch.setattr(importer, "THREAD_BYTES", 0)
    monkeypatch.setattr(worker, "_START", "pass")
    machine.write(SESSION, prompts(1))
    with pytest.raises(MemlaneError, match="stopped early"):
        await machine.scan()


async def test_a_cancelled_scan_leaves_no_process(machine, monkeypatch):
    monkeypatch.setattr(importer, "THREAD_BYTES", 0)
    workers, storing = [], asyncio.Event()
    monkeypatch.setattr(importer, "Worker", lambda: workers.append(worker.Worker()) or workers[0])
    machine.write(SESSION, prompts(9000))

    async def hang(shards, lane, revive):
        storing.set()
        await asyncio.Future()

    machine.sink.store = hang
    scan = asyncio.create_task(machine.scan())
    await storing.wait()
    assert machine.importer.progress.total == (machine.home / SESSION).stat().st_size
    scan.cancel()
    await asyncio.wait([scan])
    assert workers[0]._process.returncode is not None


async def test_scans_at_once_read_each_message_once(machine):
    machine.write(SESSION, prompts(700))
    reports = await asyncio.gather(*(machine.scan() for _ in range(3)))
    assert sum(report.created for report in reports) == machine.sink.offered == 700


@pytest.mark.parametrize(
    "settings",
    [
        {"exclude_tools": ["claude-code"]},
        {"exclude_projects": ["Shop"]},
        {"exclude_projects": ["local/sh*"]},
        {"exclude_paths": ["/gone"]},
        {"exclude_paths": ["/g*/shop/"]},
        {"exclude_paths": ["shop"]},
        {"exclude_paths": ["~/.claude/projects"]},
        {"exclude_paths": ["s1.jsonl"]},
    ],
)
async def test_what_is_excluded_stays_out_until_it_no_longer_is(machine, settings):
    machine.write(SESSION, prompts(2))
    machine.restart(**settings)
    await machine.scan()
    machine.append(SESSION, [{"type": "summary"}])
    assert (await machine.scan()).created == machine.sink.offered == 0
    machine.restart(exclude_paths=["/gone/sho"], exclude_projects=["sho"])
    assert (await machine.scan()).created == 2


async def test_actions_in_an_excluded_folder_do_not_join_other_words(machine):
    machine.restart(exclude_paths=["/gone/client"])
    action = claude("assistant", [tool_use("Bash", command="ls")], "u2", cwd="/gone/client")
    machine.write(SESSION, [claude("assistant", "Looking.", "u1"), action])
    await machine.scan()
    assert machine.sink.said == [("assistant", "Looking.")]


async def test_a_file_that_cannot_be_stored_stops_no_other(machine):
    store = machine.sink.store

    async def refuse_one(shards, *rest):
        if any(shard.content.project == "bad" for shard in shards):
            raise InvalidInput("it is refused")
        return await store(shards, *rest)

    machine.sink.store = refuse_one
    for number, name in enumerate(("a", "bad", "c")):
        machine.write(f".claude/projects/p/{name}.jsonl", prompts(1, number, cwd=f"/gone/{name}"))
    for _ in range(2):
        with pytest.raises(InvalidInput, match="refused"):
            await machine.scan()
    assert sorted(content.project for content in machine.sink.contents) == ["a", "c"]
    assert "bad.jsonl (it is refused)" in machine.importer.trouble
    machine.sink.store = store
    assert ((await machine.scan()).created, machine.importer.trouble) == (1, "")


async def test_an_exclusion_that_is_saved_during_a_scan_holds_for_the_rest_of_it(machine):
    class Changing:
        async def import_settings(self):
            return ImportSettings(exclude_projects=("shop",) if machine.sink.offered else ())

    machine.write(SESSION, prompts(1200))
    await Importer(machine.sink, ImportSettings(), machine.environ, Changing()).scan()
    assert machine.sink.offered == 500


async def test_one_tool_can_be_scanned_and_a_wrong_name_is_refused(machine):
    machine.write(SESSION, prompts(1))
    install(machine, "codex.jsonl")
    assert list((await machine.scan("codex")).tools) == ["codex"]
    with pytest.raises(InvalidInput, match="claude-code"):
        await machine.scan("claude")
    machine.restart(exclude_tools=["claude"])
    with pytest.raises(InvalidInput, match="exclude_tools"):
        await machine.scan()


async def test_a_project_is_remembered_after_its_folder_is_gone(machine):
    config = machine.write("work/.git/config", '[remote "origin"]\nurl = example.org:acme/shop\n')
    folder = config.parents[1]
    machine.write(SESSION, prompts(1, cwd=str(folder)))
    await machine.scan()
    folder.rename(machine.home / "elsewhere")
    machine.restart()
    machine.write(".claude/projects/a/s2.jsonl", prompts(1, 1, cwd=str(folder / "src")))
    await machine.scan()
    assert [content.domain for content in machine.sink.contents] == ["example.org/acme/shop"] * 2


@pytest.mark.parametrize(("born", "renames"), [(1, 1), (4_000_000_000, 0)])
async def test_a_recorded_remote_is_an_earlier_one_if_the_repository_is_older(
    machine, born, renames
):
    class Noting:
        noted = ()

        async def import_settings(self):
            return ImportSettings()

        async def note_renames(self, renamed):
            self.noted += tuple(renamed.items())

    machine.write("shop/.git/config", '[remote "origin"]\nurl = example.org:new/shop\n')
    os.utime(machine.write("shop/.git/description", ""), (born, born))
    git = {"repository_url": "example.org:old/shop"}
    payloads = {
        "session_meta": {"id": "s", "cwd": str(machine.home / "shop"), "git": git},
        "event_msg": {"type": "user_message", "message": "Hello"},
    }
    records = [
        {"timestamp": "2026-03-04T09:00:00Z", "type": t, "payload": p} for t, p in payloads.items()
    ]
    machine.write(".codex/sessions/2026/03/04/rollout-s.jsonl", records)
    policy = Noting()
    assert (await Importer(machine.sink, ImportSettings(), machine.environ, policy).scan()).created
    assert [pair for pair in policy.noted if pair[1]] == [
        ("example.org/old/shop", "example.org/new/shop")
    ] * renames


async def test_what_the_first_release_read_is_read_once_more_to_learn_its_folders(machine):
    path = machine.write(SESSION, prompts(2))
    await machine.scan()
    mark = msgspec.msgpack.decode(machine.sink.saved[f"file:{path}"])
    machine.sink.saved = {f"file:{path}": msgspec.msgpack.encode(mark[:7])}
    assert [(await machine.scan()).duplicate for _ in range(2)] == [2, 0]
    assert (await machine.importer.folders())["/gone/shop"].local_since == 0
