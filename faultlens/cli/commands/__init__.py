"""One module for each command. Each defines `command`, and imports heavy modules only when it runs."""
