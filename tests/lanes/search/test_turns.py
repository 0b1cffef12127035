"""Ranking within sessions: what each shard is for, what belongs with it, and the live turn."""

import pytest

from lanes.search.manner import Manner, manner_of
from lanes.search.types import Filters, Query
from tests.lanes.search.scratch import DAY, NOW, document

MINUTE = 60_000_000


def session(index, thread, *said, time=NOW - DAY, **fields):
    """Each of `said` is a role and a body. A tool's is a failed outcome."""
    ids = []
    for n, (role, body) in enumerate(said):
        kind = "outcome" if role == "tool" else "import"
        where = {"thread": thread, "event_time": time + n, "failed": role == "tool"}
        ids += index.add(body, role=role, kind=kind, **where, **fields)
    return ids


def findings(index, text, filters=None, **options):
    query = Query(text=text, filters=filters or Filters(), limit=10, now=NOW, **options)
    return index.search.findings(index.reader, index.bodies, query)


@pytest.mark.parametrize(
    ("role", "body", "manner"),
    [
        ("user", "why is the cart slow", Manner.QUESTION),
        ("user", "Add an index to the cart table", Manner.REQUEST),
        ("assistant", "Port 5433.", Manner.REPLY),
        ("assistant", "Now it passes. Let me know if you need more.", Manner.REPLY),
        ("assistant", "Good question, let me check the cart.", Manner.LOOKING),
        ("assistant", "I’m checking the query.\n\nRan: rg cart", Manner.LOOKING),
        ("assistant", "Now the tests.\n\nRan: make test", Manner.STEP),
        ("assistant", "The cart table has no index at all. I'll add one.", Manner.FINDING),
        ("", "Let me check", Manner.PLAIN),
    ],
)
def test_a_message_is_known_by_the_part_it_plays(role, body, manner):
    assert manner_of(document(1, body, role=role, thread="t", kind="import")) == manner


def test_a_distant_answer_with_none_of_the_words_goes_before_its_question(index):
    looking = [("assistant", f"Let me look.\n\nRead: file{n}.py") for n in range(9)]
    asked, *_, answer = session(
        index, "t", ("user", "Which queue broker?"), *looking, ("assistant", "RabbitMQ.")
    )
    first, second, *_ = index.rank("which queue broker")
    assert (first.shard, first.prompt) == (answer, asked)
    assert (second.shard, second.sequel) == (asked, [answer])


def test_a_bare_question_and_a_look_fall_behind_a_weaker_answer(index):
    text = "why does the invoice export time out"
    idle = session(index, "a", ("user", f"{text}?"), ("assistant", f"Let me check {text}."))
    (answer,) = session(index, "b", ("assistant", "The export reads each invoice line twice."))
    assert index.find(text)[0] == answer
    assert not findings(index, text, Filters(shards=idle)).confident


def test_an_error_brings_its_remedy_whatever_its_paths_and_lines(index):
    error = "{}: cannot resolve symbol LedgerRow in {}/billing/ledger.rs"
    failure, _, said, edited, _ = session(
        index,
        "a",
        ("tool", "$ make\nFailed\n" + error.format("src/cart.rs:12:5", "/home/dev/shop")),
        ("assistant", "Let me look.\n\nRead: Cargo.toml"),
        ("assistant", "The struct is behind a feature that is off.\n\nRead: lib.rs"),
        ("assistant", "Now the manifest.\n\nEdited: Cargo.toml"),
        ("assistant", "All done, and the docs are updated as well."),
    )
    session(index, "b", ("tool", "$ make\nFailed\nlib/pay.rs:907:31: cannot open /srv/ci/build"))
    found = findings(index, error.format("lib/pay.rs:907:31", "/srv/ci/build9"))
    assert (found.ranked[0].shard, found.ranked[0].sequel) == (failure, [said, edited])
    assert (found.confident, found.unknown_words) == (True, [])


