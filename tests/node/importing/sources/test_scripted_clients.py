"""Qwen Code, pi, Kimi Code, Goose, Kilo Code and Continue, which each played the same story."""

import json
import sqlite3
from contextlib import closing

import pytest

from lanes.intake.facts import NAME, OUTCOME, RECAP, TITLE, facts_of
from tests.node.importing.sources.shapes import KIMI, QWEN, SHAPES, A, U, fixture, install
from tests.node.importing.support import Machine

STORIES = [
    "qwen-code.jsonl",
    "pi.jsonl",
    "kimi-code.jsonl",
    "goose.sql",
    "kilo-code.sql",
    "continue.json",
]
LATER, LATER_MS = "2026-03-04T10:00:00.000Z", 1_772_618_400_000


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def lines_of(name):
    return [json.loads(line) for line in fixture(name).splitlines()]


def threads(machine):
    return {content.body: content.thread for content in machine.sink.contents}


def titles(machine):
    return [(each.body, facts_of(each).form) for each in machine.sink.of_kind(TITLE)]


def execute(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement, values)


def kimi_message(role, text, time=None, **more):
    message = {"role": role, "content": [{"type": "text", "text": text}], **more}
    return {"type": "context.append_message", "message": message, "time": time}


def continue_item(role, text, **more):
    return {"message": {"role": role, "content": text}, **more}


@pytest.mark.parametrize("name", STORIES)
async def test_outcomes_files_and_project(machine, name):
    install(machine, name)
    await machine.scan()
    tool = name.partition(".")[0]
    outcomes = [each.body for each in machine.sink.of_kind(OUTCOME) if ".txt\n" in each.body[:20]]
    assert outcomes == [
        "$ cat a.txt\nEnded" if tool == "continue" else "$ cat a.txt\nExit status 0",
        "$ ls missing.txt\nFailed with exit status 2\n"
        "ls: cannot access 'missing.txt': No such file or directory",
    ]
    assert facts_of(machine.sink.one("Fixing")).files == ("b.txt",)
    assert {(each.agent, each.project) for each in machine.sink.contents} == {(tool, "shop")}


@pytest.mark.parametrize("name", STORIES)
async def test_an_excluded_project_yields_nothing(tmp_path, name):
    machine = Machine(tmp_path, exclude_projects=("shop",))
    install(machine, name)
    await machine.scan()
    assert machine.sink.shards == {}


@pytest.mark.parametrize("name", ["qwen-code", "kimi-code", "goose", "kilo-code"])
async def test_a_subagent_names_its_parent(machine, name):
    for each in SHAPES:
        if each.startswith(name):
            install(machine, each)
    await machine.scan()
    facts = facts_of(machine.sink.one("There are two files."))
    assert (facts.subagent, facts.parent) == (True, machine.sink.one("Fix the greeting").thread)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("qwen-code.jsonl", ("Tidy up", NAME)),
        ("pi.jsonl", ("Tidy up", NAME)),
        ("goose.sql", ("Greeting work", "")),
        ("continue.json", ("Tidy up", "")),
    ],
)
async def test_titles(machine, name, expected):
    install(machine, name)
    await machine.scan()
    assert set(titles(machine)) == {expected}


