"""The linter: rules, what they know about code, and how their fixes are applied. Runs no project code."""
