"""Text on its way in: it is redacted, cut into parts and given an identity."""