def test_a_command_run_without_a_word_is_the_remedy_rather_than_later_talk(index):
    ran = {"kind": "outcome", "role": "tool", "thread": "t", "event_time": NOW - 2 * DAY}
    index.add("$ make lint\nFailed\nerror: cannot locate turbo", failed=True, **ran)
    installed = index.add("$ bun install\nExit status 0\n988 packages", **ran)
    session(index, "t", ("assistant", "That variable is really unused, so I removed it."))
    assert index.rank("error: cannot locate turbo")[0].sequel == installed


def test_a_failure_that_opens_a_turn_brings_the_words_that_it_is_stored_with(index):
    def turn(thread, *later):
        session(index, thread, ("user", "Run it"), time=NOW - 3 * DAY)
        step = {"thread": thread, "event_time": NOW - 2 * DAY}
        words = "The cache folder was owned by root, hence the error.\n\nRan: make"
        said = index.add(words, kind="import", role="assistant", **step)
        failure = f"$ make\nFailed\nerror: cannot write {thread}"
        index.add(failure, kind="outcome", role="tool", failed=True, position=1, **step)
        return said, session(index, thread, *later)

    said, _ = turn("quokka", ("user", "Now the docs"), ("assistant", "The docs are written."))
    assert index.rank("error: cannot write quokka")[0].sequel == said
    _, edited = turn("wombat", ("assistant", "Now the script.\n\nEdited: build.sh"))
    assert index.rank("error: cannot write wombat")[0].sequel == edited


def test_what_comes_with_a_hit_passes_the_same_filters(index):
    request, answer = session(index, "t", ("user", "Tune the cart"), ("assistant", "Done."))
    assert index.rank("tune cart")[0].sequel == [answer]
    assert [(r.shard, r.sequel) for r in index.rank("tune cart", role="user")] == [(request, [])]


def test_an_outcome_without_its_output_ranks_last(index):
    kept = {"kind": "outcome", "role": "tool", "thread": "t"}
    (shown,) = index.add("$ make ledger-report\nExit status 0\nwrote 3 files", **kept)
    (silent,) = index.add("$ cat ledger-report\nExit status 0", output_withheld=True, **kept)
    assert index.find("ledger report") == [shown, silent]


def test_only_an_unfinished_turn_on_the_callers_machine_is_live(index):
    turn = [("user", "Fix the zebra parser"), ("tool", "$ make\nFailed\nzebra {}")]

    def start(thread, *more, **fields):
        said = [(role, f"{body} {thread}") for role, body in (*turn, *more)]
        return session(index, thread, *said, **{"time": NOW - MINUTE} | fields)

    live = start("live", ("assistant", "Let me check the okapi."))
    past = start("ended", ("assistant", "The zebra parser is fixed."))
    past += start("abandoned", time=NOW - 60 * MINUTE) + start("elsewhere", machine="server")
    found = findings(index, "zebra okapi", live_on="desk")
    assert {ranked.shard for ranked in found.ranked} == set(past)
    assert found.unknown_words == ["okapi"]
    assert set(live) <= set(index.find("zebra okapi", limit=20))


def test_words_are_unknown_if_the_caller_may_read_them_nowhere(index):
    index.add("Deploys go out on Tuesdays")
    index.add("The alarm code is tangerine", sensitivity=1)
    index.put(document(9, "", title="Router password", sensitivity=2))
    text = "deploys router tangerine Kubernetes"
    assert findings(index, text).unknown_words == ["Kubernetes"]
    assert findings(index, text, readable=0).unknown_words == ["tangerine", "Kubernetes"]


@pytest.mark.parametrize(
    ("text", "is_confident"),
    [
        ("which port does staging postgres use?", True),
        ("5433", True),
        ("router password", True),
        ("what happened yesterday", True),
        ("how do we upgrade Kafka brokers on staging?", False),
        ("banana bread", False),
    ],
)
def test_confidence_needs_a_close_match(index, text, is_confident):
    index.add("Staging postgres listens on port 5433", "Deploys go out on Tuesdays")
    index.put(document(9, "", title="Router password", sensitivity=2, event_time=NOW - DAY))
    assert findings(index, text).confident == is_confident
