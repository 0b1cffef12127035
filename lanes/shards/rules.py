"""A person's aliases and exclusions, which hold on all of their devices.

They are one shard of the personal lane, with a fixed fingerprint, and each change is an amendment.
So they are sealed, synced, merged at a first pairing and backed up as any shard is.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct

from lanes.index.documents import RULES
from lanes.intake.drafts import Prepared
from lanes.log.lanes import PERSONAL, Log
from lanes.log.reader import LogReader
from lanes.shards.writing import OPERATION_BYTES, annotation, capture, id_in, trails_of
from protocol.entries import Content, Kind, Sensitivity
from protocol.merge import merge
from protocol.primitives import digest

FINGERPRINT = digest(b"rules", b"projects")


class Change(Struct, array_like=True, frozen=True):
    verb: Literal["alias", "exclude", "include"]
    project: str  # This is a domain or, in an exclusion, also a name or a glob.
    # For an alias, this is the new domain. Otherwise it names the device whose settings list the
    # project, and is empty if a command was given.
    other: str = ""
    is_noticed: bool = False  # memlane made this alias by itself, when a remote changed.


class ProjectRules(Struct):
    aliases: dict[str, str] = {}  # From an old domain to a newer one. They never form a cycle.
    exclusions: set[tuple[str, str]] = set()  # Each is a change's `project` and `other`.
    noticed: set[str] = set()  # These old domains have an alias that the user did not ask for.
    parted: set[str] = set()  # These were parted from a project, so only the user may alias them.

    def successors(self, domain: str) -> list[str]:
        """Return the domain, and then each that it has become."""
        chain = [domain]
        while chain[-1] in self.aliases:
            chain.append(self.aliases[chain[-1]])
        return chain

    def apply(self, change: Change) -> None:
        project, other = change.project, change.other
        if change.verb == "exclude":
            self.exclusions.add((project, other))
        elif change.verb == "include":
            self.exclusions.discard((project, other))
        else:
            if project in self.successors(other):  # The project takes an earlier domain back.
                self.aliases.pop(other, None)
            if project != other:
                self.aliases[project] = other
            else:
                self.parted.add(project)
            (self.noticed.add if change.is_noticed else self.noticed.discard)(project)


def read_rules(log: Log, reader: LogReader) -> ProjectRules:
    rules = ProjectRules()
    for note in _notes(log, reader):
        with suppress(msgspec.DecodeError):  # A later version may know more verbs.
            rules.apply(msgspec.json.decode(note.body, type=Change))
    return rules


def change_rules(log: Log, changes: Sequence[Change]) -> None:
    lane = log.named(PERSONAL)
    content = Content(fingerprint=FINGERPRINT, body="Rules for projects", kind=RULES)
    [stored] = capture(lane, [Prepared("", (), Sensitivity.SECRET, content, 0)], revive=True)
    trail = trails_of(lane, [stored.id])[stored.id]
    shard = merge(trail.entries)
    assert shard, "the capture revives it if it was forgotten"
    # A change comes after all that this device knows of, even if its clock is behind.
    start = max([lane.world.now(), *(note.time + 1 for note in _notes(log, log.reader))])
    notes = [
        Content(lane.world.entropy(OPERATION_BYTES), time, kind=RULES, body=text.decode())
        for time, text in enumerate(map(msgspec.json.encode, changes), start)
    ]
    lane.write([annotation(trail, shard, Kind.AMEND, note) for note in notes])


def _notes(log: Log, reader: LogReader) -> list[Content]:
    """Return the changes in order of time, which a copy between lanes keeps.

    Two lanes are named personal during a first pairing. Neither `amend` nor an imported row can
    give an amendment a kind, so they cannot pass for a change.
    """
    lanes = [lane for lane in log.lanes.values() if lane.name == PERSONAL and lane.id_key]
    trails = reader.shards([id_in(lane, FINGERPRINT) for lane in lanes])
    shards = (merge(trail.entries) for trail in trails if trail.lane in lanes)
    notes = (note.opened.content for shard in shards if shard for note in shard.amendments)
    return sorted((n for n in notes if n.kind == RULES), key=lambda n: (n.time, n.operation))
