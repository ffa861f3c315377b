"""What rules know about one file: its tree, guards, exits and types."""
