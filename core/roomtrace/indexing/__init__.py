"""Building an index: describing photographs in worker processes and writing shards."""
