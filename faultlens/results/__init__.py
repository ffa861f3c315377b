"""The public value types that commands and functions return."""
