"""The languages other than Python, and which one a file is in."""
