import random

import pytest

from node.importing.parsing.actions import LINE_CHARS, Arguments, action_line, actions
from node.importing.parsing.conversation import ACTION_LINES
from node.importing.parsing.words import without_recall
from tests.node.importing.support import Machine, claude, tool_use

SESSION = ".claude/projects/p/s1.jsonl"


@pytest.mark.parametrize(
    ("tool", "given", "expected"),
    [
        ("exec_command", '{"cmd": "ls"}', [("Ran", "ls")]),
        ("shell", Arguments(command=["git", "log"]), [("Ran", "git log")]),
        ("run_commands", Arguments(commands=["a", "b"]), [("Ran", "a"), ("Ran", "b")]),
        (
            "shell",
            Arguments(command="patch <<E\n*** Begin Patch\n*** Add File: a"),
            [("Edited", "a")],
        ),
        ("str_replace_editor", Arguments(command="view", path="a"), [("Read", "a")]),
        ("read_files", Arguments(files=[{"path": "a"}, "b"]), [("Read", "a"), ("Read", "b")]),
        ("Grep", Arguments(path="src"), []),
        ("TodoWrite", Arguments(), []),
        ("mcp__memlane__exec", Arguments(command="ls"), []),
        ("Bash", Arguments(command='cd a && memlane capture "for my eyes only"'), []),
        ("Bash", Arguments(command="cd memlane && ls"), [("Ran", "cd memlane && ls")]),
    ],
)
def test_what_a_call_did(tool, given, expected):
    assert actions(tool, given) == expected


def test_a_long_command_is_never_cut_inside_a_word():
    command = "x " * (LINE_CHARS // 2 - 5) + "credential-that-crosses-the-limit"
    assert action_line(("Ran", command), "").endswith("x …")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ('a <memlane-recall n="2">x</memlane-recall>b<memlane-recall>y</memlane-recall>', "a b"),
        ("a\n<memlane-recall>cut short", "a"),
        ("what does <memlane-recall> mean?", "what does <memlane-recall> mean?"),
    ],
)
def test_recalled_text_is_cut_out(text, kept):
    assert without_recall(text).strip() == kept


@pytest.mark.parametrize("seed", range(3))
async def test_any_run_of_words_and_actions_ends_the_same_however_it_is_read(tmp_path, seed):
    rng, records, commands = random.Random(seed), [], []
    for n in range(150):
        role = rng.choices(["user", "assistant", "action"], [1, 2, 20])[0]
        if role == "action":
            commands.append(f"step{n} {'-v ' * rng.choice((0, 0, 99))}.")
            records.append(claude("assistant", [tool_use("Bash", command=commands[-1])], f"u{n}"))
        else:
            records.append(claude(role, "word " * rng.choice((1, 700, 1500)), f"u{n}"))
    records.append(claude("user", "stop", "end"))
    whole, growing = Machine(tmp_path / "whole"), Machine(tmp_path / "growing")
    whole.write(SESSION, records)
    await whole.scan()
    while records:
        size = rng.randint(1, 5)
        growing.append(SESSION, records[:size])
        del records[:size]
        await growing.scan()

    assert growing.sink.shards == whole.sink.shards
    assert max(body.count("Ran: ") for _, body in whole.sink.said) <= ACTION_LINES
    assert all(whole.sink.one(command.split()[0] + " ") for command in commands)
