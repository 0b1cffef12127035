import re
import runpy

import pytest

from lanes.intake.redaction import Redactor, marker, tokens
from lanes.intake.redaction.rules import RULES
from tests.lanes.intake.redaction.examples import LOOK_ALIKES, SETTINGS, build, survives

SEEDS = range(5)
redact = Redactor().redact


def check_removed(template, seed):
    text, secrets, around = build(template, seed)
    redacted, removed = redact(text)
    assert secrets
    assert removed, text
    assert not [secret for secret in secrets if survives(secret, redacted, around)], redacted
    assert all(stretch in redacted for stretch in around), redacted
    assert redact(redacted) == (redacted, 0)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_each_rule_finds_its_own_example(rule):
    for seed in SEEDS:
        check_removed(rule.example, seed)
    text, (secret,), _ = build(rule.example, 0)
    places = [
        at
        for trigger in rule.triggers
        for at in range(len(text))
        if text.lower().startswith(trigger.lower(), at)
    ] or [run.start() for run in re.finditer("[A-Za-z0-9]{14,}", text)]
    assert secret in [text[start:end] for at in places for start, end in rule.find(text, at)]
    assert redact(marker(rule.name)) == (marker(rule.name), 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_secret_goes_and_the_text_around_it_stays(seed):
    for template in SETTINGS:
        check_removed(template, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_look_alike_is_unchanged(seed):
    texts = [build(template, seed)[0] for template in LOOK_ALIKES]
    assert [text for text in texts if redact(text) != (text, 0)] == []


@pytest.mark.parametrize("frame", ['"done\\n{}\\nexit 0"', "({}),", "`{}`", "I pasted {}."])
def test_a_token_goes_whatever_stands_beside_it(frame):
    for rule in tokens.RULES:
        check_removed(frame.format(rule.example), 0)


@pytest.mark.parametrize("flood", ["password=", "key ", "pw,token: "])
def test_a_flood_of_names_is_kept_and_hides_no_secret(flood):
    for length in (*range(10, 70, 3), 5000):
        check_removed(f"{flood * length}\npassword: «<syllables:3><digit:2>»\n{flood * length}", 0)


def test_every_key_of_a_long_list_goes():
    check_removed("api_keys:\n" + "  - «<alnum:32>»\n" * 30, 0)


def test_certificates_are_unchanged_whatever_words_they_spell():
    for seed in range(300):
        text, _, _ = build("<base64:64>\n" * 20, seed)
        assert redact(text) == (text, 0)


def test_the_public_cases(shared):
    public = runpy.run_path(str(shared / "secret_cases.py"))
    for seed in range(25):
        for family, text, secret in public["cases"](seed):
            redacted, _ = redact(text)
            assert not survives(secret, redacted, text.split(secret)), (family, seed)
        for text in public["harmless"](seed):
            assert redact(text) == (text, 0)
