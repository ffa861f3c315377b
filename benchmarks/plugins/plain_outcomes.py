"""A pytest plug-in that writes each test's outcome to the JSON file that $PLAIN_OUTCOMES names.

It has a folder to itself, so that putting it on the path hides no module of the project under test.
"""

import json
import os

destination = os.environ.pop("PLAIN_OUTCOMES", None)  # a pytest that a test starts must not write there too
outcomes = {}
errors = {}


def note(report):
    if report.failed:
        outcomes[report.nodeid] = "failed"
        crash = getattr(report.longrepr, "reprcrash", None)
        errors.setdefault(report.nodeid, crash.message if crash else str(report.longrepr))
    elif outcomes.get(report.nodeid) != "failed":
        outcomes[report.nodeid] = report.outcome


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        note(report)


def pytest_collectreport(report):
    if report.failed:
        note(report)


def pytest_unconfigure():
    if destination:
        with open(destination, "w", encoding="utf-8") as file:
            json.dump({"outcomes": outcomes, "errors": errors}, file)
