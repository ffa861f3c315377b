"""The Inspector: questions about a project's code, and about the values, calls and origins in a test's run."""
