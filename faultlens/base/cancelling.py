"""Lets one thread cancel the long work of another, which stops at its next check and cleans up as after Ctrl-C."""

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar

_REQUEST: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)


class Cancelled(BaseException):
    """Like KeyboardInterrupt, it passes through handlers of errors."""


@contextlib.contextmanager
def cancelled_by(request: threading.Event) -> Iterator[None]:
    token = _REQUEST.set(request)
    try:
        yield
    finally:
        _REQUEST.reset(token)


def raise_if_cancelled() -> None:
    if (request := _REQUEST.get()) is not None and request.is_set():
        raise Cancelled