@pytest.mark.parametrize(
    ("name", "variable", "value", "at"),
    [
        ("qwen-code.jsonl", "QWEN_HOME", "moved", "moved/projects/p/chats/archive/q1.jsonl"),
        ("qwen-code.jsonl", "QWEN_RUNTIME_DIR", "moved", "moved/projects/p/chats/q1.jsonl"),
        ("pi.jsonl", "PI_CODING_AGENT_DIR", "moved", "moved/sessions/p/1_p1.jsonl"),
        ("pi.jsonl", "PI_CODING_AGENT_SESSION_DIR", "moved", "moved/1_p1.jsonl"),
        ("kimi-code.jsonl", "KIMI_CODE_HOME", "moved", "moved/sessions/w/s/agents/main/wire.jsonl"),
        ("goose.sql", "GOOSE_PATH_ROOT", "moved", "moved/data/sessions/sessions.db"),
        ("goose.sql", "APPDATA", "moved", "moved/Block/goose/data/sessions/sessions.db"),
        ("kilo-code.sql", "XDG_DATA_HOME", "moved", "moved/kilo/opencode-main.db"),
        ("kilo-code.sql", "KILO_DB", "moved/own.db", "moved/own.db"),
        ("continue.json", "CONTINUE_GLOBAL_DIR", "moved", "moved/sessions/c1.json"),
        ("gemini.json", "", "", ".cache/.gemini/tmp/p/chats/session-1.json"),
        (
            "cline-task.json",
            "",
            "",
            ".vscode-server/data/User/globalStorage/saoudrizwan.claude-dev/tasks/1/ui_messages.json",
        ),
    ],
)
async def test_each_place_belongs_to_one_tool(tmp_path, name, variable, value, at):
    machine = Machine(tmp_path, {variable: str(tmp_path / value)})
    install(machine, name, at)
    await machine.scan()
    assert len(machine.sink.said) == len(SHAPES[name][1])
    assert len(await machine.importer.summary()) == 1


async def test_folders_named_in_settings(machine):
    machine.write(".pi/agent/settings.json", {"sessionDir": "~/kept"})
    machine.write(".qwen/settings.json", {"advanced": {"runtimeOutputDir": "~/run"}})
    install(machine, "pi.jsonl", "kept/1_p1.jsonl")
    install(machine, "qwen-code.jsonl", "run/projects/p/chats/q1.jsonl")
    await machine.scan()
    assert {content.agent for content in machine.sink.contents} == {"pi", "qwen-code"}


async def test_a_qwen_fork_leaves_its_copies_in_their_origin(machine):
    fork = {"sessionId": "q2", "forkedFrom": {"sessionId": "q1"}}
    own = {"type": U, "uuid": "n", "sessionId": "q2", "message": {"parts": [{"text": "Or not"}]}}
    machine.write(f"{QWEN}/chats/q2.jsonl", [*(r | fork for r in lines_of("qwen-code.jsonl")), own])
    await machine.scan()
    install(machine, "qwen-code.jsonl")
    assert (await machine.scan()).created == 0
    assert [body for body, thread in threads(machine).items() if thread != "q1"] == ["Or not"]
    assert machine.sink.one("Or not").branch == "main"


async def test_qwen_keeps_only_the_persons_words_and_its_recaps_and_notes(machine):
    def record(uuid, *texts, **more):
        message = {"parts": [{"text": text} for text in texts]}
        return {"type": U, "uuid": uuid, "cwd": "/gone/shop", "message": message, **more}

    recap = {"outputHistoryItems": [{"type": "away_recap", "text": "Half done."}]}
    records = [
        record("1", "An older release", "Unmarked context from a hook"),
        record("2", "A task ended", subtype="notification", provenance="system"),
        record("3", "Wrapped", subtype="mid_turn_user_message", provenance="real_user")
        | {"systemPayload": {"displayText": "Also this"}},
        {"type": "system", "uuid": "4", "subtype": "slash_command", "systemPayload": recap},
    ]
    machine.write(f"{QWEN}/chats/q1.jsonl", records)
    machine.write(f"{QWEN}/memory/project/deploys.md", "Deploy on Mondays.")
    await machine.scan()
    assert set(threads(machine)) == {"An older release", "Also this", "Deploy on Mondays."}
    assert machine.sink.one("Mondays").project == "shop"
    assert [each.body for each in machine.sink.of_kind(RECAP)] == ["Half done."]


async def test_a_pi_fork_in_another_project_leaves_its_copies_in_their_origin(machine):
    origin = install(machine, "pi.jsonl")
    header, *entries = lines_of("pi.jsonl")
    header |= {"id": "p2", "cwd": "/gone/depot", "timestamp": LATER, "parentSession": str(origin)}
    own = {"type": "message", "timestamp": LATER, "message": {"role": U, "content": "Or not"}}
    machine.write(".pi/agent/sessions/--gone-depot--/2_p2.jsonl", [header, *entries, own])
    await machine.scan()
    homes = [(each.thread, each.project) for each in machine.sink.contents]
    assert sorted(homes) == [("p1", "shop")] * len(SHAPES["pi.jsonl"][1]) + [("p2", "depot")]


