"""Why a runner stopped before its first test."""

import re

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.execution.results import Results
from faultlens.execution.runners import PYTEST
from faultlens.execution.runs import Failure, TestRecord
from faultlens.execution.supervisor import Supervisor

_INTERNAL_ERROR, _USAGE_ERROR = 3, 4  # pytest's exit statuses


def startup_failure(results: Results, supervisor: Supervisor) -> TestRecord:
    """No test ran. That is evidence if project code raised, and otherwise an error."""
    output, python, runner = results.output, supervisor.python, supervisor.runner
    if re.search(r"No module named '?pytest'?$", output, re.MULTILINE):
        raise FaultlensError(
            f"pytest is not installed in {python.path}.",
            f"Install it with `{python.path} -m pip install pytest`, or name the project's interpreter with --python. "
            "Tests that need only unittest run with --runner unittest.",
        )
    if raised := supervisor.paths.tracebacks(output.replace("INTERNALERROR> ", "")):
        return TestRecord("pytest start-up", "failed", failure=Failure("collect", tuple(raised)))
    execution = results.execution
    status = execution.fact("status").get("status", execution.status)
    if execution.fact("collected") and status not in (_INTERNAL_ERROR, _USAGE_ERROR):
        raise FaultlensError(
            f"{runner.name} found no tests to run in {supervisor.project.root}.",
            "Check the path, and any selection after `--`. Tests can be named there too: -- tests/",
        )
    if not execution.fact("hello") and "faultlens_probe" in output:
        raise FaultlensError(
            f"{python.path} cannot load the probe:\n{last_lines(output, 3)}",
            "Name an interpreter of Python 3.9 or newer with --python.",
        )
    said = mask_secrets(last_lines(output, 12)) or f"(no output, exit status {status})"
    if "EOFError" in said and "_create_test_db" in said:
        raise FaultlensError(
            f"{runner.name} asks whether to delete a test database that already exists.",
            "After `--`, give it --keepdb to use that database, or --noinput to replace it.",
        )
    raise FaultlensError(
        f"{runner.name} stopped before it ran a test:\n{said}",
        f"Get `{python.path} {runner.spelled}` to run in {supervisor.project.root} with the same arguments."
        + " It must run unittest's suites in its own process." * (runner.name != PYTEST),
    )


def last_lines(output: str, count: int) -> str:
    lines = [line for line in re.sub(r"\x1b\[[\d;]*m", "", output).splitlines() if line.strip()]
    return "\n".join(lines[-count:])
