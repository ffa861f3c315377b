"""Kinds of evidence from a report, one a file. Each is found by its `features(search: ReportSearch)`."""
