"""Identifies the copies of other agents' chats that memlane 0.1.0 imported from Codex.

Codex's `/import` rewrites a chat as a rollout of its own, tool calls and their output included.
Such a copy can hold a forgotten prompt, or a secret capture as normal text.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from lanes.intake.prepare import prepare
from lanes.intake.redaction import Redactor
from node.common.projects import Project
from node.importing.parsing.places import Home
from node.importing.parsing.reading import Reading
from node.importing.scanner import sites
from node.importing.sources import source
from protocol.entries import Content

_TOOL = "codex"
# Codex writes a copy all at once, so these texts mark the messages stamped just before them as
# copies too. The end marker is conclusive. A model might imitate a copied tool call in a real
# reply, so that text reaches back for less time than a model needs to answer. In microseconds:
_REACH = {"<EXTERNAL SESSION IMPORTED>": 10_000_000, "[external_agent_tool_": 100_000}


def copied_fingerprints(environ: Mapping[str, str], tool: str = _TOOL) -> set[bytes]:
    """Return the fingerprint of every part of every copy in a tool's history on disk.

    Copies include all else that 0.1.0 took for someone's words and that is now left out whole: an
    observer's session, another agent's message, a subagent's prompt and a tool's reminder.

    This reads all of the tool's history, so it must not run on the event loop. Exclusions are
    ignored, because a copy may have been stored before they were set.
    """
    home, redactor, fingerprints = Home(environ), Redactor(), set[bytes]()
    for path in (path for site in sites([tool], home) for path, _ in site.place.files()):
        reading = Reading(
            tool, Path(path), home, lambda *_: Project("", ""), (), lambda *_: None, copies=True
        )
        with suppress(Exception):  # a scan names a broken file; the others must still be read
            for draft in source(tool).read(reading):
                fingerprints.update(part.content.fingerprint for part in prepare(draft, redactor))
    return fingerprints


def copies_among(stored: Iterable[Content]) -> set[bytes]:
    """Return the fingerprints of the stored shards that are copies, without reading any rollout.

    A copied prompt looks like any other, so it is recognised by the shards that follow it. Give all
    of a lane's Codex shards together.
    """
    rollouts = defaultdict[tuple[str, str], list[Content]](list)
    for content in stored:
        if content.agent == _TOOL and content.kind == "import":
            rollouts[content.thread, content.source].append(content)
    copies = set()
    for contents in rollouts.values():
        windows: dict[int, int] = {}  # for each reach, the time of the nearest text that has it
        for content in sorted(contents, key=lambda content: content.position, reverse=True):
            time = content.event_time or 0
            if content.role == "assistant":
                windows |= {r: time for text, r in _REACH.items() if content.body.startswith(text)}
            if any(0 <= end - time <= reach for reach, end in windows.items()):
                copies.add(content.fingerprint)
    return copies
