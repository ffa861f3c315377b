"""The entry point, loaded with `-p`: shapes the pytest session to the supervisor's plan. PYTEST_DONT_REWRITE

A plan holds `timeout`; `repeat`, true for every session but the first; `only`, the tests to run in order, or
null for all; `skip`, the files not to collect; `requests`, the descriptor on which a spare gets its work, or
null; and `seed`, that of pytest-randomly in the first session.
"""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any

import pytest

from . import FOLDER_VARIABLE, forks
from .monitoring import free_tool_ids
from .observer import Observer
from .plans import read_plan

_folder = os.environ[FOLDER_VARIABLE]
_plan = read_plan(_folder)
_observer = Observer(_folder, _plan)
_spares: list[int] = []
if free_tool_ids():  # now, before other plug-ins import the project; the older tracers must wait for pytest-cov
    _observer.recorder.start(must_survive_crash=True)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Iterator[None]:
    options = early_config.known_args_namespace
    if _plan["repeat"]:
        options.cov_source = []
    if not getattr(options, "cov_source", None):
        _observer.recorder.start(must_survive_crash=_plan["repeat"])
    _observer.stream.report_death()
    loading = _observer.begin("conftest.py", collecting=True, shared=[])
    outcome: Any = yield
    if outcome.excinfo and type(outcome.excinfo[1]).__name__ == "ConftestImportFailure":
        loading.failure = _observer.failure(outcome.excinfo[1], "collect")
    _observer.end(loading)
    _observer.recorder.start(must_survive_crash=_plan["repeat"])


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    whole_run = {"maxfail": 0, "continue_on_collection_errors": True, "stepwise": False, "stepwise_skip": False}
    unattended = {"usepdb": False, "trace": False}
    vars(config.option).update(whole_run, **unattended)
    if _plan["repeat"]:
        in_one_process = {"dist": "no", "tx": [], "numprocesses": 0}
        no_reports = {"xmlpath": None, "htmlpath": None, "report_log": None, "json_report": False, "basetemp": None}
        vars(config.option).update(in_one_process, **no_reports, lf=False, cacheclear=False)
        if _plan["seed"] is not None:
            config.option.randomly_seed = _plan["seed"]
    config.pluginmanager.register(_observer, "faultlens-observer")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: Any) -> None:
    plugins = session.config.pluginmanager
    _observer.stream.report_death()  # again, since pytest has pointed faulthandler elsewhere
    if _plan["repeat"]:
        _keep_apart(session.config, _folder)
        if plugins.has_plugin("lfplugin"):
            plugins.unregister(name="lfplugin")
    if not plugins.has_plugin("dsession"):  # xdist's workers are not children of a test
        _observer.recorder.record_children()


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: Any) -> Any:
    if collector.nodeid in _plan["skip"] or _is_unneeded_file(collector):
        from _pytest.reports import CollectReport

        return CollectReport(collector.nodeid, "passed", None, [])
    return None


def _is_unneeded_file(collector: Any) -> bool:
    if not _plan["only"] or not isinstance(collector, pytest.File) or collector.nodeid.endswith("__init__.py"):
        return False
    if any("::" in str(argument) for argument in collector.config.args):  # pytest insists on finding those
        return False
    return not any(name.startswith(collector.nodeid) for name in _plan["only"])


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(items: list[Any]) -> Iterator[None]:
    yield
    if _plan["only"] is not None:
        by_id = {item.nodeid: item for item in items}
        items[:] = [by_id[name] for name in _plan["only"] if name in by_id]


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: Any) -> bool | None:
    config = session.config
    uses_xdist = hasattr(config, "workerinput") or config.pluginmanager.has_plugin("dsession")
    if _plan["requests"] is None or uses_xdist:
        return None
    if session.items and forks.can_fork():
        with contextlib.suppress(OSError):  # no memory for a fork: the supervisor starts pytest again instead
            _spares.append(forks.start_spare(_observer, _plan["requests"], functools.partial(_run_again, session)))
    return True if _plan["repeat"] else None  # a later session with requests is there only to serve them


def _run_again(session: Any, folder: str, names: list[str]) -> None:
    _keep_apart(session.config, folder)
    by_id = {item.nodeid: item for item in session.items}
    session.items = [by_id[name] for name in names if name in by_id]
    for item, following in zip(session.items, [*session.items[1:], None]):
        session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)


def _keep_apart(config: Any, folder: str) -> None:
    """A second run of a test must not disturb the temporary folders or the coverage figures of the first."""
    for name in [name for name in os.environ if name.startswith(("COV_CORE_", "COVERAGE_PROCESS_"))]:
        del os.environ[name]
    factory = getattr(config, "_tmp_path_factory", None)
    if factory is not None and factory._basetemp is None:
        from pathlib import Path

        factory._given_basetemp = Path(folder, "tmp")


@pytest.hookimpl(tryfirst=True)
def pytest_unconfigure(config: Any) -> None:
    if _observer.recorder.is_child:
        return
    _observer.recorder.switch(_observer.recorder.segment)
    if not hasattr(config, "workerinput"):
        _observer.send("finished")
    forks.wait_for(_spares)


def pytest_sessionfinish(exitstatus: int) -> None:
    _observer.send("status", status=int(exitstatus))
