"""The built-in rules, one a file. Each file defines `RULE`."""
