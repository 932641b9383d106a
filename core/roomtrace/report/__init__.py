"""Writing and reading of `report.json`."""
