"""Other people's memories on this node, each in a vault of its own."""
