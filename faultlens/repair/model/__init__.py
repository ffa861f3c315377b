"""What `fix` and `generate` ask of a model, and how its replies become changes."""
