from tests.node.server.mcp.support import attempt


def test_an_agent_cannot_undo_a_retraction_or_a_mark(laptop):
    shard = laptop.capture("The stoat was never here")
    laptop.call("mark", id=shard, verdict="wrong")
    laptop.call("retract", id=shard)
    for asked in (
        {"action": "retract", "undo": True},
        {"action": "mark", "verdict": "none"},
        {"action": "mark", "verdict": "useful", "replace": True},
    ):
        assert "only the user" in str(attempt(laptop, "revise", id=shard, **asked))
    shown = laptop.call("show", id=shard)
    assert (shown["state"], shown["wrong"]) == ("retracted", 1)
