"""A run of `match`: dispatching evidence files to workers, checkpointing their findings, and sealing the report."""
