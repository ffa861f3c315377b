"""Kinds of evidence from a test run. Each is a function from a case to features for the fusion, and a reason."""
