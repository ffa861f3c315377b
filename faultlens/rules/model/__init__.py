"""What rules know about one file: its tree, scopes, guards and exits."""
