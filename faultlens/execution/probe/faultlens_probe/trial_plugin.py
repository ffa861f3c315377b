"""Loaded with `-p` to try candidate patches under pytest, with nothing recorded. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import pytest

from .trials import FOLDER, PLAN, Suite, leave, limit_collection, run_trials

_reports: list[Any] = []
_UNNEEDED_PLUGINS = ("lfplugin", "nfplugin", "stepwiseplugin")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Iterator[None]:
    early_config.known_args_namespace.cov_source = []
    limit_collection()
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    in_one_process = {"dist": "no", "tx": [], "numprocesses": 0}
    unattended = {"usepdb": False, "trace": False, "lf": False, "stepwise": False, "maxfail": 0, "tbstyle": "no"}
    vars(config.option).update(in_one_process, **unattended, basetemp=os.path.join(FOLDER, "tmp"))


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: Any) -> Any:
    """For one trial, only the files that hold its tests are imported."""
    is_file = isinstance(collector, pytest.File) and not collector.nodeid.endswith("__init__.py")
    if "trial" not in PLAN or not is_file or any("::" in str(argument) for argument in collector.config.args):
        return None
    names = [name for name, _ in PLAN["trial"]["tests"]]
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
        run_trials(Suite(items, _passes, lambda: session._setupstate.teardown_exact(None)), may_fork=True)
    finally:
        leave()


def _passes(item: Any, following: Any) -> bool:
    item.repr_failure = item._repr_failure_py = lambda *_, **__: "failed"  # rendering costs more than most tests
    _reports.clear()
    item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
    ran = any(report.when == "call" and report.passed and not hasattr(report, "context") for report in _reports)
    return ran and not any(report.failed for report in _reports)
