import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lanes.intake.redaction import Redactor
from protocol.errors import InvalidInput
from tests.lanes.intake.redaction import fuzzing
from tests.lanes.intake.redaction.examples import build

TOKEN = build("ghp_<alnum:36>", 0)[0]


def test_each_secret_becomes_a_marker_that_names_its_rule():
    password = build("<password:14>", 0)[0]
    assert Redactor().redact(f"GITHUB_TOKEN={TOKEN} and redis://:{password}@cache") == (
        "GITHUB_TOKEN=[redacted:github] and redis://:[redacted:url-password]@cache",
        2,
    )


@pytest.mark.parametrize("before", ["é", "İİİ", "文字", "😀😀", "\ud800", "\0"])
def test_characters_of_any_width_do_not_shift_the_cut(before):
    assert Redactor(["ACME-[0-9]+"]).redact(f"{before} {TOKEN} {before} ACME-12 {before}") == (
        f"{before} [redacted:github] {before} [redacted:custom] {before}",
        2,
    )


@pytest.mark.parametrize("form", ["api_key={}", 'api_key="{}"', "Bearer {}", "sk-ant-{}"])
def test_a_very_long_secret_is_removed_to_its_end(form):
    redacted, removed = Redactor().redact(form.format(build("<alnum:50000>", 0)[0]) + " next")
    assert removed == 1
    assert len(redacted) < 40
    assert redacted.endswith(" next")


def test_the_words_of_a_marker_name_nothing():
    text = "plink -pw [redacted:password] ops@box1"
    assert Redactor().redact(text) == (text, 0)


def test_a_users_pattern_removes_its_secret_group_only():
    redactor = Redactor([r"badge (?P<secret>\d{4})"])
    assert redactor.redact("badge 1234, room 5678") == ("badge [redacted:custom], room 5678", 1)


def test_a_users_pattern_leaves_markers_whole():
    redactor = Redactor(["[a-z]+"])
    redacted, _ = redactor.redact(f"A {TOKEN} b")
    assert redacted == "A [redacted:github] [redacted:custom]"
    assert redactor.redact(redacted) == (redacted, 0)


@pytest.mark.parametrize("margin", [0, 1000, 2040, 2047, 9000])
@pytest.mark.parametrize("digits", [3, 5000])
def test_a_users_pattern_matches_whole_wherever_it_stands(margin, digits):
    text = f"{'.' * margin}ACME-{'7' * digits}{'.' * 3000}"
    expected = f"{'.' * margin}[redacted:custom]{'.' * 3000}"
    assert Redactor([r"ACME-\d+"]).redact(text) == (expected, 1)


def test_a_pattern_that_would_backtrack_for_ever_ends():
    assert Redactor(["(a+)+b"]).redact("a" * 100_000)[1] == 0


@pytest.mark.parametrize("pattern", ["(open", "a(?=b)", "x*", "", "\ud800"])
def test_a_bad_pattern_is_refused_by_name(pattern):
    with pytest.raises(InvalidInput) as refusal:
        Redactor(["fine", pattern])
    assert repr(pattern) in str(refusal.value)


def test_spliced_texts_are_redacted_once_and_for_all():
    redactor = Redactor()
    for seed in range(600):
        fuzzing.check(redactor, fuzzing.spliced(seed))


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(fuzzing.NOISE) | st.text(max_size=12)).map("".join))
def test_any_text_is_redacted_once_and_for_all(text):
    fuzzing.check(Redactor(), text)
