"""Code in other languages than Python, read with tree-sitter. "Foreign" means such code."""
