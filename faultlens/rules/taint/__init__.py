"""Following untrusted input across functions and files."""
