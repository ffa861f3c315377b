"""Turns evidence into ranked suspects."""
