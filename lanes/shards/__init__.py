"""What can be done to shards: writing, copying and forgetting. It all runs on the log's thread."""
