"""Causes that experiments show: a change, a commit, or a test that leaves state behind."""
