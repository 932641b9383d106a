"""`verify`: checks of a sealed directory, of its evidence, and of its findings by repeating the analysis."""
