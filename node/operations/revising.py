"""Operations that write one shard: capture, the verbs that add to it, and share."""

from msgspec import Struct

from lanes.index.reader import Reader, Showing
from lanes.index.views import Hit
from lanes.intake.drafts import UNENCRYPTED, Draft
from lanes.shards import copying, writing
from node.common.home import local_user
from node.common.projects import Project
from node.operations.context import Caller
from node.operations.finding import revealed_to, time_of
from node.operations.registry import operation
from node.operations.requests import Amend, Capture, Mark, Retract, Share, Verify
from protocol.entries import Content, Kind, Sensitivity
from protocol.errors import NotAllowed

RETRACTED = "it was retracted, so recall leaves it out: `capture --revive` brings it back"
UNINDEXED = "stored, but not searchable until the index can be written: see `memlane status`"


class Stored(Struct):
    id: str
    status: writing.Status
    redactions: int = 0
    warnings: list[str] = []


@operation("capture", for_tenants=True)
async def capture(caller: Caller, request: Capture) -> Stored:
    """Store one shard. It is on disk when this returns, and a later recall finds it or warns."""
    if request.revive and caller.is_agent:
        raise NotAllowed("only the user can bring back what was forgotten or retracted")
    project = caller.locate(request.cwd)
    if request.domain:
        project = Project(request.domain, request.domain.rpartition("/")[2])
    draft = Draft(
        request.body,
        request.title,
        tuple(request.tags),
        request.kind,
        Sensitivity[request.sensitivity.upper()],
        project.domain,
        project.name,
        request.source,
        request.thread,
        role=request.role,
        agent=request.agent,
        user=request.user or (local_user() if caller.owner_of else ""),
        event_time=time_of(request.at),
        valid_until=time_of(request.valid_until, ahead=True),
        utility=request.utility,
    )
    [shard] = await caller.vault.prepare(draft)
    [captured] = await caller.vault.store([shard], request.lane, request.revive)
    stored = await _stored(caller, captured, shard.sensitivity)
    stored.redactions = shard.redactions
    if captured.is_retracted:
        stored.warnings.append(RETRACTED)
    if caller.owner_of and captured.status == "created":
        caller.owner_of.after_capture(captured.id)
    return stored


@operation("share", for_tenants=True)
async def share(caller: Caller, request: Share) -> Stored:
    """Copy a shard, with its times and history, into another lane."""
    vault = caller.vault
    trail, shard = await vault.read(Reader.find_live, request.id)

    def copy() -> list[writing.Captured]:
        present = vault.log.reader.documents([trail.document])  # a forget may have come since
        return copying.copy(present, vault.log.named(request.lane), links=False)

    captured = next(iter(await vault.on_log(copy)), writing.Captured(trail.id, "forgotten"))
    return await _stored(caller, captured, shard.sensitivity)


@operation("amend", for_tenants=True)
async def amend(caller: Caller, request: Amend) -> Hit:
    """Add a dated, searchable note to a shard."""
    return await _revise(caller, request.id, Kind.AMEND, await _redacted(caller, request.text))


@operation("retract", for_tenants=True)
async def retract(caller: Caller, request: Retract) -> Hit:
    """Withhold a shard from recall, and keep it."""
    reason = await _redacted(caller, request.reason) if request.reason.strip() else Content()
    return await _revise(caller, request.id, Kind.RETRACT, reason)


@operation("verify", for_tenants=True)
async def verify(caller: Caller, request: Verify) -> Hit:
    """Record that a shard is still true, and perhaps until when."""
    content = Content(valid_until=time_of(request.valid_until, ahead=True))
    return await _revise(caller, request.id, Kind.VERIFY, content)


@operation("mark", for_tenants=True)
async def mark(caller: Caller, request: Mark) -> Hit:
    """Say that a shard was useful or wrong, which moves it in the ranking."""
    return await _revise(caller, request.id, Kind.MARK, Content(body=request.verdict))


async def _stored(caller: Caller, captured: writing.Captured, sensitivity: int) -> Stored:
    stored = Stored(captured.id.hex(), captured.status)
    if sensitivity > Sensitivity.NORMAL:
        stored.warnings.append(UNENCRYPTED)
    if caller.vault.indexing.is_failing:
        stored.warnings.append(UNINDEXED)
    caller.vault.expect(captured.id)
    await caller.vault.indexing.let_writes_finish()
    return stored


async def _redacted(caller: Caller, text: str) -> Content:
    [note] = await caller.vault.prepare(Draft(text))
    return Content(body=note.content.body)


async def _revise(caller: Caller, prefix: str, kind: Kind, content: Content) -> Hit:
    vault = caller.vault
    trail, shard = await vault.read(Reader.find_live, prefix)

    def write() -> None:
        lane = vault.log.replica_of(trail)
        if kind == Kind.RETRACT:
            writing.require_reach(lane, trail, "retract")
        writing.write_new(lane, [writing.annotation(trail, shard, kind, content)])

    await vault.on_log(write)
    showing = Showing(revealed_to(caller))
    hit = await vault.read(lambda reader: reader.hit(*reader.find_live(prefix), showing, None))
    vault.expect(trail.id)
    return hit
