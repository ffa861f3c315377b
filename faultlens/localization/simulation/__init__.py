"""Simulated debugging: a model steps through the suspect code, and its steps are checked against the real run."""
