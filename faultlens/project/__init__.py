"""A project on disk: its root, settings, files and git history."""
