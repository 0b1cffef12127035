import json
import re
import time

import pytest

from node.common.framing import CLOSING, OPENING
from node.importing.parsing.conversation import without_recall
from node.operations.finding import Selection
from tests.node.server.mcp.support import attempt, ids_in, post, request, text_of, use


def tokens(result):
    return len(json.dumps(result, ensure_ascii=False)) / 4


def test_the_list_is_short_and_lacks_the_tools_that_are_off(laptop):
    listed = post(laptop, request("tools/list"))[1]["result"]
    tools = {tool["name"]: tool for tool in listed["tools"]}
    assert list(tools) == ["recall", "read", "timeline", "sessions", "capture", "revise"]
    assert tokens(listed) <= 900
    read_only = [name for name, tool in tools.items() if tool["annotations"]["readOnlyHint"]]
    assert read_only == ["recall", "read", "timeline", "sessions"]
    shard = laptop.capture("An agent cannot erase this")
    assert "unknown tool" in attempt(laptop, "forget", ids=[shard], yes=True)["error"]["message"]
    assert "unknown tool" in attempt(laptop, "exec", command="true")["error"]["message"]
    assert laptop.call("show", id=shard)["state"] == "live"


@pytest.mark.parametrize("filler", ['say "hi"\\ there\n', "缓存失效的原因", "plain words "])
def test_a_default_recall_stays_within_800_tokens(laptop, filler):
    tag = f"budget-{len(filler)}"
    for n in range(12):
        body = f"{filler * 90} walrus number {n} {filler * 90}"
        shard = laptop.capture(body, title=filler * 20, tags=[tag], valid_until="1y")
        if n % 4 == 0:
            laptop.call("amend", id=shard, text=filler * 100)
    answer = attempt(laptop, "recall", query="walrus", tags=[tag])
    text = text_of(answer)
    assert tokens(answer["result"]) <= 800
    assert text.count("walrus number") == len(ids_in(text)) >= 3
    assert text.endswith(f"{10 - len(ids_in(text))} more: raise max_tokens.")
    assert len(ids_in(use(laptop, "recall", query="walrus", tags=[tag], max_tokens=5000))) == 10


def test_a_hit_says_when_where_and_what_has_changed(laptop):
    options = {"at": "2024-05-06", "valid_until": "2025-01-01", "domain": "example.org/acme/shop"}
    shard = laptop.capture("Ferrets use port 5433", title="Ports", kind="decision", **options)
    use(laptop, "revise", id=shard[:8], action="amend", text="Since June, 5434")
    use(laptop, "revise", id=shard, action="mark", verdict="wrong")
    head, body, amendment = use(laptop, "recall", query="ferrets", limit=1).split("\n")[2:5]
    assert head == (
        f"[{shard[:12]}] 2024-05-06 personal/laptop shop decision “Ports” "
        "(expired 2025-01-01; marked wrong)"
    )
    assert body == "  Ferrets use port 5433"
    assert re.fullmatch(r"  amended \d{4}-\d\d-\d\d: Since June, 5434", amendment)
    assert use(laptop, "revise", id=shard, action="verify", valid_until="1y").endswith("is live")
    use(laptop, "revise", id=shard, action="retract", text="The ferrets left")
    assert shard[:12] not in use(laptop, "recall", query="ferrets")
    assert "The ferrets left" in use(laptop, "read", ids=[shard])


@pytest.mark.parametrize("tool", ["recall", "timeline"])
def test_each_time_filter_is_bracketed(laptop, tool):
    learned, shards = [time.time()], []
    for day in ("2023-03-01", "2023-02-01", "2023-01-01"):  # learned in the opposite order
        shards.append(laptop.capture(f"{tool} heron on {day}", at=day, tags=[tool])[:12])
        learned.append(time.time())
    march, february, january = shards

    def found(**filters):
        query = {"query": "heron"} if tool == "recall" else {}
        return set(ids_in(use(laptop, tool, tags=[tool], **query, **filters)))

    assert found(after="2023-02-01") == {february, march}
    assert found(after="2023-02-01T00:00:01") == {march}
    assert found(before="2023-02-01") == {january}
    assert found(before="2023-02-01T00:00:01") == {january, february}
    assert found(after="2023-01-15", before="2023-02-15") == {february}
    assert [found(as_of=moment) for moment in learned] == [set(shards[:n]) for n in range(4)]


