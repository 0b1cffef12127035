"""Every built-in rule, the most particular first."""

from lanes.intake.redaction import (
    addresses,
    arguments,
    commands,
    files,
    keys,
    named,
    sentences,
    tokens,
    unnamed,
)
from lanes.intake.redaction.rule import Rule

_KINDS = (keys, tokens, addresses, named, sentences, commands, arguments, files, unnamed)
RULES: tuple[Rule, ...] = tuple(rule for kind in _KINDS for rule in kind.RULES)
