import random

import pytest

from lanes.intake.redaction.parts import part_ends


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("", [0]),
        ("a" * 4000, [4000]),
        ("a" * 9000, [4000, 8000, 9000]),
        ("😀" * 4001, [4000, 4001]),
        ("abcdef " * 1000, [3997, 7000]),
        ("a" * 2500 + "\n\n" + "b" * 500 + "\n" + "c " * 1000, [2502, 5003]),
        ("a" * 1999 + "\n\n" + "b" * 999 + "\n" + "c " * 1000, [2001 + 1000, 5001]),
        ("a" * 1000 + " " + "b" * 4000, [4000, 5001]),
        ("a" * 3999 + "\n\n" + "b", [4000, 4002]),
    ],
    ids=range(9),
)
def test_cut_points_are_frozen(text, ends):
    assert part_ends(text) == ends


def test_appending_moves_no_earlier_cut():
    rng = random.Random(0)
    text = "".join(rng.choices(["word", " ", "\n", "\n\n"], [900, 90, 3, 1], k=12_000))
    cuts = part_ends(text)[:-1]
    for size in range(0, len(text), 97):
        earlier = part_ends(text[:size])[:-1]
        assert earlier == cuts[: len(earlier)]
