"""One backend a file. Each registers through the entry point `faultlens.backends`."""
