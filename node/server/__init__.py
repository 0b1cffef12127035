"""The node's process, and the ports on which it offers the operations."""
