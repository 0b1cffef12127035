"""The log, which is the truth: its tables, its lanes, and the keys that open them."""
