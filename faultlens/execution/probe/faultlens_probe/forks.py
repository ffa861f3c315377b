"""Runs tests again without starting their runner again.

Right after collection the process forks a spare, which no test has touched. For each request of the
supervisor, the spare forks once more and that fork runs the tests.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import sys
import threading
import traceback
import warnings
from typing import Callable

from . import FOLDER_VARIABLE
from .plans import read_plan
from .stream import real_exit
from .witness import Witness

RunTests = Callable[[str, list[str]], None]  # given a folder of its own, and their ids


def can_fork() -> bool:
    # Threads do not survive a fork, and macOS's system libraries are not safe after one.
    return sys.platform == "linux" and threading.active_count() == 1


def start_spare(witness: Witness, requests: int, run_tests: RunTests) -> int:
    """Returns the spare's pid. It ends when the supervisor closes `requests`."""
    spare = _fork(witness)
    if spare == 0:
        try:
            _serve(witness, requests, run_tests)
        finally:
            real_exit(0)
    witness.send("serving")
    return spare


def wait_for(spares: list[int]) -> None:
    for spare in spares:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(spare, 0)


def open_descriptors() -> set[str]:
    """What they lead to, without the probe's own files. A fork would share a database that a runner has opened."""
    found = set()
    for number in os.listdir("/proc/self/fd") if sys.platform == "linux" else ():
        with contextlib.suppress(OSError):
            found.add(os.readlink(f"/proc/self/fd/{number}"))
    return {one for one in found if not one.startswith((os.environ[FOLDER_VARIABLE], "/dev/"))}


def _fork(witness: Witness) -> int:
    witness.recorder.switch(witness.recorder.segment)
    witness.recorder.forks_are_children = False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about threads that only native libraries know of
            return os.fork()
    finally:
        witness.recorder.forks_are_children = True


def _serve(witness: Witness, requests: int, run_tests: RunTests) -> None:
    witness.recorder.stand_aside()
    gc.freeze()  # or a collection in each fork would copy every page
    with open(requests, "rb") as lines:
        for line in lines:
            folder = json.loads(line)
            fork = _fork(witness)
            if fork == 0:
                try:
                    _run_request(witness, folder, run_tests)
                except BaseException:
                    traceback.print_exc()
                finally:
                    real_exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
            with open(os.path.join(folder, "status"), "w") as file:
                file.write(f"{status}\n")


def _run_request(witness: Witness, folder: str, run_tests: RunTests) -> None:
    plan = read_plan(folder)
    witness.open(folder, plan)
    witness.stream.report_death()
    witness.recorder.start(must_survive_crash=True)
    witness.recorder.record_children()
    with contextlib.suppress(KeyboardInterrupt):
        run_tests(folder, plan["only"])
