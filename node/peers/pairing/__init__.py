"""Pairing: the inviter's side, the joiner's side, and how the joiner finds the inviter."""
