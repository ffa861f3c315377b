"""faultlens finds where a bug is, and says why. The names here are its whole public API."""

from faultlens.engine.errors import FaultlensError

__all__ = ["FaultlensError"]
