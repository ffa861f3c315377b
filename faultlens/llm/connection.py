"""Gets a model's backend ready before any work is done, so that a missing key or SDK costs no test run."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from faultlens.base.errors import FaultlensError, suggestion
from faultlens.base.secrets import mask_secrets
from faultlens.base.trace import Trace
from faultlens.llm.backend import Backend
from faultlens.llm.options import AnyModel, Model

if TYPE_CHECKING:
    from faultlens.llm.client import Client


@dataclass(frozen=True)
class Connection:
    """A model's options and its backend, to which nothing has been sent yet."""

    options: Model
    backend: Backend | None  # None in a dry run, which so needs neither a key nor an SDK

    def client(self, trace: Trace) -> "Client":
        from faultlens.llm.client import Client  # it loads pydantic and jinja2, which a run with no model is spared

        return Client(self.backend, self.options, trace)


def connect(model: AnyModel | None) -> Connection | None:
    """Call it before a trace is opened for writing: that may be the one to replay."""
    if model is None:
        return None
    options = model if isinstance(model, Model) else Model(model)
    if isinstance(options.backend, str):
        return Connection(options, _installed_backend(options.backend, options))
    return Connection(options, None if options.dry_run else options.backend)


def _installed_backend(spelling: str, options: Model) -> Backend | None:
    from importlib.metadata import entry_points

    kind, _, name = spelling.partition(":")
    installed = {entry.name: entry for entry in entry_points(group="faultlens.backends")}
    if not name:
        raise FaultlensError(
            f"--model {spelling!r} is not of the form BACKEND:NAME.",
            f"Put one of these before a colon and the model's name: {', '.join(sorted(installed))}.",
        )
    if kind not in installed:
        raise FaultlensError(f"There is no backend named {kind!r}.", suggestion(kind, installed))
    try:
        return None if options.dry_run else installed[kind].load()(name, options.base_url)
    except FaultlensError:
        raise
    except Exception as error:  # a plug-in can raise anything
        raise FaultlensError(
            mask_secrets(f"The backend {kind!r} did not start: {type(error).__name__}: {error}."),
            f"Check --base-url, and the package that provides {installed[kind].module}.",
        ) from None