async def test_pi_upgrading_a_file_doubles_nothing(machine):
    header, *entries = lines_of("pi.jsonl")
    machine.write(SHAPES["pi.jsonl"][0], [header, *(each | {"id": None} for each in entries)])
    assert (await machine.scan()).created
    install(machine, "pi.jsonl")
    assert (await machine.scan()).created == 0


async def test_pi_leaves_out_skills_and_commands_kept_from_the_model(machine):
    skill = '<skill name="ship" location="SKILL.md">\nLong instructions\n</skill>\n\nto staging'
    messages = [
        {"role": U, "content": skill},
        {"role": "bashExecution", "command": "cat diary", "excludeFromContext": True},
    ]
    entries = [{"type": "message", "timestamp": LATER, "message": each} for each in messages]
    machine.write(SHAPES["pi.jsonl"][0], entries)
    await machine.scan()
    assert machine.sink.said == [(U, "/skill:ship to staging")]


async def test_a_kimi_fork_leaves_its_copies_in_their_origin(machine):
    fork = KIMI.replace("k1", "k2")
    machine.write(f"{fork}/state.json", {"forkedFrom": "session_k1", "createdAt": LATER_MS})
    own = kimi_message(U, "Or not", LATER_MS + 1, id="n")
    machine.write(f"{fork}/agents/main/wire.jsonl", [*lines_of("kimi-code.jsonl"), own])
    await machine.scan()
    install(machine, "kimi-code.jsonl")
    assert (await machine.scan()).created == 0
    assert [body for body, name in threads(machine).items() if name != "session_k1"] == ["Or not"]


async def test_a_kimi_title_arrives_by_itself_unless_a_turn_was_private(machine):
    install(machine, "kimi-code.jsonl")
    for title, kind in [("Fix the", "replaceable"), ("Greeting", "generated"), ("Mine", "custom")]:
        machine.write(f"{KIMI}/state.json", {"title": title, "titleKind": kind})
        await machine.scan()
    private = kimi_message(U, "Ask <private>the lawyer</private>", LATER_MS, id="n")
    machine.append(SHAPES["kimi-code.jsonl"][0], [private])
    machine.write(f"{KIMI}/state.json", {"title": "The lawyer", "titleKind": "generated"})
    await machine.scan()
    assert titles(machine) == [("Greeting", ""), ("Mine", NAME)]


async def test_kimi_keeps_migrated_chats_but_not_those_of_other_agents(machine):
    use = {"id": "c", "function": {"name": "Shell", "arguments": '{"command": "make"}'}}
    shell = {"origin": {"kind": "shell_command"}}
    records = [
        kimi_message(U, "<system>\nThe user imported…</system>\n<imported_conversation>…"),
        kimi_message(U, "Build it"),
        kimi_message(A, "Building.", toolCalls=[use]),
        kimi_message(
            "tool",
            "<system>ERROR: Command failed with exit code: 2.</system>No rule",
            toolCallId="c",
        ),
        kimi_message(U, "<bash-input>\nmake &amp;&amp; ls\n</bash-input>", LATER_MS, **shell),
        kimi_message(U, "<bash-stdout>a.txt</bash-stdout>", LATER_MS, **shell),
    ]
    machine.write(SHAPES["kimi-code.jsonl"][0], records)
    await machine.scan()
    assert list(threads(machine)) == ["Build it", "Building.\n\nRan: make", "Ran: make && ls"]
    (outcome,) = machine.sink.of_kind(OUTCOME)
    assert outcome.body == "$ make\nFailed with exit status 2\nNo rule"


