"""Repairs of text that does not parse."""
