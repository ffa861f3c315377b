"""Suspects beyond the Python source: templates, SQL, data files, and the failing tests themselves."""
