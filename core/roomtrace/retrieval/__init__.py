"""Vector search: the gallery as arrays, vector quantization and the first-stage search."""
