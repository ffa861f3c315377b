"""Ranks statements by a recorded run of the tests. `ranking` leads through the steps."""
