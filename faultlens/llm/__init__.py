"""The optional language model: how it is reached, what it is shown, and how far it is believed."""
