import random
import re

import pytest

from lanes.intake.drafts import Draft
from lanes.intake.prepare import prepare
from lanes.intake.redaction import Redactor
from lanes.intake.redaction.parts import part_ends
from lanes.intake.redaction.private import PRIVATE_MARKER, Remainder, spans_for_identity

REDACTOR = Redactor()


def parts(text, role="user"):
    return prepare(Draft(text, record="r", role=role), REDACTOR)


def identity_text(text):
    return Remainder(text, spans_for_identity(text)).text


@pytest.mark.parametrize("role", ["user", "assistant"])
@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>b\nc</private> d <private>e</private>", "a § d §"),
        ("a <PRIVATE>b</Private> c", "a § c"),
        ("a <private>b <private>c</private> d</private> e", "a § e"),
        ("my pin is<private>1234</private>, ok", "my pin is§, ok"),
        ("PKey<Private> and <private>b</private> c", "PKey<Private> and § c"),
        ("<private>a PKey<Private> b</private> c", "§ c"),
        ("<private>a pin<private>b</private> c</private> d", "§ d"),
        ("<private>a `</private>` b</private> c", "§ c"),
        ("<private>a\n```\nb\n```\n</private> c", "§ c"),
        ("it`s <private>b</private> and that`s all", "it`s § and that`s all"),
        ("a ` b <private>c ` d</private> e", "a ` b § e"),
        ("a ` b\n<private>c</private>\nd ` e", "a ` b\n§\nd ` e"),
        ("```\nnever closed\n<private>b</private> c", "```\nnever closed\n§ c"),
        ("`a` <private>b</private> `c`", "`a` § `c`"),
    ],
)
def test_a_closed_span_leaves_a_marker_and_is_counted(text, kept, role):
    (shard,) = parts(text, role)
    assert shard.content.body == kept.replace("§", PRIVATE_MARKER)
    assert (shard.private, shard.redactions) == (kept.count("§"), 0)


@pytest.mark.parametrize(
    "text",
    [
        "fn load() -> PKey<Private> { .. }\nThe cert had expired.",
        "call PKey::<Private>::new() twice",
        "Wrap it in `<private>` and `</private>`, or ``a ` <private>`` too.",
        "```xml\n<private>true</private>\n```\nafter",
        "- ~~~\n  log: <private> failed\n  ~~~\nafter",
        "a </private> b <privateer>",
    ],
)
def test_a_tag_in_code_or_joined_to_a_name_is_text(text):
    (shard,) = parts(text)
    assert (shard.content.body, shard.private) == (text, 0)


@pytest.mark.parametrize("before", ["Failed to resolve ", "住所は", "pin:"])
def test_an_unclosed_tag_hides_the_rest_unless_the_assistant_wrote_it(before):
    text = f"{before}<private> the rest"
    assert parts(text)[0].content.body == before + PRIVATE_MARKER
    assert parts(text, "assistant")[0].content.body == text


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>b\nc</private> d <private>e</private>", "a  d "),
        ("a PKey<Private> b", "a PKey"),
        ("a `<private>b <private>c</private> d</private>` e", "a `` e"),
        ("a </private> b <privateer>", "a </private> b <privateer>"),
    ],
)
def test_the_text_that_ids_depend_on_is_frozen(text, kept):
    assert identity_text(text) == kept


def test_every_word_stays_in_the_part_that_the_first_release_gave_it():
    tags = ["<private>HIDDEN</private>", "PKey<Private>", "`<private> and </private>`", "\n\n"]
    for seed in range(60):
        rng = random.Random(seed)
        words = [rng.choice(tags) if rng.random() < 0.004 else f"w{n}" for n in range(2500)]
        text = " ".join(words)
        bodies = {shard.content.position: shard.content.body for shard in parts(text)}
        shown = text.replace(tags[0], PRIVATE_MARKER)
        assert "".join(bodies.values()) == shown
        stored, start = identity_text(text), 0
        for number, end in enumerate(part_ends(stored)):
            assert set(re.findall(r"w\d+", stored[start:end])) <= set(bodies[number].split())
            start = end


def test_no_part_grows_without_limit_between_two_tags_in_code():
    text = f"`<private>` {'word ' * 300_000} `</private>`"
    bodies = [shard.content.body for shard in parts(text)]
    assert ("".join(bodies), max(map(len, bodies)) <= 4000) == (text, True)
