from msgspec import structs

from lanes.checkup import credentials
from lanes.index.reader import Reader
from lanes.intake.redaction import Redactor
from lanes.shards import writing
from protocol.entries import Content, Kind
from protocol.facts import Role
from tests.lanes.vaults import admit, forget, hits, on_disk, send, store

BETTER_RULES = Redactor([r"zq-\d{4}"])


async def add(vault, identifier, kind, body=""):
    trail, shard = await vault.read(Reader.find_live, identifier.hex())
    entry = writing.annotation(trail, shard, kind, Content(body=body))
    await vault.on_log(writing.write_new, vault.log.replica_of(trail), [entry])


async def redact(vault):
    found = await credentials.find(vault, BETTER_RULES)
    for exposed in found:
        await vault.on_log(credentials.replace, vault.log, exposed.lane, [exposed.id], BETTER_RULES)
    await vault.erase_due()
    return found


def without_text(hit):
    notes = [structs.replace(note, text="") for note in hit.amendments]
    return structs.replace(
        hit, title="", body="", amendments=notes, retraction=bool(hit.retraction)
    )


async def test_the_text_changes_on_every_device_and_all_else_stays(vault):
    home, peer, keeper = await vault("home"), await vault("peer"), await vault("keeper")
    await admit(home, peer, Role.WRITER)
    await admit(home, keeper, Role.KEEPER)
    [amended] = await store(peer, "the door", title="door zq-1111", lane="shared", event_time=5)
    await send(peer, home)
    await add(home, amended, Kind.AMEND, "now zq-2222")
    await add(home, amended, Kind.MARK, "useful")
    retracted, revived, _, gone = await store(home, "a zq-3333", "b zq-4444", "clean", "c zq-5555")
    await store(home, "secret zq-6666", sensitivity=2)
    await add(home, retracted, Kind.RETRACT, "leaked zq-3333")
    await add(home, revived, Kind.RETRACT)
    await store(home, "b zq-4444", revive=True)
    await forget(home, [gone])
    await send(home, keeper)
    before = await hits(home, retracted=True)
    assert on_disk(keeper, "zq-1111")

    assert len(await redact(home)) == 4

    after = await hits(home, retracted=True)
    assert [*map(without_text, after)] == [*map(without_text, before)]
    assert [hit.state for hit in after] == ["live", "retracted", "live", "live", "live"]
    assert after[0].amendments[0].text.startswith("now [redacted:")
    assert await credentials.find(home, BETTER_RULES) == []
    for other in (peer, keeper):
        await send(home, other)
    assert len(await hits(peer, retracted=True)) == 5
    for each in (home, peer, keeper):
        assert "zq-" not in repr(await hits(each, retracted=True))
        assert not on_disk(each, "zq-1111")


async def test_a_writer_replaces_only_what_is_all_its_own(vault):
    home, writer, reader = await vault("home"), await vault("writer"), await vault("reader")
    await admit(home, writer, Role.WRITER)
    await admit(home, reader, Role.READER)
    await store(home, "the admin's zq-1111")
    for other in (writer, reader):
        await send(home, other)
    await store(writer, "the writer's zq-2222", lane="shared")

    assert [found.replaceable for found in await redact(writer)] == [False, True]
    assert [found.replaceable for found in await redact(reader)] == [False]
    await send(writer, home)
    assert ["zq-" in hit.body for hit in await hits(home)] == [True, False]
