"""How values move within one file, written down as facts that the call graph solves across files."""
