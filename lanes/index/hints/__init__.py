"""Finding what is worth telling an agent unasked. Unlike recall, each of these prefers silence."""
