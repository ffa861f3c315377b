"""The symbol index: what each module defines and imports, and what its names mean."""
