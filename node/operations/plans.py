"""Show it, then do exactly that.

An operation that erases, hides or sends shards first works out all that it would do, and tells a
`Planner`. The plan's id is a hash of those effects, so it is the same for as long as they are.

- With nothing at stake, or with `yes`, the operation goes ahead.
- With the `plan` id that the user was shown, it goes ahead only if the id is still the same.
- Otherwise it changes nothing, and answers with the plan.

Nothing is stored between the question and the answer, and no clock is involved.
"""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Annotated, Literal

from msgspec import Struct, msgpack

from lanes.index.views import Hit
from lanes.shards.results import SAMPLES
from node.common.settings import about
from node.operations.requests import Request

_NAMED = 6

Action = Literal["erase", "hide", "send", "revive", "replace", "part"]


class Confirmable(Request, kw_only=True):
    yes: Annotated[bool, about("Carry out the plan, whatever it is, without seeing it")] = False
    plan: Annotated[str, about("Carry out the plan with this id, and no other")] | None = None


class Effect(Struct):
    action: Action  # `part` cuts this device off from others, or them from it.
    text: str  # one sentence for the user
    shards: int
    lane: str
    devices: list[str]  # the others that it reaches
    samples: list[Hit]


class Offer(Struct):
    option: str  # a field of the request. Setting it to true gives another plan.
    text: str


class Plan(Struct):
    id: str
    question: str
    effects: list[Effect]
    irreversible: list[str]
    notes: list[str]
    offers: list[Offer]
    changed: bool  # The caller confirmed another plan, which no longer holds.


class Planned(Struct, kw_only=True):
    """What the answers of these operations share."""

    done: bool = False  # False: nothing was changed, and `plan` is the question.
    plan: Plan | None = None
    warnings: list[str] = []


class Planner:
    def __init__(self, request: Confirmable) -> None:
        self.effects: list[Effect] = []
        self.irreversible: list[str] = []
        self.notes: list[str] = []
        self.offers: list[Offer] = []
        self._request = request
        self._hash = blake2b(type(request).__name__.encode(), digest_size=8)

    def will(
        self,
        action: Action,
        text: str,
        lane: str,
        shards: int = 0,
        devices: Iterable[str] = (),
        samples: Sequence[Hit] = (),
        exactly: object = None,
    ) -> None:
        """`exactly` is whatever else tells this effect from a like one, such as the shards' ids."""
        effect = Effect(action, text, shards, lane, sorted(devices), list(samples[:SAMPLES]))
        self.effects.append(effect)
        shown = [sample.id for sample in effect.samples]
        facts = (action, text, lane, shards, effect.devices, shown, exactly)
        self._hash.update(msgpack.encode(facts))

    def offer(self, option: str, text: str) -> None:
        if all(offer.option != option for offer in self.offers):
            self.offers.append(Offer(option, text))

    def is_agreed(self, question: str, answer: Planned) -> bool:
        """Put the plan into the answer, and say whether it may be carried out now."""
        confirmed, identifier = self._request.plan, self._hash.hexdigest()
        answer.done = not self.effects or (
            self._request.yes if confirmed is None else confirmed == identifier
        )
        if self.effects or self.offers or self.notes:
            parts = (self.effects, self.irreversible, self.notes, self.offers)
            changed = confirmed is not None and not answer.done
            answer.plan = Plan(identifier, question, *parts, changed)
        return answer.done


def listed(names: Iterable[str]) -> str:
    """Join names for a sentence, with the rest counted when there are many."""
    *first, last = sorted(set(names)) or ["nobody"]
    if len(first) >= _NAMED:
        first, last = first[: _NAMED - 1], f"{len(first) - _NAMED + 2} others"
    return f"{', '.join(first)} and {last}" if first else last
