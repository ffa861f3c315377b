"""Follows a run until it ends, and aborts whatever runs past its time."""

import time
from collections.abc import Callable
from typing import Protocol

from faultlens.base.cancelling import raise_if_cancelled
from faultlens.execution.events import ProcessLog, RunLog
from faultlens.execution.launcher.memory_meter import MemoryMeter
from faultlens.execution.probe.faultlens_probe.protocol import Collected

_POLL_SECONDS = (0.004, 0.15)  # short runs are noticed at once, and long ones cost next to nothing
_LEAST_SECONDS_TO_COLLECT = 15.0  # a short limit for tests says nothing about the time that imports need
_LEAST_SECONDS_OF_SILENCE = 300.0  # outside tests: plug-ins at work, such as a long coverage report
_SECONDS_TO_LEAVE_A_STACK = 2.0


class Abort(Protocol):
    """Ends a process, which leaves its stack unless `at_once`. It returns False if the process was gone already."""

    def __call__(self, process: ProcessLog, *, at_once: bool) -> bool: ...


def follow(
    log: RunLog,
    status_after: Callable[[float], int | None],
    abort: Abort,
    progress: Callable[[str], None] | None = None,
    *,
    until: type | None = None,
    meter: MemoryMeter | None = None,
) -> None:
    """Returns when `status_after`, given the seconds to wait, has an exit status, or an event of type `until` comes."""
    started = last_news = now = time.monotonic()
    while True:
        log.status = status_after(min(max((now - started) / 20, _POLL_SECONDS[0]), _POLL_SECONDS[1]))
        raise_if_cancelled()
        now = time.monotonic()
        if log.catch_up():
            last_news = now
        if log.status is not None or (until is not None and log.latest(until) is not None):
            return
        longest = max((process.running.limit for process in log.processes if process.running), default=0)
        if now - last_news > max(_LEAST_SECONDS_OF_SILENCE, 2 * longest):
            log.went_silent = True
            return
        for process in log.processes:
            _enforce_limit(process, now, abort)
        if meter is not None and meter.kill_if_past_limit():
            log.ran_out_of_memory = True
        if progress is not None:
            progress(_progress(log))


def _enforce_limit(process: ProcessLog, now: float, abort: Abort) -> None:
    if process.running is None or process.is_gone:
        return
    limit = process.running.limit
    if process.running.collecting:
        limit = max(limit, _LEAST_SECONDS_TO_COLLECT)
    overdue = now - process.running_since - limit
    if overdue > 0 and process.aborted_after is None:
        died_earlier = process.last_stack().startswith(("Exit", "Fatal"))  # an xdist worker, since replaced
        if died_earlier or not abort(process, at_once=False):
            process.is_gone = True
        else:
            process.aborted_after = limit
    elif overdue > _SECONDS_TO_LEAVE_A_STACK:
        abort(process, at_once=True)
        process.is_gone = True


def _progress(log: RunLog) -> str:
    if (collected := log.latest(Collected)) is None:
        return "Collecting tests"
    done = f"Running tests: {sum(process.tests_done for process in log.processes)} of {len(collected.ids)}"
    failed = sum(process.tests_failed for process in log.processes)
    return f"{done}, {failed} failed" if failed else done
