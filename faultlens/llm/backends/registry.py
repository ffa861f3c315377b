"""From `BACKEND:NAME` to a backend."""

from importlib.metadata import entry_points

from faultlens.base.errors import FaultlensError, suggestion
from faultlens.base.secrets import mask_secrets
from faultlens.llm.backend import Backend
from faultlens.llm.options import Model

ENTRY_POINT_GROUP = "faultlens.backends"


def load_backend(model: Model) -> Backend | None:
    """Sends nothing. A dry run gets no backend, and so needs neither a key nor an SDK."""
    if not isinstance(model.backend, str):
        return None if model.dry_run else model.backend
    kind, _, name = model.backend.partition(":")
    installed = {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}
    if not name:
        raise FaultlensError(
            f"--model {model.backend!r} is not of the form BACKEND:NAME.",
            f"Put one of these before a colon and the model's name: {', '.join(sorted(installed))}.",
        )
    if kind not in installed:
        raise FaultlensError(f"There is no backend named {kind!r}.", suggestion(kind, installed))
    if model.dry_run:
        return None
    try:
        backend: Backend = installed[kind].load()(name, model.base_url)
    except FaultlensError:
        raise
    except Exception as error:  # a plug-in can raise anything
        raise FaultlensError(
            mask_secrets(f"The backend {kind!r} did not start: {type(error).__name__}: {error}."),
            f"Check --base-url, and the package that provides {installed[kind].module}.",
        ) from None
    return backend
