"""What runs outside the node and talks to it. Every command waits for these imports."""
