"""From descriptions to findings: ranking, leads, segments and groups."""
