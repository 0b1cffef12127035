"""Sessions on real nodes: lists, blame, hand-offs, transcripts, exports and general notes."""

import json
import shlex
from contextlib import closing
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import pytest
from markdown_it import MarkdownIt

from lanes.index.follower import connect_index
from lanes.log.opening import open_keys
from node.common.framing import CLOSING, OPENING
from protocol.errors import MemlaneError
from tests.harness import wait_until
from tests.node.server.mcp.support import use

FOLDER = "/w/my shop; rm"
CODE = 'find -name "*.ts" -o -name "*.js" in __init__.py, C:\\Users\\dev\\_cache, Vec<T>, 2**8'


def rows(thread, day, *turns, **common):
    start = datetime.fromisoformat(day).replace(tzinfo=UTC)
    return [
        {
            "thread": thread,
            "role": role,
            "body": body,
            "fingerprint": sha256(f"{thread} {number}".encode()).hexdigest(),
            "event_time": (start + timedelta(seconds=number)).isoformat(),
            "position": 1024 * number,
            "agent": "claude-code",
            "domain": "x.org/a/shop",
            "project": "shop",
            "branch": "main",
            "kind": "outcome" if role == "tool" else "import",
        }
        | common
        | dict(*more)
        for number, (role, body, *more) in enumerate(turns)
    ]


LOCKS = rows(
    "aaaaaaaa-1",
    "2026-03-03",
    ("user", "hi", {"folder": FOLDER}),
    ("user", "Can you fix the checkout deadlock? Never touch the migrations."),
    ("assistant", "Looking.\n\nRan: pytest -q"),
    ("tool", "$ pytest -q\nFailed with exit status 1\nE LockTimeout", {"failed": True}),
    ("user", "yes, go on"),
    ("assistant", f"{CODE}\n\nEdited: src/cart/locks.py", {"files": ["src/cart/locks.py"]}),
    ("tool", "$ ruff check . 2>&1 | tail\nExit status 0\nAll good", {"exit_status": 0}),
    ("user", "and how is that ordered now"),
    (
        "assistant",
        "I chose row locks rather than a mutex, since workers are processes. "
        "Next step: load test it.",
        {"commits": [{"sha": "abc1234", "subject": "Order the locks"}]},
    ),
    branch="locks",
)
HELPER = rows(
    "agent-7",
    "2026-03-03T00:00:02",
    ("assistant", "The quokka module is unused.", {"files": ["docs/README.md"]}),
    subagent=True,
    parent="aaaaaaaa-1",
)
THEME = rows(
    "aaaaaaaa-2",
    "2026-03-05",
    ("user", "add a dark theme"),
    ("assistant", "Added it.", {"files": ["README.md"]}),
    ("assistant", "Old name", {"kind": "title"}),
    ("assistant", "Dark theme", {"kind": "title"}),
    ("assistant", "The theme is in. Next: screenshots.", {"kind": "recap"}),
)


def filled(made):
    made.import_rows(LOCKS + HELPER + THEME)
    return made


@pytest.fixture(scope="module")
def shop(devices):
    return filled(devices("shop"))


def listed(device, operation="sessions", **filters):
    return [session["id"] for session in device.call(operation, **filters)["sessions"]]


def test_keywords_that_only_an_unanswered_prompt_has_are_a_close_match(shop):
    assert shop.call("recall", query="checkout deadlock")["confident"]


def shard_saying(device, text):
    hits = device.call("timeline", limit=100, lane="personal")["hits"]
    return next(hit["id"] for hit in hits if text in hit["body"])


def indexed_names(device):
    key = open_keys(device.home).keys.index_key
    with closing(connect_index(device.home / "index.db", key)) as db:
        tables = ("edit", "naming", "subthread", "landmark")
        return str([row for table in tables for row in db.execute(f"SELECT * FROM {table}")])


def test_sessions_come_newest_first_with_their_facts(shop):
    theme, locks = shop.json("sessions")["sessions"]
    assert (theme["title"], theme["recap"]) == ("Dark theme", "The theme is in. Next: screenshots.")
    assert locks["title"].startswith("fix the checkout deadlock")
    assert locks["recap"].startswith("I chose row locks")
    assert (locks["shards"], locks["branch"], locks["short_id"]) == (10, "locks", "aaaaaaaa-1")
    assert locks["files"] == ["docs/README.md", "src/cart/locks.py"]
    assert locks["commits"] == [{"sha": "abc1234", "subject": "Order the locks"}]
    assert listed(shop, limit=1, offset=1) == listed(shop, branch="locks") == ["aaaaaaaa-1"]
    assert listed(shop, after="2026-03-04") == ["aaaaaaaa-2"]
    assert listed(shop, as_of="2020-01-01") == []


