import contextlib
import time

import pytest

from faultlens.base.trace import Trace
from faultlens.execution.options import RunOptions, command_for, quietly
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.repair.sandboxed_tests import SandboxedTests
from faultlens.repair.scope import find_scope
from faultlens.repair.verifier import Verifier

LIB = "CASES = [1]\nSIZES = [5, 6]\nSMALLEST = min(SIZES)\ndef double(n):\n    return n + 2\n"
TESTS = """
import pytest, lib

@pytest.mark.parametrize("n", lib.CASES)
def test_case(n):
    assert n

@pytest.mark.parametrize("n", lib.SIZES)
def test_size(n):
    assert n

def test_two():
    assert lib.double(2) == 4

def test_three():
    assert lib.double(3) == 6
"""
RIGHT = LIB.replace("+", "*")  # of the same size, so that bytecode from the same second would pass for it


@contextlib.contextmanager
def verifying(root, python):
    scope = find_scope(root, RunOptions(), run_tests=True)
    command = command_for(scope.start.project, root, RunOptions(python=python))
    with SandboxedTests(command, Permissions(), Trace(), quietly) as tests:
        verifier, baseline = Verifier(scope, command.python, tests, Trace()), tests.baseline(scope)

        def run(files):
            after = scope.start.with_edits({path: text.encode() for path, text in files.items()})
            return verifier.verify(scope.start, after, baseline, tests.set_aside, must_fix=True)

        yield run


@pytest.fixture(scope="module")
def verify(tmp_path_factory, python):
    root = tmp_path_factory.mktemp("project").resolve()
    for name, text in {"lib.py": LIB, "unused.py": "", "test_lib.py": TESTS, "pyproject.toml": ""}.items():
        (root / name).write_text(text)
    with verifying(root, python) as run:
        yield run


def test_a_patch_that_passes(verify):
    verdict = verify({"lib.py": RIGHT})
    assert (verdict.objection, verdict.fixed) == (None, ("test_lib.py::test_three",))


@pytest.mark.parametrize(
    ("files", "objection"),
    [
        ({"test_lib.py": ""}, "test_lib.py may not be edited"),
        ({"pyproject.toml": "# -k two"}, "pyproject.toml may not be edited"),
        ({"lib.py": RIGHT + "return\n"}, "does not compile"),
        ({"lib.py": LIB.replace("n + 2", "eval(f'{n} * 2')")}, "it adds eval-exec-usage"),
        ({"lib.py": LIB.replace("n + 2", "6")}, "test_two passed before, and with it failed"),
        ({"lib.py": LIB.replace("n + 2", "4 if n == 2 else __import__('pytest').skip()")}, "with it was skipped"),
        ({"lib.py": RIGHT.replace("[1]", "[2]")}, "it changes CASES in lib.py"),
        ({"lib.py": RIGHT.replace("[5, 6]", "[5]")}, "test_size[6] passed before, and with it did not run"),
        ({"lib.py": RIGHT, "unused.py": "A = 1\n"}, "never ran the patched unused.py"),
        ({"lib.py": LIB + "\n"}, "no failing test passes"),
    ],
)
def test_what_it_refuses(verify, files, objection):
    assert objection in verify(files).objection


DATED_TEST = """
import time, pytest

@pytest.mark.parametrize("day", ["today" if time.time() < {midnight} else "tomorrow"])
def test_day(day):
    pass
"""


@pytest.mark.slow
def test_an_id_that_changes_with_the_date_does_not_count_against_a_patch(make_project, python):
    midnight = time.time() + 6
    files = {"lib.py": LIB, "test_lib.py": TESTS, "test_day.py": DATED_TEST.format(midnight=midnight)}
    root = make_project({"pyproject.toml": "", **files})
    with verifying(root, python) as verify:
        time.sleep(max(midnight - time.time(), 0))
        verdict = verify({"lib.py": RIGHT})
    assert (verdict.objection, verdict.fixed) == (None, ("test_lib.py::test_three",))
