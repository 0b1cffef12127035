from hashlib import blake2b

import msgspec
import pytest

from lanes.intake.drafts import Draft
from lanes.intake.prepare import prepare, redact_content
from lanes.intake.redaction import Redactor
from protocol import limits
from protocol.entries import LATEST_TIME, Content, Sensitivity
from protocol.errors import InvalidInput
from tests.lanes.intake.redaction import fuzzing
from tests.lanes.intake.redaction.examples import build, survives

REDACTOR = Redactor()
TOKEN, OTHER_TOKEN = (build("ghp_<alnum:36>", seed)[0] for seed in (0, 1))
FIELDS = ("kind", "domain", "project", "source", "thread", "role", "agent", "user", "branch")


def one(body="text", redactor=REDACTOR, **fields):
    (shard,) = prepare(Draft(body, **fields), redactor)
    return shard


def contents(body, redactor=REDACTOR, **fields):
    return [shard.content for shard in prepare(Draft(body, record="r", **fields), redactor)]


def test_a_note_keeps_what_it_was_given():
    given = {name: f"the {name}" for name in FIELDS}
    given |= {"position": 7, "event_time": -5, "estimated": True, "valid_until": 9, "utility": 0.5}
    shard = one(
        "body", title="t", tags=("b", " a ", "", "b"), sensitivity=Sensitivity.SECRET, **given
    )
    assert (shard.title, shard.tags, shard.sensitivity) == ("t", ("a", "b"), Sensitivity.SECRET)
    fingerprint = shard.content.fingerprint
    assert shard.content == Content(fingerprint=fingerprint, body="body", length=4, **given)


@pytest.mark.parametrize("record", ["", "r"])
def test_every_text_field_is_redacted_and_counted(record):
    texts = dict.fromkeys(("body", "title", *FIELDS), f"a {TOKEN}")
    shard = one(tags=(TOKEN,), record=record, **texts)
    assert not survives(TOKEN, repr(shard))
    assert shard.redactions == 12
    assert shard.content.length == 42


def test_threads_that_differ_in_a_secret_or_past_the_limit_stay_apart():
    long = "t" * limits.FIELD_BYTES
    given = (TOKEN, OTHER_TOKEN, long + "a", long + "b")
    threads = {one(thread=thread, record="r").content.thread for thread in given}
    assert len(threads) == 4
    assert {one(thread=thread).content.thread for thread in threads} == threads


def test_half_a_surrogate_pair_is_replaced():
    shard = one("a\ud83db", title="\udc00", tags=("\ud800",), source="\udcff", record="\ud800")
    assert (shard.content.body, shard.title, shard.tags) == ("a\ufffdb", "\ufffd", ("\ufffd",))
    assert shard.content.source == "\ufffd"


def test_fingerprints_are_frozen():
    note = one("Use WAL mode.", title="SQLite").content.fingerprint
    assert note.hex() == "b7e2f11c1f912050d55c18d43d39236462f50ec479d804a27f497277f0992ee5"
    framed = b"\0\0\0\0\0\0\0\x06SQLite\0\0\0\0\0\0\0\x0dUse WAL mode."
    assert note == blake2b(framed, digest_size=32, person=b"memlane text 1").digest()
    parts = prepare(Draft("a" * 4001, agent="codex", record="m1"), REDACTOR)
    assert [part.content.fingerprint.hex() for part in parts] == [
        "8f6da01f371c757ce0eb182f60ccf5032127cfb771a01666628165e5d1f219d0",
        "c181365bc677fed53c21e9499a52e94765d2dfcd45528099ad1c2631cc824557",
    ]


def test_a_fingerprint_says_nothing_of_a_secret():
    assert one(TOKEN).content.fingerprint == one(OTHER_TOKEN).content.fingerprint


def test_an_exported_shard_comes_back_the_same():
    first = one(f"a {TOKEN}", thread=TOKEN, record="r", position=3).content
    again = one(
        first.body, thread=first.thread, position=first.position, fingerprint=first.fingerprint
    )
    assert again.redactions == 0
    assert (again.content.fingerprint, again.content.body) == (first.fingerprint, first.body)
    assert (again.content.thread, again.content.position) == (first.thread, first.position)


