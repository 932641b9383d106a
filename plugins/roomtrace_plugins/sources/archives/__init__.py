"""Archives: ZIP, UFDR, TAR, 7z and single compressed files."""
