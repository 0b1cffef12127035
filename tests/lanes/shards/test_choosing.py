import pytest

from lanes.shards.choosing import Matcher
from protocol.entries import Kind, Sensitivity
from tests.sim.node import Node


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ("LISTENS ON PORT 5433", ["one"]),
        ("stens on port 54", ["one", "two"]),
        ("listen on port", []),
        ("on  port", ["one", "two"]),
        ("hunter2", ["three"]),
        ("das wörterbuch der", ["three"]),
        ("das worterbuch der", []),
        ("据库迁", ["four"]),
        ("データベ", ["four"]),
        ("Vault Key", ["the vault key"]),
        ("homelab", ["the vault key"]),
        ("later remark", ["two"]),
        ("shorter draft", ["one"]),
    ],
)
def test_a_match_is_exact_but_for_case_spacing_and_form(text, titles):
    node = Node.founder("laptop")
    node.capture("one", body="A shorter draft")
    node.capture("one", body="It listens on port 5433")
    node.capture("two", body="It listens on port 5432")
    node.annotate("two", Kind.AMEND, body="A later remark")
    node.capture("three", body="pass=xhunter2x, das WÖRTERBUCH der Welt")
    node.capture("four", body="把数据库迁移 ﾃﾞｰﾀﾍﾞｰｽ")
    node.capture("the vault key", tags=["homelab"], sensitivity=Sensitivity.SECRET)
    matcher = Matcher(text, None, secrets=True)
    for trail in node.trails():
        matcher.visit(trail)
    assert matcher.found == [node.trail(title).document for title in titles]
