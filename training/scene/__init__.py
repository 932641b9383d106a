"""Training of the `scene` method, on the outputs of its int8 backbone."""
