"""What a test process tells its supervisor: a line of JSON for each event, and its stack if it dies."""

from __future__ import annotations

import faulthandler
import os
import sys
from io import FileIO
from json import JSONEncoder
from typing import Any, NoReturn

real_exit = os._exit
_encode = JSONEncoder(default=str).encode


class Stream:
    def __init__(self, stem: str) -> None:
        self._pid = os.getpid()
        self._events = FileIO(f"{stem}.events", "a")
        self._stack = FileIO(f"{stem}.stack", "a")

    def send(self, event: str, **fields: Any) -> None:
        self._events.write(_encode({"event": event, **fields}).encode() + b"\n")

    def close(self) -> None:
        self._events.close()
        self._stack.close()

    def report_death(self) -> None:
        """Leave the stack behind on a fatal signal, on the supervisor's abort and on `os._exit`."""
        faulthandler.enable(self._stack, all_threads=True)
        if os._exit != self._exit:
            self._next_exit = os._exit  # coverage.py may have wrapped it too
            os._exit = self._exit
        if sys.platform != "win32":
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))

    def expect_within(self, seconds: float) -> None:
        """Windows has no signal that asks for a stack, so there it is written just before the time is up."""
        if sys.platform == "win32":
            faulthandler.dump_traceback_later(0.9 * seconds, file=self._stack)

    def _exit(self, status: int) -> NoReturn:
        if os.getpid() == self._pid:
            self._stack.write(f"Exit: os._exit({status})\n".encode())
            faulthandler.dump_traceback(self._stack, all_threads=False)
        self._next_exit(status)
