"""The formats of `fix`. Each `render` gives bytes, since a patch keeps the encodings of its files."""
