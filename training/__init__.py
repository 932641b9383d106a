"""Fitting what the built-in methods have learned. It is not part of the wheel."""
