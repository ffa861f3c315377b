"""Starts a runner that is built on unittest, as Python would: `record|try limited|unlimited RUNNER [ARGUMENT...]`."""

from __future__ import annotations

import functools
import os
import runpy
import sys
from importlib import import_module
from typing import Any

from .forks import open_descriptors
from .suites import Driver, intercept_suites, name_tests


class _Tried(BaseException):
    """Unwinds the runner, so that it drops the databases that it made."""


def _run_the_runner() -> None:
    name = sys.argv[0]
    if name.endswith(".py"):
        sys.path[0] = os.path.dirname(os.path.realpath(name))
        runpy.run_path(os.path.abspath(name), run_name="__main__")
    else:
        runpy.run_module(name, run_name="__main__", alter_sys=True)


def _try(descriptors_at_start: set[str], tests: list[Any]) -> None:
    from . import trials

    named: dict[str, Any] = {}
    name_tests(tests, trials.PLAN["root"], named)
    driver = Driver()

    def passes(test: Any, following: Any) -> bool:
        driver.run_test(test, following)
        return driver.ending == "passed"

    may_fork = open_descriptors() <= descriptors_at_start
    try:
        trials.run_trials(trials.Suite(named, passes, lambda: driver.tear_down(None)), may_fork=may_fork)
    finally:
        raise _Tried


if __name__ == "__main__":
    _job, _limits, *sys.argv = sys.argv[1:]
    os.environ["DJANGO_TEST_PROCESSES"] = "1"  # tests in other processes would have no names
    if _limits == "limited":
        import_module(f"{__package__}.limits")
    if _job == "record":
        from .unittest_recording import record

        record(_run_the_runner)
    else:
        from .trials import leave, limit_collection

        limit_collection()
        intercept_suites(functools.partial(_try, open_descriptors()))
        try:
            _run_the_runner()
        except _Tried:
            leave()
