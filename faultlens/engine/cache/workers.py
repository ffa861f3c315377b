"""Spreading files over worker processes.

The workers are fresh interpreters on pipes. Forking is unsafe in a program with threads, and multiprocessing's
other ways to start a worker run the caller's script again.
"""

import contextlib
import marshal
import os
import sys
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

from faultlens.engine.cache.building import Builder, FileFailure, Job, build_file, collector_paused

_BYTES_PER_WORKER = 250_000  # less source than this is done before a worker has started
_BYTES_PER_BATCH = 100_000
_MAX_WORKERS = 8
_START = "import sys; sys.path[:] = sys.argv[1:]; from faultlens.engine.cache.building import serve; serve()"
_WORKER_GONE = (OSError, EOFError, ValueError, TypeError)


def build_files(jobs: Sequence[Job], builders: Sequence[Builder]) -> dict[str, list[bytes]]:
    """Each file's outcomes, in the order of the builders that its job names."""
    outcomes: dict[str, list[bytes]] = {}
    count = min(usable_cores(), _MAX_WORKERS, len(jobs), sum(len(job[1]) for job in jobs) // _BYTES_PER_WORKER)
    if count > 1 and sys.executable:
        batches = _batches(jobs)
        threads = [threading.Thread(target=_feed, args=(batches, builders, outcomes)) for _ in range(count)]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        finally:
            batches.clear()  # after an interrupt, the threads end with their current batch
    for job in jobs:
        if job[0] not in outcomes:  # a small run, or no worker could start
            with collector_paused():
                outcomes[job[0]] = build_file(job, builders)
    return outcomes


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _batches(jobs: Sequence[Job]) -> deque[list[Job]]:
    """Largest files first, so that the workers finish together."""
    batches: deque[list[Job]] = deque()
    room = 0
    for job in sorted(jobs, key=lambda job: -len(job[1])):
        if room <= 0:
            batches.append([])
            room = _BYTES_PER_BATCH
        batches[-1].append(job)
        room -= len(job[1]) + 500
    return batches


def _feed(batches: deque[list[Job]], builders: Sequence[Builder], outcomes: dict[str, list[bytes]]) -> None:
    while batches:
        try:
            with contextlib.closing(_AnalysisWorker()) as worker:
                worker.ask([(build.__module__, build.__name__, options) for build, options in builders])
                _drain(worker, batches, outcomes)
        except _WORKER_GONE:
            return


def _drain(worker: "_AnalysisWorker", batches: deque[list[Job]], outcomes: dict[str, list[bytes]]) -> None:
    """Run batches until none is left or the worker dies."""
    while True:
        try:
            batch = batches.popleft()
        except IndexError:
            return
        try:
            outcomes.update(zip([job[0] for job in batch], worker.ask(batch), strict=True))
        except _WORKER_GONE:
            if len(batch) > 1:
                batches.extend([job] for job in batch)  # one by one, to find the file to blame
            else:
                path, _, wanted = batch[0]
                outcomes[path] = [FileFailure("the process that analysed it died", "crash").outcome()] * len(wanted)
            return


class _AnalysisWorker:
    """A process that runs `serve`."""

    def __init__(self) -> None:
        import subprocess

        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *filter(None, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def ask(self, request: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        marshal.dump(request, self._process.stdin)
        self._process.stdin.flush()
        return marshal.load(self._process.stdout)

    def close(self) -> None:
        with contextlib.suppress(OSError), self._process:
            self._process.kill()
