"""The entry point under pytest, loaded with `-p`: shapes the run to the session's request. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from .files import has_imported_editable_code
from .monitoring import free_tool_ids
from .protocol import Finished
from .pytest_hooks import PytestHooks
from .reporter import start_reporting
from .servers import leave_threads_behind, server_for
from .system import os

_reporter = start_reporting()
_setup, _recorder = _reporter.setup, _reporter.recorder
_hooks = PytestHooks(_reporter)
_is_later_run = _setup.request.tests is not None
_leaves_reports = not _is_later_run and not _setup.reused and bool(_setup.request.observers)
_server = server_for(_reporter)
_exit_statuses = [0]
if free_tool_ids():  # now, before other plug-ins import the project; the older tracers must wait for pytest-cov
    _recorder.start(must_survive_crash=True)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Iterator[None]:
    options = early_config.known_args_namespace
    if _setup.focus is not None and _holds_test_files(Path(_setup.focus), early_config.getini("python_files")):
        args.insert(0, os.path.join(".", _setup.focus))
        options.file_or_dir.insert(0, args[0])
    if not _leaves_reports:
        options.cov_source = []
    if not getattr(options, "cov_source", None):
        _recorder.start(must_survive_crash=_is_later_run)
    _reporter.report_death()
    _reporter.may_wait = _setup.reports_libraries and not has_imported_editable_code()
    loading = _reporter.begin("conftest.py", collecting=True, shared=[])
    outcome: Any = yield
    if outcome.excinfo and type(outcome.excinfo[1]).__name__ == "ConftestImportFailure":
        loading.failure = _reporter.failure(outcome.excinfo[1], "collect")
    _reporter.end(loading)
    _recorder.start(must_survive_crash=_is_later_run)


def _holds_test_files(path: Path, patterns: list[str]) -> bool:
    files = path.rglob("*.py") if path.is_dir() else [path]
    return any(file.absolute().match(pattern) for file in files for pattern in patterns)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    whole_run = {"maxfail": 0, "continue_on_collection_errors": True, "stepwise": False, "stepwise_skip": False}
    unattended = {"usepdb": False, "trace": False}
    vars(config.option).update(whole_run, **unattended)
    if not _leaves_reports:
        vars(config.option).update(xmlpath=None, htmlpath=None, report_log=None, json_report=False, basetemp=None)
        vars(config.option).update(lf=False, cacheclear=False)
    if _is_later_run or _setup.needs_no_workers:
        vars(config.option).update(dist="no", tx=[], numprocesses=0, tbstyle="no")
    if _is_later_run:
        if _setup.order_seed is not None:
            config.option.randomly_seed = _setup.order_seed
        config.add_cleanup(functools.partial(leave_threads_behind, _reporter))
    config.pluginmanager.register(_hooks, "faultlens-hooks")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: Any) -> None:
    plugins = session.config.pluginmanager
    _reporter.report_death()  # again, since pytest has pointed faulthandler elsewhere
    if not _leaves_reports and hasattr(session.config, "cache"):
        session.config.cache._cachedir = Path(_reporter.folder, "cache")
    if not plugins.has_plugin("dsession"):  # xdist's workers are not children of a test
        _recorder.record_children()


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: Any) -> Any:
    if collector.nodeid in _setup.skipped_files or _is_unneeded_file(collector):
        from _pytest.reports import CollectReport

        return CollectReport(collector.nodeid, "passed", None, [])
    return None


def _is_unneeded_file(collector: Any) -> bool:
    wanted, path = _setup.request.tests, collector.nodeid
    if wanted is None or _setup.only_serves or not isinstance(collector, pytest.File) or path.endswith("__init__.py"):
        return False
    if any("::" in str(argument) for argument in collector.config.args):  # pytest insists on finding those
        return False
    return not any(name.startswith(path) or path.startswith(name) for name in wanted)


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: Any) -> bool | None:
    """A whole run is left to pytest."""
    run_tests = functools.partial(_run_requested, session)
    uses_xdist = hasattr(session.config, "workerinput") or session.config.pluginmanager.has_plugin("dsession")
    if _server is not None and session.items and not uses_xdist:
        _server.start(run_tests, _changeable_parts(session.items))
    if not _is_later_run:
        return None
    if not _setup.only_serves:
        run_tests()
    return True


def _changeable_parts(items: list[Any]) -> Iterator[Any]:
    """A test's parameters, the instance of its class, and a doctest's variables."""
    for item in items:
        yield getattr(getattr(item, "callspec", None), "params", None)
        yield vars(item).get("_instance") or getattr(vars(item).get("_obj"), "__self__", None)
        yield getattr(item, "dtest", None)


def _run_requested(session: Any) -> None:
    _forget_coverage()
    factory: Any = getattr(session.config, "_tmp_path_factory", None)
    has_own_folders = factory is not None and factory._basetemp is None
    if has_own_folders:  # or it would push the first run's folders out
        factory._given_basetemp = Path(_reporter.folder, "tmp")
    items = {_hooks.id_of(item): item for item in (*_hooks.found, *session.items)}

    def run_test(name: str, following: str | None) -> None:
        item = items[name]
        item._report_sections.clear()  # its output in an earlier trial
        item.repr_failure = item._repr_failure_py = lambda *_, **__: "failed"  # rendering costs more than most tests
        session.config.hook.pytest_runtest_protocol(item=item, nextitem=following and items[following])

    _reporter.run_requested(items, run_test)
    with contextlib.suppress(Exception):
        session._setupstate.teardown_exact(None)  # for a run that has stopped early
    if has_own_folders:
        factory._basetemp = None


def _forget_coverage() -> None:
    """The children of a later run must not add to pytest-cov's figures for the first."""
    for name in [name for name in os.environ if name.startswith(("COV_CORE_", "COVERAGE_PROCESS_"))]:
        del os.environ[name]


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: Any, exitstatus: int) -> None:
    _exit_statuses.append(int(session.exitstatus if _setup.reused else exitstatus))


@pytest.hookimpl(tryfirst=True)
def pytest_unconfigure(config: Any) -> None:
    if _recorder.is_child:
        return
    _recorder.switch(_recorder.segment)
    if not hasattr(config, "workerinput"):
        _reporter.send(Finished(_exit_statuses[-1]))
    if _server is not None:
        _server.wait()
    if _is_later_run:
        gc.freeze()  # pytest would collect garbage several times, for warnings that only the first run reports
