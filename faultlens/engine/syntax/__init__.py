"""Python's syntax trees, and the statements that they hold."""
