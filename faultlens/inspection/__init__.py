"""Questions about a run: the calls of a function, and the origin of a value."""
