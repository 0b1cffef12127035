"""What the readers in `sources` share: finding files, decoding them, and making drafts."""
