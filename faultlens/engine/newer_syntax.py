"""Parses source that is written for a newer Python than the running one."""
