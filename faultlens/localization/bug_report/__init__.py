"""Ranks code by a bug report or a pasted traceback. `ranking` leads through the steps."""
