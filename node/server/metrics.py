"""Prometheus's text format, and the durations of operations."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0)
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

Sample = tuple[str, Mapping[str, str], float]  # a suffix of the name, labels, and the value


def family(name: str, kind: str, about: str, samples: Iterable[Sample] | float) -> Iterator[str]:
    yield f"# HELP {name} {about}\n# TYPE {name} {kind}\n"
    for suffix, labels, value in samples if isinstance(samples, Iterable) else [("", {}, samples)]:
        pairs = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in labels.items())
        yield f"{name}{suffix}{f'{{{pairs}}}' if pairs else ''} {value}\n"


class Timings:
    def __init__(self) -> None:
        self._outcomes: Counter[tuple[str, str]] = Counter()
        self._buckets: Counter[tuple[str, int]] = Counter()
        self._seconds: dict[str, float] = {}

    def record(self, operation: str, succeeded: bool, seconds: float) -> None:
        self._outcomes[operation, "ok" if succeeded else "error"] += 1
        self._buckets[operation, bisect_left(BOUNDS, seconds)] += 1
        self._seconds[operation] = self._seconds.get(operation, 0) + seconds

    def counts(self) -> Iterator[Sample]:
        for (operation, outcome), count in self._outcomes.items():
            yield "", {"operation": operation, "outcome": outcome}, count

    def histogram(self) -> Iterator[Sample]:
        for operation, seconds in self._seconds.items():
            labels, count = {"operation": operation}, 0
            for bucket, bound in enumerate([*map(str, BOUNDS), "+Inf"]):
                count += self._buckets[operation, bucket]
                yield "_bucket", labels | {"le": bound}, count
            yield "_sum", labels, seconds
            yield "_count", labels, count
