"""Runs tests again without starting pytest again.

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
from typing import Any

from .observer import Observer
from .stream import real_exit


def can_fork() -> bool:
    # Threads do not survive a fork, and macOS's system libraries are not safe after one.
    return sys.platform == "linux" and threading.active_count() == 1


def start_spare(session: Any, observer: Observer, requests: int) -> int:
    """Returns the spare's pid. It ends when the supervisor closes `requests`."""
    spare = _fork(observer)
    if spare == 0:
        try:
            _serve(session, observer, requests)
        finally:
            real_exit(0)
    observer.send("serving")
    return spare


def keep_apart(config: Any, folder: str) -> None:
    """A second run of a test must not disturb the temporary folders or the coverage figures of the first."""
    for name in [name for name in os.environ if name.startswith(("COV_CORE_", "COVERAGE_PROCESS_"))]:
        del os.environ[name]
    factory = getattr(config, "_tmp_path_factory", None)
    if factory is not None and factory._basetemp is None:
        from pathlib import Path

        factory._given_basetemp = Path(folder, "tmp")


def _fork(observer: Observer) -> int:
    observer.recorder.switch(observer.recorder.segment)
    observer.recorder.forks_are_children = False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about threads that only native libraries know of
            return os.fork()
    finally:
        observer.recorder.forks_are_children = True


def _serve(session: Any, observer: Observer, requests: int) -> None:
    observer.recorder.stand_aside()
    gc.freeze()  # or a collection in each fork would copy every page
    with open(requests, "rb") as lines:
        for line in lines:
            folder = json.loads(line)
            fork = _fork(observer)
            if fork == 0:
                try:
                    _run_request(session, observer, folder)
                except BaseException:
                    traceback.print_exc()
                finally:
                    real_exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
            with open(os.path.join(folder, "status"), "w") as file:
                file.write(f"{status}\n")


def _run_request(session: Any, observer: Observer, folder: str) -> None:
    with open(os.path.join(folder, "plan"), "rb") as file:
        plan = json.load(file)
    keep_apart(session.config, folder)
    observer.open(folder, plan)
    observer.stream.report_death()
    observer.recorder.start(must_survive_crash=True)
    observer.recorder.record_children()
    by_id = {item.nodeid: item for item in session.items}
    session.items = [by_id[name] for name in plan["only"] if name in by_id]
    with contextlib.suppress(KeyboardInterrupt):
        for item, following in zip(session.items, [*session.items[1:], None]):
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
