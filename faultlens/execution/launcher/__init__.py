"""The launcher: starts, measures and ends the processes of a test run, in the way of each operating system."""
