"""Watches one execution of tests until it ends, and aborts whatever runs past its time."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from faultlens.execution.processes import abort
from faultlens.execution.workers import Event, Worker

Progress = Callable[[str], None]

_POLL_SECONDS = (0.004, 0.15)  # short executions are noticed at once, and long ones cost next to nothing
_LEAST_SECONDS_TO_COLLECT = 15.0  # a short limit for tests says nothing about the time that imports need
_LEAST_SECONDS_OF_SILENCE = 300.0  # outside tests: plug-ins at work, such as a long coverage report
_SECONDS_TO_LEAVE_A_STACK = 2.0


class Execution:
    """One pytest process with its xdist workers, or one fork of the spare."""

    _worker_type = Worker

    def __init__(self, folder: Path, timeout: float) -> None:
        self.folder = folder
        self.timeout = timeout
        self.workers: list[Worker] = []
        self.status: int | None = None
        self.went_silent = False

    def fact(self, kind: str) -> Event:
        """The first worker's event of that kind; empty if none has sent one."""
        return next((worker.facts[kind] for worker in self.workers if kind in worker.facts), {})

    def watch(self, status: Callable[[], int | None], progress: Progress | None = None) -> None:
        """Returns when `status` gives one, or when pytest has finished and only waits for its spare."""
        started = last_news = time.monotonic()
        while True:
            self.status = status()
            now = time.monotonic()
            if self.catch_up():
                last_news = now
            if self.status is not None or self.fact("finished"):
                return
            if now - last_news > max(_LEAST_SECONDS_OF_SILENCE, 2 * self.timeout):
                self.went_silent = True
                return
            for worker in self.workers:
                self._enforce_limit(worker, now)
            if progress is not None:
                progress(self._progress())
            time.sleep(min(max((now - started) / 20, _POLL_SECONDS[0]), _POLL_SECONDS[1]))

    def catch_up(self) -> bool:
        known = {worker.stem.name for worker in self.workers}
        stems = [name.removesuffix(".events") for name in os.listdir(self.folder) if name.endswith(".events")]
        self.workers += [self._worker_type(self.folder / stem) for stem in sorted(stems) if stem not in known]
        return sum(worker.catch_up() for worker in self.workers) > 0

    def _enforce_limit(self, worker: Worker, now: float) -> None:
        if worker.running is None:
            return
        limit = max(self.timeout, _LEAST_SECONDS_TO_COLLECT) if worker.running["collecting"] else self.timeout
        overdue = now - worker.running_since - limit
        if overdue <= 0 or worker.given_up:
            return
        if worker.aborted_after is None:
            died_earlier = worker.death_notice().startswith(("Exit", "Fatal"))  # an xdist worker, since replaced
            if died_earlier or not abort(worker.pid, at_once=False):
                worker.given_up = True
            else:
                worker.aborted_after = limit
        elif overdue > _SECONDS_TO_LEAVE_A_STACK:
            abort(worker.pid, at_once=True)
            worker.given_up = True

    def _progress(self) -> str:
        if not (collected := self.fact("collected")):
            return "Collecting tests"
        done = sum(worker.tests_done for worker in self.workers)
        failed = sum(worker.tests_failed for worker in self.workers)
        return f"Running tests: {done} of {len(collected['ids'])}" + (f", {failed} failed" if failed else "")
