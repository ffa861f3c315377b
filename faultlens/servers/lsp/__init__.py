"""`faultlens server`: the language server."""
