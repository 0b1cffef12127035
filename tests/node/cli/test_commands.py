import json
import os
import subprocess

import click
import pytest

from node.cli import memlane
from tests.harness import IS_WINDOWS


def every_command(group=memlane, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from every_command(command, (*path, name))


def test_every_command_has_an_example():
    lacking = [path for path, command in every_command() if "Example" not in command.help]
    assert lacking == []


def test_recall_prints_the_date_and_marks_the_matches(laptop):
    laptop.run(
        "capture",
        "Checkout deadlocked on the stock row",
        "--at",
        "2026-03-04T09:00",
        "--title",
        "Shop",
    )
    printed = laptop.run("recall", "why did checkout deadlock").stdout
    assert "2026-03-04 09:00  Shop" in printed
    assert "«Checkout» «deadlocked» on the stock row" in printed


@pytest.mark.parametrize(
    ("option", "hides", "shows"),
    [
        ("--as-of", "2021", "2999"),
        ("--before", "2020-05-31", "2021"),
        ("--after", "7d", "1577836800"),
    ],
)
def test_each_time_filter_hides_and_shows(laptop, option, hides, shows):
    laptop.capture("a note on manatees", at="2020-06-01")
    assert laptop.json("recall", "manatees", option, hides)["hits"] == []
    assert len(laptop.json("recall", "manatees", option, shows)["hits"]) == 1


def test_a_time_with_no_zone_is_in_the_callers_zone(laptop):
    command = laptop.command("capture", "noon in the east", "--at", "2024-01-02T12:00", "--json")
    done = subprocess.run(
        command, env=laptop.env | {"TZ": "XXX-9"}, capture_output=True, check=True
    )
    assert (
        laptop.call("show", id=json.loads(done.stdout)["id"])["event_time"]
        == "2024-01-02T03:00:00Z"
    )


@pytest.mark.posix("needs a pseudo-terminal")
def test_remembered_text_cannot_drive_the_terminal(laptop):
    hostile = "jackal \x1b]0;owned\x07 \x9b2J \u202e \r"
    identifier = laptop.capture(hostile, title=hostile, tags=[hostile], role=hostile)
    laptop.call("amend", id=identifier, text=hostile)
    for arguments in (("recall", "jackal"), ("show", identifier), ("history", identifier)):
        ours, theirs = os.openpty()
        subprocess.run(laptop.command(*arguments), env=laptop.env, stdout=theirs, check=True)
        printed = os.read(ours, 65536).decode().replace("\r\n", "\n")
        assert "jackal" in printed
        assert not any(control in printed for control in ("\x1b]", "\x07", "\x9b", "\u202e", "\r"))
        os.close(ours)
        os.close(theirs)


def test_exit_statuses(laptop):
    nothing = laptop.run("recall", "xqzzyv")
    assert (nothing.stdout, nothing.stderr) == ("", "Nothing found.\n")
    failure = laptop.run("recall", "x", "--as-of", "whenever", check=False)
    assert (failure.returncode, failure.stderr.count("\n")) == (1, 1)
    assert "whenever" in failure.stderr
    assert laptop.run("forget", check=False).returncode == 2


def test_forget_shows_and_asks_first(laptop):
    identifier = laptop.capture("the vicuna key rota")
    for answer in ("", "n\n"):
        declined = laptop.run("forget", identifier[:8], input=answer, check=False)
        assert (declined.returncode, "vicuna" in declined.stderr) == (1, True)
    assert laptop.bodies("vicuna") != []
    assert laptop.json("forget", identifier[:8], input="y\n")["forgotten"] == 1


def test_piped_text_is_the_same_shard_however_it_was_saved(laptop):
    end = "\n" if IS_WINDOWS else "\r\n"  # There the pipe itself adds the carriage return.
    texts = ("a\nb", "a\nb\n", f"\ufeffa{end}b{end}")
    ids = {laptop.json("capture", "-", input=text)["id"] for text in texts}
    assert len(ids) == 1


def test_the_working_directory_gives_the_domain_and_only_boosts(laptop):
    repository = laptop.user_home / "shop"
    (repository / ".git").mkdir(parents=True)
    (repository / ".git/config").write_text(
        '[remote "origin"]\nurl = git@x.example:acme/shop.git\n'
    )
    laptop.run("capture", "the koala cache is here", cwd=repository)
    laptop.capture("the koala cache is there", domain="x.example/acme/blog")
    hits = laptop.json("recall", "koala cache", cwd=repository)["hits"]
    assert [hit["domain"] for hit in hits] == ["x.example/acme/shop", "x.example/acme/blog"]
    assert len(laptop.json("recall", "koala", "--project", ".", cwd=repository)["hits"]) == 1


def test_an_export_reads_back_whole_on_another_machine(device):
    old, new = device("old"), device("new")
    options = {"title": "T", "tags": ["x"], "kind": "decision", "at": "2020-01-02T03:04:05.678Z"}
    noted = old.capture(
        "first\u2028line 字", valid_until="2999", utility=0.9, sensitivity="secret", **options
    )
    old.call("amend", id=noted, text="a later note")
    old.import_rows([{"body": f"turn {n}", "thread": "t", "role": "user"} for n in range(3)])
    old.call("retract", id=old.capture("withdrawn"))
    exported = old.run("export").stdout
    assert new.json("import", "-", input=exported)["created"] == 4
    (new.user_home / "memory.jsonl").write_text(exported)
    assert new.json("import", "memory.jsonl")["duplicate"] == 4

    def carried(lines):
        local = ("id", "device", "learned_time", "amendments")
        rows = [json.loads(line) for line in lines.rstrip("\n").split("\n")]
        notes = [[(note["text"], note["event_time"]) for note in row["amendments"]] for row in rows]
        return [{name: row[name] for name in row if name not in local} for row in rows], notes

    assert carried(new.run("export").stdout) == carried(exported)


def test_a_bad_row_is_named_and_the_rest_imported(laptop):
    done = laptop.run(
        "import", "-", "--json", input='{"body":"ok one"}\n{oops\n{"body":"ok two"}\n', check=False
    )
    assert json.loads(done.stdout).items() >= {"created": 2, "skipped": 1}.items()
    assert "line 2" in done.stderr


def test_bytes_that_are_not_utf8_may_be_searched_for_and_are_not_stored(laptop):
    laptop.capture("a stray wallaby")
    assert len(laptop.json("recall", "wallaby \udce9")["hits"]) == 1
    assert "not valid UTF-8" in laptop.run("capture", "caf\udce9", check=False).stderr


def test_a_dot_names_the_project_in_timeline_and_forget(laptop):
    folder = laptop.user_home / "zoo"
    (folder / ".git").mkdir(parents=True)
    laptop.run("capture", "the tapir pen", cwd=folder)
    assert len(laptop.json("timeline", "--project", ".", cwd=folder)["hits"]) == 1
    assert laptop.json("forget", "--project", ".", "--yes", cwd=folder)["forgotten"] == 1
