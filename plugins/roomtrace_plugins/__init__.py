"""The built-in plugins. They register through entry points and use only the public API, as any other does."""