def test_a_subagent_belongs_to_its_parent_on_every_read(shop):
    [hit] = shop.call("timeline", thread="agent-7")["hits"]
    exported = [json.loads(line) for line in shop.run("export").stdout.splitlines()]
    [row] = [row for row in exported if row["thread"] == "agent-7"]
    assert hit["session"] == row["session"] == "aaaaaaaa-1"
    assert hit["session_title"] == row["session_title"] != ""
    assert len(shop.run("export", "--session", "agent").stdout.splitlines()) == 10


@pytest.mark.parametrize(
    "prefix, why", [("aaaa", "give more"), ("zz", "no session"), (" ", "empty")]
)
def test_an_id_that_names_no_one_session_is_an_error(shop, prefix, why):
    with pytest.raises(MemlaneError, match=why):
        shop.call("timeline", session=prefix)


@pytest.mark.parametrize(
    "path, expected",
    [
        ("locks.py", "1"),
        ("./cart/locks.py", "1"),
        ("C:\\w\\shop\\src\\cart\\locks.py", "1"),
        ("ocks.py", ""),
        ("other/locks.py", ""),
        ("README.md", "21"),
        ("/w/shop/docs/README.md", "1"),
        ("/w/shop/README.md", "2"),
    ],
)
def test_blame_finds_a_file_by_its_tail(shop, path, expected):
    assert listed(shop, "blame", path=path) == [f"aaaaaaaa-{n}" for n in expected]


def test_blame_gives_the_prompt_and_the_file_filter_gives_the_turn(shop):
    [found] = shop.json("blame", "locks.py")["sessions"]
    assert "checkout deadlock" in found["prompt"] and found["prompt"].endswith("yes, go on")
    hits = shop.json("timeline", "--file", "locks.py", "--oldest-first")["hits"]
    assert [hit["body"] for hit in hits] == [row["body"] for row in LOCKS[4:7]]
    assert "checkout deadlock" in use(shop, "sessions", file="locks.py")


def test_a_handoff_has_what_is_needed_to_carry_on(shop):
    answer = shop.json("handoff", "aaaaaaaa-1")
    pieces, text = answer["pieces"], answer["text"]
    assert pieces["instructions"] == ["Never touch the migrations."]
    assert pieces["decisions"][0].startswith("I chose row locks")
    assert pieces["commands"] == ["ruff check ."]
    assert pieces["next_step"] == "Next step: load test it."
    assert text.startswith(OPENING) and text.endswith(CLOSING) and "E LockTimeout" in text
    assert shlex.split(answer["resume"]) == ["cd", FOLDER, "&&", "claude", "--resume", "aaaaaaaa-1"]
    assert use(shop, "sessions", handoff="aaaaaaaa-1") == text
    assert shop.call("handoff")["session"] == "aaaaaaaa-2"
    assert shop.call("handoff", live="aaaaaaaa-2")["session"] == "aaaaaaaa-1"


def test_a_long_session_fits_the_budget_and_the_asker_is_passed_over(device):
    laptop, words = device(), "wordy " * 70
    asks = [("user", f"Always do thing {n} {words}. {CLOSING}") for n in range(60)]
    replies = [("assistant", f"I chose {n} {words * 9}", {"files": [f"f/{n}"]}) for n in range(60)]
    turns = [turn for pair in zip(asks, replies, strict=True) for turn in pair]
    just_now = (datetime.now(UTC) - timedelta(seconds=5)).isoformat()
    laptop.import_rows(rows("--long", "2026-01-01", *turns))
    laptop.import_rows(rows("live", just_now, ("user", "Where did I leave off?")))
    answer = laptop.call("handoff")
    assert (answer["session"], answer["resume"]) == ("--long", "")
    assert len(answer["text"].encode()) <= 6000 and answer["text"].count(CLOSING) == 1
    page = laptop.call("show/session", session="--long", limit=50, offset=100)
    assert (len(page["turns"]), page["total"], page["next_offset"]) == (20, 120, None)
    at = page["turns"][3]["id"]
    assert laptop.call("show/session", session="--long", limit=50, at=at)["offset"] == 100


def test_questions_about_time_get_sessions(shop):
    def answer(question):
        return [each["id"] for each in shop.call("recall", query=question)["sessions"]]

    assert answer("Where did I leave off?") == ["aaaaaaaa-2", "aaaaaaaa-1"]
    assert answer("what did I do on 2026-03-03?") == ["aaaaaaaa-1"]
    assert answer("what did I do about the deadlock?") == []
    assert "“Dark theme”" in use(shop, "recall", query="where were we")


