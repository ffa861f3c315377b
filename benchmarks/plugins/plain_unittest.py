"""Runs a module or a script that runs unittest's suites, and writes each test's outcome to $PLAIN_OUTCOMES."""

import json
import os
import runpy
import sys
import unittest

destination = os.environ.pop("PLAIN_OUTCOMES")
outcomes = {}


def listen(method, outcome):
    original = getattr(unittest.TestResult, method)

    def noting(self, test, *details):
        is_passing_subtest = method == "addSubTest" and details[1] is None
        name = getattr(test, "test_case", test).id()
        if not is_passing_subtest and outcomes.get(name) != "failed":
            outcomes[name] = outcome
        return original(self, test, *details)

    setattr(unittest.TestResult, method, noting)


listen("addSuccess", "passed")
for method in ("addSkip", "addExpectedFailure"):
    listen(method, "skipped")
for method in ("addFailure", "addError", "addSubTest", "addUnexpectedSuccess"):
    listen(method, "failed")

del sys.argv[0]
try:
    if sys.argv[0].endswith(".py"):
        sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")
    else:
        sys.path[0] = os.getcwd()
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
finally:
    with open(destination, "w", encoding="utf-8") as file:
        json.dump({"outcomes": outcomes, "errors": {}}, file)
