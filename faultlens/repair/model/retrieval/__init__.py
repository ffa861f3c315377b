"""Finds solved examples like the problem at hand."""
