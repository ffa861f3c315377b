"""What rules know about the project as a whole."""
