"""Specialist reviewers, their weights, and the merging of what they find."""