async def test_goose_offers_only_what_a_resumed_session_added(machine):
    path = install(machine, "goose.sql")
    await machine.scan()
    blocks = '[{"type": "text", "text": "Thanks"}]'
    insert = "INSERT INTO messages VALUES ('n', '20260304_4', 'user', ?, NULL, ?)"
    execute(path, insert, LATER_MS // 1000, blocks)
    execute(path, "UPDATE sessions SET name = 'Mine', user_set_name = 1 WHERE id = '20260304_1'")
    assert (await machine.scan()).created == 2
    assert ("Mine", NAME) in titles(machine)
    execute(path, insert, LATER_MS // 1000 + 1, blocks)
    offered = machine.sink.offered
    assert ((await machine.scan()).created, machine.sink.offered - offered) == (1, 1)


async def test_two_machines_goose_sessions_of_one_number_are_two_threads(tmp_path):
    desk, laptop = Machine(tmp_path / "desk"), Machine(tmp_path / "laptop")
    install(desk, "goose.sql")
    execute(install(laptop, "goose.sql"), "UPDATE sessions SET created_at = '2026-03-04 11:30:00'")
    await desk.scan()
    await laptop.scan()
    assert set(threads(desk).values()).isdisjoint(threads(laptop).values())


async def test_kilo_leaves_out_a_chat_copied_from_another_agent(machine):
    path = install(machine, "kilo-code.sql")
    text = "---\n*This conversation was imported from an external session.*"
    execute(
        path,
        "INSERT INTO part SELECT 'z', message_id, session_id, 0, ? FROM part WHERE data LIKE ?",
        json.dumps({"type": "text", "text": text, "synthetic": True}),
        "%The greeting is fixed.%",
    )
    await machine.scan()
    said = [body for body, thread in threads(machine).items() if thread == "ses_04"]
    assert said == ["Count the files", "Delegating.", "Two, says the helper."]


async def test_continue_forks_and_compaction_double_nothing_and_lose_nothing(machine):
    session = json.loads(fixture("continue.json"))
    install(machine, "continue.json")
    await machine.scan()
    before = len(machine.sink.said)
    summary = continue_item(A, "So far…", conversationSummary="So far…")
    done = continue_item(A, "Done.")
    histories = [
        ("c2", [*session["history"], continue_item(U, "Go left"), done]),
        ("c3", [*session["history"], continue_item(U, "Go right"), done]),
        ("c1", [summary, continue_item(U, "continue"), done, continue_item(U, "Delete the file")]),
    ]
    for name, history in histories:
        machine.write(f".continue/sessions/{name}.json", {"sessionId": name, "history": history})
        await machine.scan()
    added = [body for _, body in machine.sink.said[before:]]
    assert added == ["Go left", "Done.", "Go right", "Done.", "Done.", "Delete the file"]


async def test_continue_in_an_editor(machine):
    state = {
        "toolCall": {"function": {"name": "run_terminal_command"}},
        "parsedArgs": {"command": "make"},
        "status": "done",
        "output": [{"content": "No rule", "status": "Command failed with exit code 2"}],
    }
    history = [
        continue_item(U, [{"type": "text", "text": "Build it"}, {"type": "imageUrl"}]),
        continue_item("thinking", "A thought."),
        continue_item(A, "Building.", toolCallStates=[state], conversationSummary="So far…"),
        continue_item("tool", "No rule"),
    ]
    session = {"sessionId": "c1", "workspaceDirectory": "file:///gone/my%20shop"}
    machine.write(".continue/sessions/sessions.json", [session | {"dateCreated": str(LATER_MS)}])
    for count in (1, len(history)):
        machine.write(".continue/sessions/c1.json", session | {"history": history[:count]})
        assert (await machine.scan()).problems == []
    assert machine.sink.said == [(U, "Build it"), (A, "Building.\n\nRan: make")]
    prompt = machine.sink.one("Build it")
    assert (prompt.project, prompt.event_time) == ("my shop", LATER_MS * 1000)
    assert facts_of(machine.sink.of_kind(OUTCOME)[0]).exit_status == 2
