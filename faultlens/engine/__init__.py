"""Reads code, and never runs it."""
