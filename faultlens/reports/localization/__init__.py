"""The reports of `localize`. Each module's `render` takes an investigation and returns text."""
