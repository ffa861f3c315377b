"""Lets jobs wait for the model side by side, while only one at a time does anything else.

So the index, the budgets, the trace and the test runner need no locks of their own.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

_T = TypeVar("_T")
_POLL_SECONDS = 0.1


class Scheduler:
    """Runs up to `width` jobs in threads. A job holds the one lock, except while it waits."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._turn = threading.Lock()
        self._thread = threading.local()
        self._is_cancelled = False

    def run_all(self, jobs: Sequence[Callable[[], _T]]) -> list[_T]:
        if len(jobs) < 2 or self._width == 1 or self._is_in_a_job:
            return [job() for job in jobs]
        waiting = enumerate(jobs)
        with ThreadPoolExecutor(self._width) as pool:
            try:
                results = dict(pool.map(self._next_in_turn, [waiting] * len(jobs)))
            except BaseException:
                self._is_cancelled = True
                raise
        return [results[index] for index in range(len(jobs))]

    def wait_for(self, call: Callable[[], _T], seconds: float) -> _T | None:
        """The result of a call in a thread of its own, or None if time runs out: the thread is then left behind."""
        results, done = list[_T](), threading.Event()

        def run() -> None:
            try:
                results.append(call())
            finally:
                done.set()

        threading.Thread(target=run, daemon=True).start()
        self.wait(done, seconds)
        return results[0] if results else None

    def wait(self, event: threading.Event, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        if self._is_in_a_job:
            self._turn.release()
        try:
            while (left := deadline - time.monotonic()) > 0 and not event.wait(min(left, _POLL_SECONDS)):
                if self._is_cancelled:
                    raise CancelledError
        finally:
            if self._is_in_a_job:
                self._turn.acquire()

    @property
    def _is_in_a_job(self) -> bool:
        return hasattr(self._thread, "is_worker")

    def _next_in_turn(self, waiting: Iterator[tuple[int, Callable[[], _T]]]) -> tuple[int, _T]:
        """The lock is not fair, so the job is taken once it is held: a budget must go to the first jobs."""
        self._thread.is_worker = True
        with self._turn:
            index, job = next(waiting)
            return index, job()
