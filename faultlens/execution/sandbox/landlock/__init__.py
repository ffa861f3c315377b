"""A sandbox for Linux that needs no privilege: Landlock guards the files, and seccomp what Landlock cannot."""
