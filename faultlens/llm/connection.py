"""Gets a model ready before any work is done, so that a missing key or SDK costs no test run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from faultlens.base.trace import Trace
from faultlens.llm.backend import Backend
from faultlens.llm.options import AnyModel, Model

if TYPE_CHECKING:
    from faultlens.llm.client import Client

_MANY_CALLS = 12


@dataclass(frozen=True)
class Connection:
    options: Model
    backend: Backend | None  # None in a dry run

    def client(self, trace: Trace) -> "Client":
        from faultlens.llm.client import Client

        return Client(self.backend, self.options, trace)


def connect(model: AnyModel | None) -> Connection | None:
    """Call it before a trace is opened for writing: that may be the one to replay."""
    if model is None:
        return None
    from faultlens.llm.backends.registry import load_backend

    options = model if isinstance(model, Model) else Model(model)
    return Connection(options, load_backend(options))


def announcement(client: "Client", calls: int, announce: Callable[[str], None]) -> None:
    """Before a large job."""
    most = client.options.max_calls
    if calls > min(_MANY_CALLS, most):
        limit = f" --max-calls stops it at {most:,}, and a later run goes on from there." * (calls > most)
        announce(f"This takes {calls:,} calls to {client.name}, less those that are in the reply cache.{limit}")
