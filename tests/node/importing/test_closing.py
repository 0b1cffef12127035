"""Reading a transcript again adds what was lacking, unless something was withdrawn."""

import json

import pytest

from lanes.shards import forgetting
from lanes.vault import Vault, VaultSettings
from lanes.vault.projects import Change
from node.importing import Importer, ImportSettings
from node.operations.registry import call
from tests.node.importing.sources.test_work import queue, result, use
from tests.node.importing.support import Machine, claude
from tests.node.operations.working import tenant_of

SESSION, SUBAGENT = ".claude/projects/p/s1.jsonl", ".claude/projects/p/s1/subagents/agent-a.jsonl"
OF_SUBAGENT = {"isSidechain": True, "agentId": "a"}
FIRST = [
    claude("user", "Move the walrus ledger", "u1", 1),
    claude("assistant", "Moving it with quince.", "a1", 2),
]
SUBAGENTS = [
    claude("assistant", "Searching.", "s1", 4, **OF_SUBAGENT),
    use("k2", second=5, command="ls -a") | OF_SUBAGENT,
    result("k2", "walrus.db") | OF_SUBAGENT,
]
# An earlier release kept nothing of these.
UNSEEN = [
    {"type": "ai-title", "aiTitle": "Walrus work"},
    queue("enqueue", 3, content="Mind the walrus"),
    queue("remove", 3),
]
WORK = [use("k1", second=3, command="make move"), result("k1", "moved the walrus")]
LAST = [claude("assistant", "Done.", "a2", 6)]
NEW_TURN = [
    claude("user", "Now test", "u2", 30),
    claude("assistant", "Testing.", "a3", 31),
    use("k3", second=32, command="make test"),
    result("k3", "3 passed"),
    claude("system", None, "r1", 33, subtype="away_summary") | {"content": "We moved a walrus."},
]
OF_NEW_TURN = {"Now test", "Testing.\n\nRan: make test", "$ make test\nExit status 0\n3 passed"}


class Home:
    def __init__(self, vault, machine):
        self.vault, self.machine = vault, machine

    async def scan(self, **settings):
        return await Importer(self.vault, ImportSettings(**settings), self.machine.environ).scan()

    async def call(self, operation, **options):
        return await call(tenant_of(self.vault), operation, options)

    async def hits(self):
        await self.vault.settle()
        return (await self.call("timeline", limit=100, retracted=True)).hits

    async def bodies(self):
        return {hit.body for hit in await self.hits()}

    async def id_of(self, words):
        return next(hit.id for hit in await self.hits() if words in hit.body)

    async def lose_bookmarks(self):
        await self.vault.save_bookmarks(dict.fromkeys(await self.vault.bookmarks()))


@pytest.fixture
async def home(tmp_path):
    """A memory that holds less than its transcripts do, as one of release 0.1.0 does."""
    machine = Machine(tmp_path / "user")
    machine.write(SESSION, FIRST + WORK + LAST)
    machine.write(SUBAGENT, SUBAGENTS)
    async with Vault(tmp_path / "vault", VaultSettings("laptop")) as vault:
        made = Home(vault, machine)
        await made.scan(outcomes="none")
        machine.write(SESSION, FIRST + UNSEEN + WORK + LAST)
        yield made


async def forget(home, words="walrus ledger"):
    await home.call("forget", ids=[await home.id_of(words)], yes=True)


async def forget_in_subagent(home):
    await forget(home, "Searching")


async def forget_everything(home):
    await home.call("forget", project="shop", yes=True)


async def forget_in_another_lane(home):
    await home.vault.lanes.create("team")
    copy = await home.call("share", id=await home.id_of("walrus ledger"), lane="team")
    await home.call("forget", ids=[copy.id], yes=True)


async def retract(home):
    await home.call("retract", id=await home.id_of("walrus ledger"))


async def make_private(home):
    rows = [
        json.loads(line) async for p in await home.vault.export(None) for line in p.splitlines()
    ]
    row = next(row for row in rows if "walrus ledger" in row["body"])
    await home.call("import", lines=json.dumps(row | {"sensitivity": "private"}))


async def redact(home):
    assert await home.vault.redact(await home.vault.choose.exposed("quince"), "quince") == 1


async def test_an_untouched_session_gains_all_that_it_lacked_once(home):
    before = await home.bodies()
    assert (await home.scan()).created == 4
    assert await home.bodies() - before == {
        "Walrus work",
        "Mind the walrus",
        "$ make move\nExit status 0\nmoved the walrus",
        "$ ls -a\nExit status 0\nwalrus.db",
    }
    await home.lose_bookmarks()
    assert (await home.scan()).created == 0


@pytest.mark.parametrize(
    "withdraw",
    [
        forget,
        forget_in_subagent,
        forget_everything,
        forget_in_another_lane,
        retract,
        make_private,
        redact,
    ],
)
async def test_a_touched_session_gains_only_its_new_turns(home, withdraw, monkeypatch):
    with monkeypatch.context() as first_release:  # Its tombstones name no session.
        first_release.setattr(forgetting, "session_keys", lambda _: [])
        await withdraw(home)
    before = await home.bodies()
    home.machine.append(SESSION, NEW_TURN[:1])
    await home.scan()
    for record in NEW_TURN[1:]:
        home.machine.append(SESSION, [record])
        await home.scan()
    assert await home.bodies() == before | OF_NEW_TURN
    await home.lose_bookmarks()
    assert (await home.scan()).created == 0
    assert await home.bodies() == before | OF_NEW_TURN


async def test_a_session_that_goes_on_after_a_forget_gets_no_recap(home):
    await home.scan()
    await forget(home)
    before = await home.bodies()
    home.machine.append(SESSION, NEW_TURN)
    later = [record | {"agentId": "b", "uuid": f"b{n}"} for n, record in enumerate(SUBAGENTS)]
    home.machine.write(
        SUBAGENT.replace("-a", "-b"),
        later,
    )
    await home.scan()
    assert await home.bodies() == before | OF_NEW_TURN
    assert sum("ls -a" in hit.body for hit in await home.hits()) == 4


@pytest.mark.parametrize("withdraw", [forget, redact])
async def test_a_message_that_grows_after_it_was_withdrawn_brings_nothing_back(home, withdraw):
    home.machine.write(SESSION, FIRST)
    await home.lose_bookmarks()
    await home.scan()
    await (withdraw(home, "quince") if withdraw is forget else withdraw(home))
    before = await home.bodies()
    home.machine.append(SESSION, [use("k", command="make quince"), result("k", "quince")])
    await home.scan()
    assert await home.bodies() == before


async def test_a_row_does_not_bring_back_redacted_text_by_adding_a_label(home):
    row = {"body": "The gate opens to quince."}
    await home.call("import", lines=json.dumps(row))
    await home.vault.redact(await home.vault.choose.exposed("quince"), "quince")
    await home.call("import", lines=json.dumps(row | {"utility": 0.9, "at": "2020-01-01"}))
    assert [body for body in await home.bodies() if "gate" in body] == [
        "The gate opens to [redacted:text]."
    ]


async def test_an_alias_is_not_a_withdrawal(home):
    await home.vault.projects.change([Change("alias", "local/a", "local/b")])
    assert (await home.vault.withdrawals.so_far()).fingerprints == set()