def test_amendments_read_back_are_redacted_and_leave_the_fingerprint_alone():
    shard = one(notes=((f"now {TOKEN}", 7), ("plain", 5)))
    assert shard.notes == ((REDACTOR.redact(f"now {TOKEN}")[0], 7), ("plain", 5))
    assert shard.redactions == 1
    assert (shard.content, one().notes) == (one().content, ())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"body": " \n"}, "body is empty"),
        ({"body": "é" * (limits.BODY_BYTES // 2 + 1)}, "body .* 1,048,576 bytes"),
        ({"title": "t" * 1025}, "title .* 1,024 bytes"),
        ({"title": "t" * 1010 + " PGPASS=a1b2"}, "title, once redacted"),
        ({"tags": ("t" * 129,)}, "tag .* 128 bytes"),
        ({"tags": tuple(map(str, range(65)))}, "64 tags"),
        *(({name: "x" * 4097}, f"{name} .* 4,096 bytes") for name in FIELDS),
        ({"utility": 1.5}, "utility"),
        ({"utility": float("nan")}, "utility"),
        ({"event_time": LATEST_TIME + 1}, "event_time"),
        ({"valid_until": -(2**70)}, "valid_until"),
        ({"notes": ((" ", 0),)}, "note is empty"),
        ({"notes": (("n" * (limits.BODY_BYTES + 1), 0),)}, "note .* 1,048,576 bytes"),
        ({"notes": (("n", LATEST_TIME + 1),)}, "time of a note"),
        ({"position": -1}, "position"),
        ({"fingerprint": b"short"}, "fingerprint"),
    ],
)
def test_a_note_past_a_limit_is_refused(fields, message):
    with pytest.raises(InvalidInput, match=message):
        one(**fields)


def test_a_note_at_the_limit_is_one_shard_and_keeps_private_tags():
    body = "<private>".ljust(limits.BODY_BYTES, "x")
    assert one(body).content.body == body


def test_a_messages_labels_are_clipped_after_redaction():
    tags = tuple(f"{number}{'é' * 99}" for number in range(99))
    shard = one(title=f"{'é' * 505} {TOKEN}", tags=tags, branch="b" * 9000, record="r")
    assert len(shard.title.encode()) <= limits.TITLE_BYTES
    assert not survives(TOKEN, shard.title)
    assert len(shard.tags) == limits.TAGS
    assert max(len(tag.encode()) for tag in shard.tags) <= limits.TAG_BYTES
    assert shard.content.branch == "b" * limits.FIELD_BYTES


def test_private_spans_are_dropped_from_a_message():
    (content,) = contents("keep <private>drop</private>this")
    assert (content.body, content.length) == ("keep [redacted:private]this", 9)
    assert [content.body for content in contents("<private>all of it")] == ["[redacted:private]"]
    assert contents("") == []


def test_a_long_message_is_split_in_order_and_nothing_is_lost():
    body = "".join(f"Sentence number {number}. " for number in range(60_000))
    parts = contents(body, position=2)
    assert "".join(part.body for part in parts) == body
    assert [part.position for part in parts] == list(range(2048, 2048 + len(parts)))
    assert len({part.fingerprint for part in parts}) == len(parts)
    assert contents("a", position=2**40)[0].position == 2**32 - 1


def test_a_secret_across_cuts_is_wholly_removed_and_counted_once():
    key, (secret,), _ = build("<begin:0>\n«" + "<base64:64>\n" * 100 + "<alnum:8>»\n<end:0>", 0)
    shards = prepare(Draft("word " * 700 + key + " after", record="r"), REDACTOR)
    assert [shard.redactions for shard in shards] == [1, 0, 0]
    assert shards[1].content.body == "[redacted:private-key]"
    assert not survives(secret, "".join(shard.content.body for shard in shards))
    assert shards[2].content.body.endswith(" after")


def test_a_new_rule_changes_no_parts_identity():
    body = "ticket ACME-1234 is open. " * 500
    before = contents(body, agent="ACME-1")
    after = contents(body, Redactor([r"ACME-\d+"]), agent="ACME-1")
    assert "ACME" not in repr(after)
    assert [(part.fingerprint, part.position, part.length) for part in after] == [
        (part.fingerprint, part.position, part.length) for part in before
    ]


def test_stored_content_is_redacted_as_a_new_draft_would_be():
    stricter = Redactor([r"ACME-\d+"])
    fields = {"title": "ACME-1", "tags": ("ACME-2", "b"), "thread": "ACME-3", "record": "r"}
    old, new = one("a ACME-4", **fields), one("a ACME-4", stricter, **fields)
    stored = msgspec.structs.replace(old.content, operation=b"op", time=5)
    assert redact_content(old.title, old.tags, stored, stricter) == (
        new.title,
        new.tags,
        msgspec.structs.replace(new.content, operation=b"op", time=5),
        4,
    )


def test_whatever_is_prepared_can_be_sealed_and_needs_no_more_redaction():
    for seed in range(8):
        texts = [fuzzing.spliced(seed * 100 + number) for number in range(100)]
        labels = dict(zip(("title", *FIELDS), texts, strict=False))
        draft = Draft(" ".join(texts), tags=tuple(texts[10:20]), record="r", **labels)
        for shard in prepare(draft, REDACTOR):
            stored = (shard.title, shard.tags, shard.content)
            packed = msgspec.msgpack.encode(shard.content)
            assert msgspec.msgpack.decode(packed, type=Content) == shard.content
            assert redact_content(*stored, REDACTOR) == (*stored, 0)
