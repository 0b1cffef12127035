"""All that a user or an agent can ask of a node: one function and one request type for each."""