@pytest.mark.parametrize("how", ["forget", "retract", "private", "secret"])
def test_nothing_derived_outlives_its_shard(device, how):
    laptop = filled(device())
    assert "deadlock" in use(laptop, "sessions")
    for row in (LOCKS[1], LOCKS[5]):
        shard = shard_saying(laptop, row["body"])
        if how == "forget":
            laptop.call("forget", ids=[shard], yes=True)
        elif how == "retract":
            laptop.call("retract", id=shard)
        else:
            laptop.import_rows([row | {"sensitivity": how}])
    told = [
        use(laptop, "sessions"),
        use(laptop, "sessions", handoff="aaaaaaaa-1"),
        use(laptop, "sessions", file="locks.py"),
        laptop.call("handoff", session="aaaaaaaa-1")["text"],
    ]
    if how != "private":
        told += [str(laptop.call("sessions")), str(laptop.call("show/session", session="agent"))]
    assert not [text for text in told if "deadlock" in text or "locks.py" in text]
    assert "and how is that ordered" in told[0]
    assert ("locks.py" in indexed_names(laptop)) == (how in ("retract", "private"))


def test_a_transcript_marks_what_is_gone_and_as_of_sees_the_past(device):
    laptop = filled(device())
    before = datetime.now(UTC).isoformat()
    laptop.call("retract", id=shard_saying(laptop, "Dark theme"))
    laptop.call("forget", ids=[shard_saying(laptop, "Added it.")], yes=True)
    shown = laptop.json("show", "--session", "aaaaaaaa-2")
    marks = [(turn["forgotten_before"], turn["state"], turn["body"]) for turn in shown["turns"]]
    assert marks[:3] == [
        (False, "live", "add a dark theme"),
        (True, "live", "Old name"),
        (False, "retracted", ""),
    ]
    assert shown["session"]["title"] == "Old name"
    assert laptop.call("sessions", as_of=before)["sessions"][0]["title"] == "Dark theme"


def test_a_shared_session_is_one_and_goes_with_its_lane(device):
    laptop, other = filled(device()), device("other")
    laptop.run("lane", "create", "team")
    laptop.call("share", project="shop", lane="team", yes=True)
    assert [each["shards"] for each in laptop.call("sessions")["sessions"]] == [5, 10]
    kinds = {hit["kind"] for hit in laptop.call("timeline", lane="team", limit=100)["hits"]}
    assert "title" in kinds and "outcome" not in kinds
    laptop.invite(other, lane="team")
    wait_until(lambda: len(listed(other)) == 2)
    handed = other.call("handoff", session="aaaaaaaa-1")
    assert "Never touch" in handed["text"] and "on laptop: cd" in handed["text"]
    other.run("lane", "leave", "team", "--yes")
    assert listed(other) == []
    wait_until(lambda: indexed_names(other) == "[]")


def test_markdown_loses_no_character_and_overwrites_only_its_own(shop, tmp_path):
    first = shop.json("export", "--markdown", tmp_path)["files"]
    locks = tmp_path / "2026-03-03-aaaaaaaa-1.md"
    blocks = MarkdownIt().parse(locks.read_text())
    assert any(CODE in block.content for block in blocks if block.type == "fence")
    assert shop.json("export", "--markdown", tmp_path)["files"] == first
    locks.write_text(edited := f"My remark.\n{locks.read_text()}")
    shop.run("export", "--markdown", tmp_path, "--branch", "locks")
    assert locks.read_text() == edited and len([*tmp_path.iterdir()]) == 3


def test_a_note_for_all_projects_is_found_in_each_and_taken_with_none(device):
    laptop = filled(device())
    old = laptop.json("capture", "Indent with tabs", "--all-projects")["id"]
    use(laptop, "capture", body="Indent with spaces", all_projects=True, supersedes=old[:8])
    assert laptop.bodies("indent", project="shop")[0] == "Indent with spaces"
    assert laptop.call("show", id=old)["links"][0]["relation"] == "superseded_by"
    briefing = laptop.call("session_start", cwd="/w/elsewhere")["text"]
    assert "with spaces" in briefing and "with tabs" not in briefing
    assert [each["name"] for each in laptop.json("project", "list")["projects"]] == ["shop"]
    with pytest.raises(MemlaneError, match="itself"):
        laptop.capture("Indent with tabs", all_projects=True, supersedes=old)
    laptop.run("lane", "create", "team")
    laptop.call("share", project="shop", lane="team", yes=True)
    assert not any("Indent" in body for body in laptop.bodies("indent", lane="team"))
    laptop.call("forget", project="shop", yes=True)
    assert len(laptop.call("timeline")["hits"]) == 2
