"""faultlens finds where a bug is, and says why. The names in `__all__` are its whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from faultlens.api.localize import localize
    from faultlens.engine.errors import FaultlensError
    from faultlens.engine.suspects import Suspect, SuspectFile
    from faultlens.localization.results import FailedTest, Group, Localization

__all__ = ["FailedTest", "FaultlensError", "Group", "Localization", "Suspect", "SuspectFile", "localize"]

# Every command and worker process imports this package, so each name is loaded only when it is used.
_HOMES = {
    "api.localize": ("localize",),
    "engine.errors": ("FaultlensError",),
    "engine.suspects": ("Suspect", "SuspectFile"),
    "localization.results": ("FailedTest", "Group", "Localization"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
