"""Loaded with `-p` to try candidate patches, with nothing recorded. PYTEST_DONT_REWRITE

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
from collections.abc import Iterator
from typing import Any

import pytest

from . import FOLDER_VARIABLE
from .guard import watch_effects
from .swapping import LiveFunctions, Unswappable, imported_files

_exit, _write, _encode = os._exit, os.write, json.JSONEncoder().encode  # a test may replace them
_folder = os.environ[FOLDER_VARIABLE]
with open(os.path.join(_folder, "plan"), "rb") as _file:
    _plan = json.load(_file)
_replies = (
    _plan["pipes"][1] if "pipes" in _plan else os.open(os.path.join(_folder, "replies"), os.O_WRONLY | os.O_CREAT)
)
_reports: list[Any] = []
_UNNEEDED_PLUGINS = ("lfplugin", "nfplugin", "stepwiseplugin")
_DONE, _UNSWAPPABLE = 70, 71  # a fork's exit statuses
_CPU_SECONDS_TO_COLLECT = 20
_WAITING_FACTOR = 20  # a deadlock uses no CPU time, so the clock has a limit too


def _send(**event: Any) -> None:
    _write(_replies, _encode(event).encode() + b"\n")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Iterator[None]:
    early_config.known_args_namespace.cov_source = []
    if "trial" in _plan:  # a changed module may loop when it is imported
        _limit(_CPU_SECONDS_TO_COLLECT, 0)
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    in_one_process = {"dist": "no", "tx": [], "numprocesses": 0}
    unattended = {"usepdb": False, "trace": False, "lf": False, "stepwise": False, "maxfail": 0, "tbstyle": "no"}
    vars(config.option).update(in_one_process, **unattended, basetemp=os.path.join(_folder, "tmp"))


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: Any) -> Any:
    """For one trial, only the files that hold its tests are imported."""
    is_file = isinstance(collector, pytest.File) and not collector.nodeid.endswith("__init__.py")
    if "trial" not in _plan or not is_file or any("::" in str(argument) for argument in collector.config.args):
        return None
    names = [name for name, _ in _plan["trial"]["tests"]]
    if any(name.startswith(collector.nodeid) or collector.nodeid.startswith(name) for name in names):
        return None
    from _pytest.reports import CollectReport

    return CollectReport(collector.nodeid, "passed", None, [])


def pytest_runtest_logreport(report: Any) -> None:
    _reports.append(report)


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: Any) -> None:
    items = {item.nodeid: item for item in session.items}
    for name in _UNNEEDED_PLUGINS:
        if session.config.pluginmanager.has_plugin(name):
            session.config.pluginmanager.unregister(name=name)
    try:
        if "trial" in _plan:
            _run(session, items, _plan["trial"])
            _send(end="done")
        elif threading.active_count() == 1:  # threads do not survive a fork
            _serve(session, items)
    finally:
        _exit(0)


def _serve(session: Any, items: dict[str, Any]) -> None:
    functions = LiveFunctions(_plan["root"])
    gc.freeze()  # or each fork's collector would touch, and so copy, every page
    _send(end="done", imported=imported_files(_plan["root"]))
    with open(_plan["pipes"][0], "rb") as requests:
        for line in requests:
            trial = json.loads(line)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about threads that only native libraries know of
                fork = os.fork()
            if fork == 0:
                _try(session, items, functions, trial)
            status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
            with contextlib.suppress(OSError):
                os.killpg(fork, signal.SIGKILL)
            endings = {_DONE: "done", _UNSWAPPABLE: "unswappable", -signal.SIGPROF: "timeout"}
            _send(end={**endings, -signal.SIGALRM: "timeout"}.get(status, "crash"))


def _try(session: Any, items: dict[str, Any], functions: LiveFunctions, trial: dict[str, Any]) -> None:
    status = 1
    try:
        os.setpgid(0, 0)
        watch_effects(_plan["root"], lambda effect: _send(effect=effect))
        if trial["swap"]:
            functions.swap(trial["swap"])
        _run(session, items, trial)
        status = _DONE
    except Unswappable:
        status = _UNSWAPPABLE
    finally:
        _exit(status)


def _run(session: Any, items: dict[str, Any], trial: dict[str, Any]) -> None:
    chosen = [(found, seconds) for name, seconds in trial["tests"] for found in _meant(name, items)]
    passes = failures = 0
    for (name, seconds), (following, _) in zip(chosen, [*chosen[1:], ("", 0)]):
        _send(began=name)
        _limit(seconds, min(_plan["timeout"], _WAITING_FACTOR * seconds))
        if name in items and _passes(items[name], items.get(following)):
            _send(passed=name)
            passes += 1
        else:
            failures += 1
            if trial["strict"] or (not passes and failures >= trial["patience"]):
                break
    with contextlib.suppress(Exception):
        session._setupstate.teardown_exact(None)


def _meant(name: str, items: dict[str, Any]) -> list[str]:
    if name in items:
        return [name]
    return [other for other in items if not name or other.startswith((f"{name}::", f"{name}/"))] or [name]


def _limit(cpu_seconds: float, seconds: float) -> None:
    """The signals end the process even inside native code. CPU time is the same however busy the machine is."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        signal.setitimer(signal.ITIMER_REAL, seconds)


def _passes(item: Any, following: Any) -> bool:
    item.repr_failure = item._repr_failure_py = lambda *_, **__: "failed"  # rendering costs more than most tests
    _reports.clear()
    item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
    ran = any(report.when == "call" and report.passed and not hasattr(report, "context") for report in _reports)
    return ran and not any(report.failed for report in _reports)
