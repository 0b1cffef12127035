"""Carries the secrets that were typed in a session from one pass to the next.

A command's output may repeat such a secret without the words that marked it as one, so a pass that
resumes a session must know them. Neither a secret nor a hash of one is ever written down. In a file
that only grows, the bookmark says where each stands. Otherwise they are kept in memory, and a
process that lacks them reads that session once more from its start.
"""

from functools import lru_cache
from pathlib import Path

import msgspec

from node.importing.jobs import Mark, SecretAt
from node.importing.parsing.decoding import decode_or_none
from node.importing.parsing.following import intact_bytes
from node.importing.parsing.places import Stamp
from protocol.limits import KIB

_CHUNK_BYTES = 64 * KIB

Typed = dict[str, str]  # each secret, with the rule that found it


class TypedSecrets:
    """The secrets of one file's threads, during one pass."""

    def __init__(self, path: Path, before: Mark) -> None:
        self._path = path
        self._threads: dict[str, Typed] = {}
        self._places: dict[str, SecretAt | None] = {}  # None for one that the file does not show
        remembered = _memory(path).get(before.stamp, {}) if before.secrets else {}
        is_intact = bool(before.secrets and intact_bytes(path, before.state))
        for thread, places in before.secrets.items():
            if is_intact and places:
                self._threads[thread] = {self._read(at): at.rule for at in places}
            elif thread in remembered:
                self._threads[thread] = dict(remembered[thread])
                self._places |= dict.fromkeys(remembered[thread] if is_intact else ())
        # The source takes out each thread that it then reads from its start.
        self.unknown = before.secrets.keys() - self._threads.keys()

    def of(self, thread: str) -> Typed:
        return self._threads.setdefault(thread, {})

    def bookmark(self, stamp: Stamp, state: bytes) -> dict[str, list[SecretAt]]:
        """Return where each thread's secrets stand, or no places if any of them has none."""
        threads = {thread: typed for thread, typed in self._threads.items() if typed}
        saved: dict[str, list[SecretAt]] = {thread: [] for thread in self.unknown}
        if threads:
            _memory(self._path).clear()
            _memory(self._path)[stamp] = threads
            new = {s: r for typed in threads.values() for s, r in typed.items()}
            self._find({s: r for s, r in new.items() if s not in self._places}, state)
        for thread, typed in threads.items():
            places = [at for secret in typed if (at := self._places.get(secret))]
            saved[thread] = places if len(places) == len(typed) else []
        return saved

    def _read(self, at: SecretAt) -> str:
        with self._path.open("rb", buffering=0) as file:
            file.seek(at.offset)
            text = file.read(at.size).decode(errors="replace")
        secret = (decode_or_none(f'"{text}"', str) or text) if at.is_escaped else text
        self._places[secret] = at
        return secret

    def _find(self, sought: Typed, state: bytes) -> None:
        """Search backwards, since a secret that is new stands near the end."""
        if not sought or not (end := intact_bytes(self._path, state)):
            return
        forms = {secret: (secret.encode(), msgspec.json.encode(secret)[1:-1]) for secret in sought}
        overlap = max(len(escaped) for _, escaped in forms.values())
        with self._path.open("rb", buffering=0) as file:
            for stop in range(end, 0, -_CHUNK_BYTES):
                file.seek(start := max(stop - _CHUNK_BYTES - overlap, 0))
                chunk = file.read(stop - start)
                for secret, (plain, escaped) in list(forms.items()):
                    form = plain if plain in chunk else escaped
                    if (at := chunk.find(form)) >= 0:
                        place = SecretAt(start + at, len(form), form != plain, sought[secret])
                        self._places[secret] = place
                        del forms[secret]
                if not forms:
                    return


@lru_cache(maxsize=64)
def _memory(path: Path) -> dict[Stamp, dict[str, Typed]]:
    """This holds a file's secrets under the stamp of the pass that ended with them."""
    return {}
