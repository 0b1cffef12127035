"""What each tool does: it calls an operation as an agent, and words the result."""

from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from lanes.index.views import Hits, Shown
from node.common.framing import cut_to, framed, inert, one_line, size
from node.common.wording import doubts, tokens_for
from node.operations.context import Caller
from node.operations.finding import Timeline
from node.operations.presenting import ID_CHARS, grouped, heading, legend, listing, whole_text
from node.operations.recalling import Recall
from node.operations.registry import call
from node.operations.requests import Limit
from node.operations.session_text import sessions_text
from protocol.errors import InvalidInput, NotFound

TOKENS_PER_HIT, LEAST_TOKENS, MOST_TOKENS = 60, 300, 10_000
READ_TOKENS = 3000
_WRAPPING_BYTES = 140  # the JSON around the text, and a closing hint
_NEIGHBOUR_BYTES = 320

Arguments = dict[str, Any]
S = TypeVar("S", bound=Struct)


class Visitor(Struct, frozen=True):
    """Who made one request."""

    caller: Caller
    agent: str
    folder: str


# What tools take beyond their operations' request types.
class Budget(Struct, kw_only=True):
    max_tokens: Annotated[int, Meta(ge=1)] | None = None


class Count(Struct):
    limit: Limit = Recall(query="").limit


class Pages(Budget, kw_only=True):
    ids: Annotated[list[str], Meta(min_length=1, max_length=20)]
    offset: Annotated[int, Meta(ge=0)] = 0


class Verb(Struct):
    action: Literal["amend", "retract", "verify", "mark"]


async def recall(visitor: Visitor, arguments: Arguments) -> str:
    budget = _take(Budget, arguments)
    limit = _take(Count, dict(arguments)).limit
    room = max(_room(budget.max_tokens or tokens_for(limit)), 1)
    given = {"cwd": visitor.folder} | arguments | {"max_bytes": room}
    found = await call(visitor.caller, "recall", given)
    notes = [f"Note: {warning}." for warning in found.warnings]
    if found.sessions:
        return "\n".join([sessions_text(found.sessions, room), *notes])
    judged = bool(found.hits), found.confident, found.unknown_words
    said = [*map(one_line, doubts(arguments["query"], *judged))]
    if not found.hits:
        return "\n".join(["Nothing found.", *said, *notes])
    more = [f"{found.more} more: raise max_tokens."] if found.more else []
    return "\n".join([*said, framed(f"{legend()}\n{grouped(found.hits)}"), *notes, *more])


async def timeline(visitor: Visitor, arguments: Arguments) -> str:
    budget = _take(Budget, arguments)
    found = await call(visitor.caller, "timeline", {"cwd": visitor.folder} | arguments)
    limit = arguments.get("limit", Timeline().limit)
    text, shown = _list(found, budget, limit)
    more = shown < len(found.hits) or shown == limit
    return f"{text}\nFor more, pass offset={arguments.get('offset', 0) + shown}." if more else text


