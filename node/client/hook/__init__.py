"""The hooks that agents run: each reads an event, asks the node what to say, and prints that."""

HOOKS = ("session-start", "prompt", "tool")
