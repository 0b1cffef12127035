"""Small things that the node and its clients share. Nothing here is slow to import."""
