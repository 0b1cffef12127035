"""The Model Context Protocol: the tools, their HTTP endpoint, and the stdio shim."""
