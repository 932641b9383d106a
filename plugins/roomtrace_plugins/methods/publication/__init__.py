"""The experiment of the publication that the `paper` method comes from."""
