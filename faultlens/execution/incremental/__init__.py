"""Incremental runs: only the tests that an edit may have changed run again, and the others are reused."""
