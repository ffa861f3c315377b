"""Kinds of evidence from a report, one a file. Each gives signals over the units or files of a corpus."""