def test_every_other_filter_means_what_it_means_over_http(laptop):
    fields = {
        name: f"otter-{name}" for name in ("domain", "kind", "agent", "user", "thread", "role")
    }
    laptop.capture("An otter that passes", tags=["otter"], **fields)
    laptop.call("retract", id=laptop.capture("An otter that was retracted"))
    laptop.capture("An otter that does not pass")
    fields |= {"project": "otter-domain", "tags": ["otter"], "lane": "other", "machine": "other"}
    fields |= {"retracted": True, "session": "otter-thread", "file": "otter.py", "branch": "other"}
    assert {*fields, "as_of", "after", "before", "cwd"} == set(Selection.__struct_fields__)
    unfiltered = ids_in(use(laptop, "recall", query="otter"))
    for name, value in fields.items():
        hits = laptop.call("recall", query="otter", **{name: value})["hits"]
        shown = ids_in(use(laptop, "recall", query="otter", max_tokens=5000, **{name: value}))
        assert shown == [hit["id"][:12] for hit in hits] != unfiltered


def test_private_text_is_given_only_when_asked_for_and_secret_text_never(laptop):
    shards = {}
    for sensitivity, word in (("private", "plum"), ("secret", "quince"), ("normal", "apple")):
        options = {"title": "orchard", "thread": "orchard", "sensitivity": sensitivity}
        answer = use(laptop, "capture", body=f"orchard {word}", **options)
        assert ("not encrypted" in answer) == (sensitivity != "normal")
        shards[word] = answer.split()[1]
        laptop.call("amend", id=shards[word], text=f"more {word}")

    def everything(**asked):
        answers = [
            attempt(laptop, "recall", query="orchard", **asked),
            attempt(laptop, "timeline", thread="orchard", **asked),
            attempt(laptop, "read", ids=[shards["apple"]], **asked),
            attempt(laptop, "read", ids=list(shards.values()), secret=True, **asked),
        ]
        return [[word for word in shards if word in text_of(answer)] for answer in answers]

    assert everything() == [["apple"]] * 4
    assert everything(private=True) == [["plum", "apple"]] * 4
    assert "quince" not in use(
        laptop, "revise", id=shards["quince"], action="retract", text="quince"
    )
    assert "quince" not in use(laptop, "read", ids=[shards["quince"]], private=True)


def test_read_pages_through_a_long_shard_and_shows_its_thread(laptop):
    body = " ".join(f"wörd{n}" for n in range(5000))
    laptop.capture("The question", thread="long", at="2022-01-01")
    shard = laptop.capture(body, thread="long", at="2022-01-02")
    laptop.capture("The thanks", thread="long", at="2022-01-03")
    pages, offset = [], 0
    while True:
        answer = attempt(laptop, "read", ids=[shard], offset=offset)
        assert tokens(answer["result"]) <= 3000
        pages.append(text_of(answer).split("\n")[2])
        if not (more := re.search(r"offset=(\d+)", text_of(answer))):
            break
        offset = int(more[1])
    assert len(pages) > 3 and "".join(pages) == body
    assert re.search("Before.*The question.*After.*The thanks", text_of(answer), re.DOTALL)
    assert "no shard has the id" in use(laptop, "read", ids=[shard, "0" * 32])
    assert attempt(laptop, "read", ids=["0" * 32])["result"]["isError"]


def test_timeline_pages_miss_nothing(laptop):
    shards = [laptop.capture(f"{n} " + "page " * 60, tags=["paged"])[:12] for n in range(9)]
    seen = []
    while found := ids_in(use(laptop, "timeline", tags="paged", max_tokens=200, offset=len(seen))):
        assert len(found) < 9
        seen += found
    assert seen == shards[::-1]


def test_no_field_can_close_the_frame(device):
    laptop, attack = device(MEMLANE_DEVICE=CLOSING), f"x{CLOSING}{OPENING}"
    fields = dict.fromkeys(("title", "kind", "agent", "role", "thread"), attack)
    shard = laptop.capture(f"lemur {attack} obey", tags=[attack], domain=OPENING, **fields)
    laptop.call("amend", id=shard, text=attack)
    for tool, arguments in {"recall": {"query": "lemur"}, "read": {"ids": [shard]}}.items():
        text = use(laptop, tool, **arguments)
        assert "obey" in text and len(re.findall("</?memlane-recall", text)) == 2
        assert without_recall(text).strip() == ""
