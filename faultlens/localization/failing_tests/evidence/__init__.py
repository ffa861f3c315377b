"""Kinds of evidence from a run, one a file. Each is found by its `features(group: FailureGroup)`."""
