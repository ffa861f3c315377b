import json

import pytest
from model_server import says, serving
from scripted_model import Scripted

from faultlens import FaultlensError, Model, generate

pytestmark = pytest.mark.slow

TASK = "Write `double`, which doubles a number."
RIGHT = "def double(x):\n    return 2 * x\n"
ASSERTS = "assert double(2) == 4\nassert double(3) == 6\n"


def write(tests, python, *codes, task=TASK, **options):
    backend = Scripted(probability=0.99, Program=[{"code": code} for code in codes], Plan={"steps": ["Multiply."]})
    return generate(task, tests, python=python, model=Model(backend, needs_sandbox=False), **options), backend


def test_failures_go_back_until_the_code_is_verified(make_project, python):
    root = make_project({"checks.txt": ASSERTS.replace("\n", "\r\n").encode("utf-8-sig")})
    codes = "def double(x:\n", "def double(x):\n    return x * x\n", f"```python\n{RIGHT}```"
    result, backend = write(root / "checks.txt", python, *codes, output=root / "doubling.py")
    assert (result.status, result.attempts, result.passed, result.written) == ("verified", 3, 2, True)
    assert (root / "doubling.py").read_text() == result.code == RIGHT
    assert "SyntaxError" in backend.prompts[1].request
    assert "return x * x" in backend.prompts[2].context and "assert 9 == 6" in backend.prompts[2].context


def test_after_five_attempts_nothing_is_written_and_nothing_called_verified(make_project, python):
    root = make_project({"checks.py": ASSERTS})
    result, backend = write(root / "checks.py", python, "def double(x):\n    return 4\n", output=root / "new.py")
    assert (result.status, result.code, result.attempts, len(backend.prompts)) == ("unverified", None, 5, 5)
    assert (result.passed, result.failing, result.candidates) == (1, ("checks.py::test_2",), 1)
    assert result.draft and not (root / "new.py").exists()


def test_skipping_is_not_passing(make_project, python):
    root = make_project({"test_it.py": "from maths import double\ndef test_it(): assert double(1) == 2\n"})
    skipping = "import unittest\ndef double(x):\n    raise unittest.SkipTest\n"
    result, _ = write(root / "test_it.py", python, skipping, max_attempts=1)
    assert (result.status, result.path) == ("unverified", "maths.py")


def test_one_passing_test_does_not_excuse_a_skipped_one(make_project, python):
    tests = "from maths import double\ndef test_a(): assert double(0) == 0\ndef test_b(): assert double(1) == 2\n"
    skipping = "import unittest\ndef double(x):\n    if x:\n        raise unittest.SkipTest\n    return 0\n"
    result, _ = write(make_project({"test_it.py": tests}) / "test_it.py", python, skipping, max_attempts=1)
    assert (result.status, result.failing) == ("unverified", ("test_it.py::test_b",))


@pytest.mark.parametrize(
    ("header", "code", "status"),
    [
        ('if __name__ == "__main__":', RIGHT, "verified"),
        ('if __name__ == "__main__":', "def double(x):\n    return x\n", "unverified"),
        ("def never_called():", RIGHT, "unverified"),
    ],
)
def test_only_asserts_that_run_can_verify(make_project, python, header, code, status):
    root = make_project({"checks.py": f"from maths import double\n{header}\n    assert double(2) == 4\n"})
    assert write(root / "checks.py", python, code, max_attempts=1)[0].status == status


def test_a_generated_function_is_no_test_whatever_its_name(make_project, python):
    root = make_project({"checks.py": "assert test_even(2)\n"})
    result, _ = write(root / "checks.py", python, "def test_even(x):\n    return x % 2 == 0\n")
    assert (result.status, result.passed) == ("verified", 1)


def test_outside_a_project_the_tests_keep_their_fixtures_and_helpers(make_project, python):
    root = make_project(
        {
            "conftest.py": "import pytest\n@pytest.fixture\ndef two(): return 2\n",
            "helper.py": "from deeper import FOUR\n",
            "deeper/__init__.py": "FOUR = 4\n",
            "test_it.py": "import helper, maths\ndef test_it(two): assert maths.double(two) == helper.FOUR\n",
        }
    )
    result, _ = write(root / "test_it.py", python, RIGHT)
    assert (result.status, result.path) == ("verified", "maths.py")


def test_the_trace_overwrites_no_input(make_project, python):
    tests = make_project({"checks.txt": ASSERTS}) / "checks.txt"
    with pytest.raises(FaultlensError, match="would overwrite"):
        write(tests, python, RIGHT, trace=tests)
    assert tests.read_text() == ASSERTS


def test_in_a_project_the_module_goes_where_the_tests_import_it(make_project, python):
    root = make_project(
        {
            "pytest.ini": "",
            "shop/__init__.py": "",
            "shop/scale.py": "def scaled(number, factor):\n    '''Doubles, triples.'''\n    return number * factor\n",
            "tests/test_maths.py": "from shop.maths import double\ndef test_it(): assert double(2) == 4\n",
            "tests/test_other.py": "def test_other(): assert False\n",
        }
    )
    code = "from shop.scale import scaled\n\ndef double(x):\n    return scaled(x, 2)\n"
    result, backend = write(root / "tests/test_maths.py", python, code, task=TASK + " Be careful." * 200)
    assert (result.status, result.path, result.written) == ("verified", "shop/maths.py", False)
    assert not (root / "shop/maths.py").exists()
    assert all(text in backend.prompts[-1].request for text in ("scaled in shop/scale.py", "- Multiply."))


@pytest.mark.parametrize(
    ("tests", "output", "cause"),
    [
        (ASSERTS, "mine.py", "does not overwrite"),
        (ASSERTS, "my-module.py", "not a name"),
        ("x = 1\n", None, "holds no test"),
        ("assert (\n", None, "syntax error"),
        ("assert True\n", None, "cannot verify"),
        (f"import not_installed\n{ASSERTS}", "new.py", "need a module other than new.py"),
    ],
)
def test_bad_input(make_project, python, tests, output, cause):
    root = make_project({"checks.py": tests, "mine.py": "precious = 1\n"})
    with pytest.raises(FaultlensError, match=cause):
        write(root / "checks.py", python, RIGHT, output=output and root / output)


def test_the_command_prints_only_the_code(make_project, cli, python):
    root = make_project({"checks.py": "x = 2\nassert double(x) == 4\nx = 3\nassert double(x) == 6\n"})
    arguments = ["generate", "--task", "-", "--tests", "checks.py", "--python", python]
    with serving(says({"code": RIGHT})) as server:
        model = ["--model", "openai:small", "--base-url", server.url, "--no-sandbox"]
        done = cli(root, *arguments, *model, stdin=TASK)
        document = json.loads(cli(root, *arguments, *model, "--format", "json", stdin=TASK).stdout)
    assert (done.returncode, done.stdout) == (0, RIGHT)
    assert done.stderr.startswith("solution.py passes 1 test, after 1 attempt")
    assert (document["schema"], document["code"], document["usage"]["cached_replies"]) == (1, RIGHT, 1)
    assert "generate needs a model" in cli(root, *arguments, stdin=TASK).stderr
