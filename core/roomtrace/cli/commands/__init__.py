"""One module for each command, with a `register_commands(app)`. They import the heavy parts only when they run."""
