"""Sessions as a whole: lists, transcripts and hand-offs, made from the shards when asked for."""
