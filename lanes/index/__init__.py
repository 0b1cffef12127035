"""The index, which follows the log, and reading shards through it."""