async def read(visitor: Visitor, arguments: Arguments) -> str:
    if "id" in arguments:
        arguments.setdefault("ids", arguments.pop("id"))
    if isinstance(arguments.get("ids"), str):
        arguments["ids"] = [arguments["ids"]]
    pages = _take(Pages, arguments)
    room = _room(pages.max_tokens or READ_TOKENS)
    sections, hints, missing = [], [], []
    for place, prefix in enumerate(pages.ids):
        try:
            shown = await call(visitor.caller, "show", arguments | {"id": prefix})
        except NotFound as error:
            missing.append(str(error))
            continue
        section, hint = _page(shown, pages.offset, room // (len(pages.ids) - place))
        sections.append(section)
        hints += [hint] if hint else []
        room -= size(f"{section}\n\n{hint}\n")
    if not sections:
        raise NotFound("; ".join(missing))
    return "\n".join([framed("\n\n".join(sections)), *hints, *missing])


async def capture(visitor: Visitor, arguments: Arguments) -> str:
    origin = {"cwd": visitor.folder, "agent": visitor.agent}
    stored = await call(visitor.caller, "capture", origin | arguments)
    lines = [f"{stored.status} {stored.id}"]
    if stored.status == "forgotten":
        lines.append("Not stored: the user had this erased.")
    if stored.redactions:
        lines.append(f"Credentials redacted: {stored.redactions}.")
    return "\n".join(lines + [f"Note: {warning}." for warning in stored.warnings])


async def revise(visitor: Visitor, arguments: Arguments) -> str:
    action = _take(Verb, arguments).action
    if action == "retract" and "text" in arguments:
        arguments.setdefault("reason", arguments.pop("text"))
    revised = await call(visitor.caller, action, arguments)
    notes = "".join(f"\nNote: {one_line(warning)}." for warning in revised.warnings)
    return f"{action} recorded for {revised.id}, which is {revised.state}{notes}"


async def forget(visitor: Visitor, arguments: Arguments) -> str:
    result = await call(visitor.caller, "forget", arguments)
    plan = result.plan
    offers = [f"With {offer.option}=true: {offer.text}." for offer in plan.offers] if plan else []
    notes = [*(plan.notes if plan else ()), *offers]
    if result.done:
        return "\n".join(
            [f"forgotten: {result.forgotten}", *map(one_line, notes + result.warnings)]
        )
    preview, _ = _list(Hits(result.preview), Budget(), len(result.preview))
    said = ["Things have changed, so nothing was erased."] * plan.changed
    said += [*(effect.text for effect in plan.effects), *plan.irreversible, *notes]
    again = f'Once the user agrees, call again with plan="{plan.id}".'
    return "\n".join([preview, *map(one_line, said), f"Would erase {result.matched}. {again}"])


async def execute(visitor: Visitor, arguments: Arguments) -> str:
    result = await call(visitor.caller, "exec", {"cwd": visitor.folder} | arguments)
    return framed("\n".join(f"$ {r.command}\n{r.excerpt}\n[{r.summary}]" for r in result.results))


def _take(kind: type[S], arguments: Arguments) -> S:
    """Remove these fields, and leave the rest for the operation to check."""
    taken = {name: arguments.pop(name) for name in kind.__struct_fields__ if name in arguments}
    try:
        return msgspec.convert(taken, kind)
    except msgspec.ValidationError as error:
        raise InvalidInput(str(error)) from None


def _room(tokens: int) -> int:
    return 4 * min(tokens, MOST_TOKENS) - _WRAPPING_BYTES - size(framed(f"{legend()}\n"))


def _list(found: Hits, budget: Budget, limit: int) -> tuple[str, int]:
    notes = "".join(f"\nNote: {warning}." for warning in found.warnings)
    if not found.hits:
        return f"Nothing found.{notes}", 0
    room = _room(budget.max_tokens or max(TOKENS_PER_HIT * limit, LEAST_TOKENS)) - len(notes)
    entries = listing(found.hits, room)
    return framed("\n".join([legend(), *entries])) + notes, len(entries)


def _page(shown: Shown, offset: int, room: int) -> tuple[str, str]:
    """The text from `offset`, then its neighbours if there is room; and how to get the rest."""
    head, rest = heading(shown, "%Y-%m-%dT%H:%M%z"), whole_text(shown)[offset:]
    hint = f"{shown.id[:ID_CHARS]} continues: read it alone with offset="
    text = cut_to(rest, max(room - size(head + hint) - 16, _NEIGHBOUR_BYTES // 4))
    section = f"{head}\n{inert(text)}"
    if len(text) < len(rest):
        return section, f"{hint}{offset + len(text)}."
    sides = {"Before it": shown.before[::-1], "After it": shown.after}
    spare = (room - size(section)) // 2
    for side, hits in sides.items():
        if hits and spare > _NEIGHBOUR_BYTES:
            entries = listing(hits, spare - 40)
            in_order = entries if hits is shown.after else entries[::-1]
            section += "\n".join([f"\n{side} in the thread:", *in_order])
    return section, ""
