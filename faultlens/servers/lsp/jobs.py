"""Long work outside the event loop, with progress that the editor shows and the user can cancel."""

import asyncio
import contextlib
import threading
import time
import uuid
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from faultlens.base.cancelling import Cancelled, cancelled_by, raise_if_cancelled
from faultlens.base.secrets import mask_secrets
from faultlens.execution.options import Progress

_T = TypeVar("_T")
_SECONDS_BETWEEN_REPORTS = 0.2


def in_background(work: Callable[[], _T]) -> "asyncio.Future[_T]":
    """For work that only reads, and so need not be waited for at the end."""
    result: Future[_T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(result)


class Jobs:
    """Runs one job at a time, since two runs of tests would get in each other's way. A new one cancels the last."""

    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self._worker = ThreadPoolExecutor(1)
        self._cancellation = threading.Event()

    async def run(self, title: str, work: Callable[[Progress], _T]) -> _T | None:
        """None if it was cancelled, by the user or by a later job."""
        self.cancel()
        self._cancellation = cancellation = threading.Event()
        loop, last_report = asyncio.get_running_loop(), 0.0
        async with self._progress(title, cancellation) as show:

            def progress(message: str) -> None:
                nonlocal last_report
                raise_if_cancelled()
                if time.monotonic() - last_report > _SECONDS_BETWEEN_REPORTS:
                    last_report = time.monotonic()
                    loop.call_soon_threadsafe(show, mask_secrets(message))

            def run() -> _T | None:
                with contextlib.suppress(Cancelled), cancelled_by(cancellation):
                    raise_if_cancelled()
                    return work(progress)
                return None

            try:
                return await loop.run_in_executor(self._worker, run)
            finally:
                cancellation.set()  # for a request that is cancelled, whose work would go on

    def cancel(self) -> None:
        self._cancellation.set()

    def close(self) -> None:
        """Returns when the tests are gone."""
        self.cancel()
        self._worker.shutdown()

    @contextlib.asynccontextmanager
    async def _progress(self, title: str, cancellation: threading.Event) -> AsyncIterator[Progress]:
        window, bars, token = (
            self._server.client_capabilities.window,
            self._server.work_done_progress,
            str(uuid.uuid4()),
        )
        if window and window.work_done_progress:
            with contextlib.suppress(JsonRpcException):
                await bars.create_async(token)
                bars.begin(token, types.WorkDoneProgressBegin(title, cancellable=True))
                bars.tokens[token].add_done_callback(lambda _cancelled: cancellation.set())

        def show(message: str) -> None:
            if token in bars.tokens:
                bars.report(token, types.WorkDoneProgressReport(cancellable=True, message=message))

        try:
            yield show
        finally:
            if bars.tokens.pop(token, None) is not None:
                bars.end(token, types.WorkDoneProgressEnd())
