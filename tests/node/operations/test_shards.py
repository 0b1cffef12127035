"""A shard's life on one node, over HTTP."""

import json
import random
import string
from datetime import UTC, datetime

import pytest

from protocol.errors import MemlaneError
from protocol.limits import BODY_BYTES


def now():
    return datetime.now(UTC).isoformat()


def test_a_capture_is_searchable_on_return_with_its_fields(laptop):
    fields = {"title": "Ports", "tags": ["db", "ops"], "kind": "decision", "domain": "x.org/a/shop"}
    stored = laptop.call(
        "capture", body="Staging listens on 5433", at="2024-05-06T07:08:09Z", **fields
    )
    [hit] = laptop.call("recall", query="5433")["hits"]
    assert stored["status"] == "created"
    assert (
        hit.items()
        >= (fields | {"id": stored["id"], "lane": "personal", "device": "laptop"}).items()
    )
    assert (hit["event_time"], hit["state"]) == ("2024-05-06T07:08:09Z", "live")
    assert [hit["excerpt"][start:end] for start, end in hit["matches"]] == ["5433"]


def test_a_duplicate_keeps_the_earliest_time_the_strictest_level_and_every_tag(laptop):
    first = laptop.call("capture", body="quokka rota", at="2023-01-01", tags=["a"])
    again = laptop.call("capture", body="quokka rota", at="2021-01-01", sensitivity="private")
    laptop.call("capture", body="quokka rota", at="2025-01-01", tags=["b"])
    shard = laptop.call("show", id=first["id"][:10])
    assert (again["id"], again["status"]) == (first["id"], "duplicate")
    assert "not encrypted" in again["warnings"][0]
    assert (shard["event_time"][:4], shard["sensitivity"], shard["tags"]) == (
        "2021",
        "private",
        ["a", "b"],
    )


def test_credentials_are_removed_from_every_field_and_verb(laptop):
    token = "ghp_" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
    fields = dict.fromkeys(("body", "title", "domain", "source", "thread"), f"uses {token}")
    stored = laptop.call("capture", tags=[token], **fields)
    laptop.call("amend", id=stored["id"], text=f"now {token}")
    laptop.call("retract", id=stored["id"], reason=f"leaked {token}")
    shown = [laptop.call(operation, id=stored["id"]) for operation in ("show", "history")]
    assert stored["redactions"] == 7  # the project is named after the domain
    assert token not in json.dumps(shown)
    assert laptop.files_holding(token) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"body": " \n"}, "empty"),
        ({"body": "x" * (BODY_BYTES + 1)}, "limit"),
        ({"body": "x", "at": "last spring"}, "last spring"),
        ({"body": "x", "lane": "nowhere"}, "no lane named"),
        ({"body": "x", "sensitivity": "top"}, "sensitivity"),
    ],
)
def test_a_bad_capture_is_refused_and_stores_nothing(laptop, options, cause):
    before = laptop.lane()["entries"]
    with pytest.raises(MemlaneError, match=cause):
        laptop.call("capture", **options)
    assert laptop.lane()["entries"] == before


def test_the_largest_shard_is_stored_whole(laptop):
    body = ("walrus " * BODY_BYTES)[:BODY_BYTES]
    fields = dict.fromkeys(
        ("domain", "source", "thread", "role", "agent", "user", "kind"), "f" * 4096
    )
    identifier = laptop.capture(
        body, title="t" * 1024, tags=[f"{n:0128}" for n in range(64)], **fields
    )
    assert laptop.call("show", id=identifier)["body"] == body


def test_as_of_undoes_later_amendments_and_retractions(laptop):
    unknown = now()
    identifier = laptop.capture("the heron runs nightly")
    captured = now()
    laptop.call("amend", id=identifier, text="moved to marmalade time")
    amended = now()
    assert laptop.call("retract", id=identifier, reason="shut down")["state"] == "retracted"

    assert laptop.bodies("heron") == []
    assert len(laptop.bodies("heron", retracted=True)) == 1
    assert laptop.bodies("heron", as_of=unknown) == []
    assert laptop.bodies("marmalade", as_of=captured) == []
    assert laptop.bodies("marmalade", as_of=amended) == ["the heron runs nightly"]
    then = laptop.call("show", id=identifier, as_of=captured)
    assert (then["state"], then["amendments"]) == ("live", [])

    assert laptop.call("capture", body="the heron runs nightly")["status"] == "duplicate"
    assert laptop.call("capture", body="the heron runs nightly", revive=True)["status"] == "created"
    assert laptop.bodies("heron") == ["the heron runs nightly"]


def test_expired_shards_are_labelled_and_rank_below_live_ones_until_verified(laptop):
    expired = laptop.capture("ocelot ocelot ocelot", valid_until="2020-01-01")
    live = laptop.capture("a long remark that mentions an ocelot only once, in passing")
    hits = laptop.call("recall", query="ocelot")["hits"]
    assert [(hit["id"], hit["state"]) for hit in hits] == [(live, "live"), (expired, "expired")]
    renewed = laptop.call("verify", id=expired, valid_until="30d")
    assert renewed["state"] == "live"
    assert renewed["last_verified"] is not None


