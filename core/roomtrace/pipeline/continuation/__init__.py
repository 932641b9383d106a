"""`match --previous`: continuing a case in a new report, without examining its earlier files again."""
