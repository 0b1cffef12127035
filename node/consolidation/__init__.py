"""Opt-in: a local model says how a new shard bears on its neighbours, and that becomes links."""
