"""`document`: describes a project, and adds the docstrings that it lacks."""
