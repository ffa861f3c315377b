"""Tries candidate patches on collected tests, whatever runs them.

A plan holds the project's `root`, the `timeout` of a test, and either one `trial`, or the `pipes` on which
trials arrive and replies leave. Each trial that arrives runs in a fork of the collected session.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import signal
import sys
import threading
import warnings
from typing import Any, Callable, NamedTuple, NoReturn

from . import FOLDER_VARIABLE
from .guard import watch_effects
from .plans import read_plan
from .swapping import LiveFunctions, Unswappable, imported_files

_exit, _write, _encode = os._exit, os.write, json.JSONEncoder().encode  # a test may replace them
FOLDER = os.environ[FOLDER_VARIABLE]
PLAN = read_plan(FOLDER)
_replies = PLAN["pipes"][1] if "pipes" in PLAN else os.open(os.path.join(FOLDER, "replies"), os.O_WRONLY | os.O_CREAT)
_DONE, _UNSWAPPABLE = 70, 71  # a fork's exit statuses
_CPU_SECONDS_TO_COLLECT = 20
_WAITING_FACTOR = 20  # a deadlock uses no CPU time, so the clock has a limit too


class Suite(NamedTuple):
    tests: dict[str, Any]
    passes: Callable[[Any, Any], bool]  # runs a test, given the one that follows it or None
    tear_down: Callable[[], None]


def _send(**event: Any) -> None:
    _write(_replies, _encode(event).encode() + b"\n")


def limit_collection() -> None:
    if "trial" in PLAN:  # a changed module may loop when it is imported
        _limit(_CPU_SECONDS_TO_COLLECT, 0)


def run_trials(suite: Suite, *, may_fork: bool) -> None:
    if "trial" in PLAN:
        _run(suite, PLAN["trial"])
        _send(end="done")
        _limit(_CPU_SECONDS_TO_COLLECT, PLAN["timeout"])  # for the runner to clean up in
    elif may_fork and threading.active_count() == 1:  # threads do not survive a fork
        _serve(suite)


def leave() -> NoReturn:
    """At once, since a test may have left threads running."""
    _exit(0)


def _serve(suite: Suite) -> None:
    functions = LiveFunctions(PLAN["root"])
    gc.freeze()  # or each fork's collector would touch, and so copy, every page
    _send(end="done", imported=imported_files(PLAN["root"]))
    with open(PLAN["pipes"][0], "rb") as requests:
        for line in requests:
            trial = json.loads(line)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about threads that only native libraries know of
                fork = os.fork()
            if fork == 0:
                _try(suite, functions, trial)
            status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
            with contextlib.suppress(OSError):
                os.killpg(fork, signal.SIGKILL)
            endings = {_DONE: "done", _UNSWAPPABLE: "unswappable", -signal.SIGPROF: "timeout"}
            _send(end={**endings, -signal.SIGALRM: "timeout"}.get(status, "crash"))


def _try(suite: Suite, functions: LiveFunctions, trial: dict[str, Any]) -> None:
    status = 1
    try:
        os.setpgid(0, 0)
        watch_effects(PLAN["root"], lambda effect: _send(effect=effect))
        if trial["swap"]:
            functions.swap(trial["swap"])
        _run(suite, trial)
        status = _DONE
    except Unswappable:
        status = _UNSWAPPABLE
    finally:
        _exit(status)


def _run(suite: Suite, trial: dict[str, Any]) -> None:
    items = suite.tests
    chosen = [(found, seconds) for name, seconds in trial["tests"] for found in _meant(name, items)]
    passes = failures = 0
    for (name, seconds), (following, _) in zip(chosen, [*chosen[1:], ("", 0)]):
        _send(began=name)
        _limit(seconds, min(PLAN["timeout"], _WAITING_FACTOR * seconds))
        if name in items and suite.passes(items[name], items.get(following)):
            _send(passed=name)
            passes += 1
        else:
            failures += 1
            if trial["strict"] or (not passes and failures >= trial["patience"]):
                break
    with contextlib.suppress(Exception):
        suite.tear_down()


def _meant(name: str, items: dict[str, Any]) -> list[str]:
    if name in items:
        return [name]
    return [other for other in items if not name or other.startswith((f"{name}::", f"{name}/"))] or [name]


def _limit(cpu_seconds: float, seconds: float) -> None:
    """The signals end the process even inside native code. CPU time is the same however busy the machine is."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        signal.setitimer(signal.ITIMER_REAL, seconds)