def test_marks_move_a_shard_and_reads_are_counted(laptop):
    one, other = (laptop.capture(f"tapir plan {word}") for word in ("alpha", "gamma"))
    for good, bad in ((one, other), (other, one), (other, one)):
        laptop.call("mark", id=good, verdict="useful")
        marked = laptop.call("mark", id=bad, verdict="wrong")
        first = laptop.call("recall", query="tapir plan")["hits"][0]
    assert (first["id"], marked["useful"], marked["wrong"]) == (other, 1, 2)
    assert marked["utility"] < first["utility"]
    assert [laptop.call("show", id=one)["accesses"] for _ in range(2)] == [1, 2]


def test_becoming_secret_takes_the_body_out_of_search_at_every_time(laptop):
    identifier = laptop.capture("combination is zeppelin", title="Office safe")
    laptop.call("amend", id=identifier, text="changed to dirigible")
    earlier = now()
    laptop.capture("combination is zeppelin", title="Office safe", sensitivity="secret")
    for as_of in (None, earlier):
        assert laptop.bodies("zeppelin dirigible", as_of=as_of) == []
        [hit] = laptop.call("recall", query="office safe", as_of=as_of)["hits"]
        assert hit["withheld"]
        assert "zeppelin" not in json.dumps(hit)
        assert "dirigible" not in json.dumps(hit)
    assert laptop.call("show", id=identifier)["body"] == "combination is zeppelin"
    assert laptop.call("show", id=identifier, secret=False)["body"] == ""


@pytest.mark.parametrize(
    "narrowing", [{"lane": "no"}, {"domain": "no"}, {"tag": "no"}, {"machine": "no"}]
)
def test_a_named_filter_never_widens(laptop, narrowing):
    laptop.capture("lemur budget")
    assert laptop.bodies("lemur") == ["lemur budget"]
    assert laptop.bodies("lemur", **narrowing) == []


def test_show_gives_the_neighbours_in_file_order(laptop):
    laptop.import_rows([{"body": f"turn {word}", "thread": "t"} for word in ("uno", "dos", "tres")])
    [middle] = [h for h in laptop.call("recall", query="dos")["hits"] if h["body"] == "turn dos"]
    shown = laptop.call("show", id=middle["id"])
    assert [hit["body"] for hit in shown["before"] + shown["after"]] == ["turn uno", "turn tres"]


def test_the_timeline_follows_either_clock(laptop):
    for year in (2019, 2017, 2018):
        laptop.capture(f"minutes of {year}", at=f"{year}-06-01", tags=["minutes"])
    orders = {
        by: [hit["body"][-4:] for hit in laptop.call("timeline", tag="minutes", by=by)["hits"]]
        for by in ("event", "learned")
    }
    assert orders == {"event": ["2019", "2018", "2017"], "learned": ["2018", "2017", "2019"]}


@pytest.mark.parametrize(("prefix", "cause"), [("xyz", "hexadecimal"), ("0" * 32, "no shard")])
def test_a_bad_id_is_explained(laptop, prefix, cause):
    with pytest.raises(MemlaneError, match=cause):
        laptop.call("show", id=prefix)


def test_an_ambiguous_id_is_refused(laptop):
    firsts = [laptop.capture(f"filler number {n}")[0] for n in range(17)]
    with pytest.raises(MemlaneError, match="several"):
        laptop.call("show", id=max(firsts, key=firsts.count))


@pytest.mark.parametrize("name", ["lane", "domain", "project", "agent", "user", "machine", "tag"])
def test_an_empty_filter_is_refused(laptop, name):
    with pytest.raises(MemlaneError, match="is empty"):
        laptop.call("recall", query="x", **{name: ""})


def test_a_project_is_found_in_any_case_and_from_its_folder(laptop):
    folder = laptop.user_home / "MyApp"
    folder.mkdir()
    laptop.capture("the bison route", cwd=str(folder))
    for naming in ({"project": "MyApp"}, {"project": ".", "cwd": str(folder)}):
        assert laptop.bodies("bison", **naming) == ["the bison route"]


def test_filters_see_the_time_and_tags_that_were_known_then(laptop):
    laptop.capture("the alpaca audit", at="2024-06-01")
    then = now()
    laptop.capture("the alpaca audit", at="2020-06-01", tags=["late"])
    assert laptop.bodies("alpaca", as_of=then, before=2021) == []
    assert laptop.bodies("alpaca", as_of=then, tag="late") == []
    assert laptop.bodies("alpaca", as_of=then, after=2023) == ["the alpaca audit"]
    assert laptop.bodies("alpaca", as_of=now(), after=2023) == []


def test_the_writer_is_told_what_is_retracted_or_left_unencrypted(laptop):
    laptop.call("retract", id=laptop.capture("the dingo plan"))
    assert "retracted" in laptop.call("capture", body="the dingo plan")["warnings"][0]
    imported = laptop.import_rows([{"body": "a dingo aside", "sensitivity": "private"}])
    assert "not encrypted" in imported["warnings"][0]


def test_history_withholds_a_secret(laptop):
    events = laptop.call("history", id=laptop.capture("hush", sensitivity="secret"))["events"]
    assert [event["text"] for event in events] == [""]
