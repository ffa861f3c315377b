"""Plans shifts and pays for them."""
