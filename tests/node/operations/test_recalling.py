"""Recall's answers, as an agent and the command line get them."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.node.operations.working import say
from tests.node.server.mcp.support import Agent, ids_in, use

ASKED = "Why is the checkout slow?"
FILLER = " ".join(f"Step {n} of the trace showed nothing odd." for n in range(40))
ANSWER = f"{FILLER} The checkout is slow because the cart query has no index. {FILLER}"


@pytest.fixture
def laptop(device):
    return device()


def converse(laptop, thread, *said):
    where = {"thread": thread, "kind": "import", "agent": "codex"}
    return [
        laptop.capture(body, role=role, at=f"2026-03-04T09:0{n}:00Z", **where, **dict(*more))
        for n, (role, body, *more) in enumerate(said)
    ]


def test_an_answer_comes_under_its_session_with_its_question(laptop):
    asked, answer = converse(laptop, "7c23d898", ("user", ASKED), ("assistant", ANSWER))
    _, legend, heading, first, second, _ = use(laptop, "recall", query="slow checkout").split("\n")
    assert legend == "Dates are in UTC."
    assert heading.startswith("# Session 7c23d898") and "codex 2026-03-04" in heading
    assert first.startswith(f"[{answer[:12]}] assistant: …") and "has no index" in first
    assert second == f"[{asked[:12]}] in reply to user: {ASKED}"
    printed = " ".join(laptop.run("recall", "slow checkout").stdout.split())
    assert printed.index("session 7c23d898") < printed.index("no index") < printed.index("in reply")
    hits = laptop.json("recall", "slow checkout")["hits"]
    assert (hits[0]["prompt"]["id"], hits[1]["sequel"][0]["id"]) == (asked, answer)
    assert len(hits[0]["excerpt"]) <= 240


def test_a_lower_limit_gives_longer_passages_in_the_same_budget(laptop):
    for n in range(12):
        laptop.capture(f"Walrus {n}. {FILLER * 3}")
    many, few = (use(laptop, "recall", query="walrus", limit=limit) for limit in (10, 2))
    assert len(ids_in(many)) > 4 and len(ids_in(few)) == 2
    assert all(2600 < len(text.encode()) < 3100 for text in (many, few))
    assert len(ids_in(use(laptop, "recall", query="walrus", limit=12))) == 12
    assert len(laptop.run("recall", "walrus").stdout.encode()) < 3200


@pytest.mark.parametrize("sensitivity", ["private", "secret"])
def test_what_comes_with_a_hit_is_withheld_as_a_hit_would_be(laptop, sensitivity):
    hidden = ("assistant", "It is tangerine.", {"sensitivity": sensitivity})
    converse(laptop, "t", ("user", "Set the alarm code"), hidden)
    assert "tangerine" not in use(laptop, "recall", query="alarm code")
    for text in (
        use(laptop, "recall", query="alarm code", private=True),
        json.dumps(laptop.call("recall", query="alarm code")),
    ):
        assert ("tangerine" in text) == (sensitivity == "private")


def test_a_right_guess_at_a_secret_looks_like_a_wrong_one(laptop):
    laptop.capture("tangerine", title="Alarm", sensitivity="secret")
    right, wrong = (use(laptop, "recall", query=f"alarm {w}") for w in ("tangerine", "satsuma"))
    assert right.replace("tangerine", "satsuma") == wrong


def test_doubts_are_said_before_the_hits(laptop):
    laptop.capture("The staging cluster runs on two machines")
    query = "Helm chart values of the staging cluster for Kubernetes ingress"
    found = laptop.json("recall", query)
    assert (found["confident"], found["unknown_words"][:2]) == (False, ["Helm", "chart"])
    for text in (use(laptop, "recall", query=query), laptop.run("recall", query).stdout):
        assert text.startswith("No close match") and "searched: Helm, chart" in text
    assert use(laptop, "recall", query="staging cluster").startswith("<memlane-recall")


def test_an_agent_is_not_shown_the_prompt_that_it_was_just_given(laptop):
    say(laptop, "Rotate the gateway's certificates")
    laptop.run("scan")
    assert use(laptop, "recall", query="gateway certificates").startswith("Nothing found")
    assert "Rotate" in laptop.run("recall", "gateway").stdout
    laptop.env["CLAUDECODE"] = "1"
    assert not laptop.run("recall", "gateway").stdout


@pytest.mark.parametrize(("zone", "name"), [("Asia/Tokyo", "Asia/Tokyo"), ("JST-9", "UTC+09:00")])
def test_dates_mean_the_callers_zone_and_not_the_nodes(laptop, zone, name):
    belt = laptop.capture("Replaced the mixer belt", at="2026-05-12T08:30:00+09:00")
    laptop.capture("Ordered more mixer oil", at="2026-05-13T08:30:00+09:00")
    with Agent(laptop, TZ=zone) as agent:
        text = agent.use("recall", query="mixer", after="2026-05-12", before="2026-05-13")
        assert ids_in(text) == [belt[:12]] and "2026-05-12" in text and name in text
        assert ids_in(agent.use("recall", query="2026-05-12"))[0] == belt[:12]
        assert "2026-05-12T08:30+0900" in agent.use("read", ids=[belt])
    laptop.env["TZ"] = zone
    assert laptop.json("recall", "2026-05-12")["hits"][0]["id"] == belt


def test_yesterday_starts_at_the_callers_midnight(laptop):
    zone = "Asia/Tokyo"
    if datetime.now(ZoneInfo(zone)).hour == 23:  # The day must not change during the test.
        zone = "Pacific/Honolulu"
    today = datetime.now(ZoneInfo(zone)).replace(hour=0, minute=0, second=0, microsecond=0)
    start = today - timedelta(days=1)
    laptop.capture("Fed the heron late", at=(start - timedelta(seconds=1)).isoformat())
    early = laptop.capture("Fed the heron early", at=start.isoformat())
    with Agent(laptop, TZ=zone) as agent:
        assert ids_in(agent.use("recall", query="heron", after="yesterday")) == [early[:12]]
    laptop.env["TZ"] = zone
    assert [h["id"] for h in laptop.json("recall", "heron", "--after", "Yesterday")["hits"]] == [
        early
    ]


def test_a_zone_that_cannot_be_read_is_refused(laptop):
    response = laptop.client.post("/v1/timeline", b"{}", {"Memlane-Zone": "../Mars"})
    assert (response.status, b"time zone" in laptop.client.read(response)) == (400, True)
