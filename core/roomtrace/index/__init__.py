"""The index of a reference gallery on disk: revisions over immutable shards."""
