"""Runs a command and counts the CPU time of all its descendants, those that a sandbox leaves as orphans too."""

import contextlib
import ctypes
import os
import subprocess
import time
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def timed(command: list, root: Path, timeout: float) -> tuple[subprocess.CompletedProcess, dict[str, float]]:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    before, started = os.times(), time.perf_counter()
    done = subprocess.run(["timeout", "-k", "5", str(timeout), *command], cwd=root, env=env, capture_output=True)
    seconds = time.perf_counter() - started
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return done, {"seconds": round(seconds, 1), "cpu": round(cpu, 1), "load": round(os.getloadavg()[0], 1)}
