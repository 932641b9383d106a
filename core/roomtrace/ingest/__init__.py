"""Listing, opening and hashing of evidence files, on disk and inside containers."""
