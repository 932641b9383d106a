"""File, database, logging and escaping helpers that depend on no other layer."""
