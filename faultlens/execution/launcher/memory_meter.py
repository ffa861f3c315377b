"""Holds changed code to its limit on memory from outside, since macOS and Windows have no `setrlimit` for that."""

import contextlib
import time

from faultlens.execution.launcher.process_group import ProcessGroup
from faultlens.execution.probe.faultlens_probe.protocol import MEMORY_BYTES

_SECONDS_BETWEEN_READINGS = 0.2  # most trials are over before the first


class MemoryMeter:
    """Measures a group of processes during one run."""

    def __init__(self, group: ProcessGroup) -> None:
        self._group = group
        self._last_reading = time.monotonic()

    def kill_if_past_limit(self) -> bool:
        if time.monotonic() - self._last_reading < _SECONDS_BETWEEN_READINGS:
            return False
        import psutil

        self._last_reading = time.monotonic()
        for process in self._group.processes():
            with contextlib.suppress(psutil.Error):
                memory = process.memory_info()  # only Windows also tells what is paged out
                if max(memory.rss, getattr(memory, "private", 0)) > MEMORY_BYTES:
                    self._group.kill()
                    return True
        return False
