"""The answer of `inspect`, one format a file."""
