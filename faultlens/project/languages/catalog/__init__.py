"""One module a language, each with a `LANGUAGE`."""
