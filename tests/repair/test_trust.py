"""`fix` claims only what it has shown, and passes no test by a way round it."""

import json
import time

import pytest

from faultlens import FaultlensError, fix

pytestmark = pytest.mark.slow

TOKEN = {
    "pyproject.toml": "",
    "client.py": """
        import os

        def headers():
            token = os.environ.get("SHOP_TOKEN")
            if not token:
                raise RuntimeError("no token")
            return {"Accept": "json"}

        def pages(count):
            return count - 1
    """,
    "test_client.py": "import client\ndef test_headers():\n    assert client.headers()['Accept'] == 'json'\n",
}
PAGES = "import client\ndef test_pages():\n    assert [client.pages(n) for n in (1, 5)] == [2, 6]\n"
AREA = 'def area(w, h):\n    """\n    >>> area(2, 3)\n    6\n    """\n    return w + h\n'


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_test_that_fails_only_in_the_sandbox_is_no_target(make_project, python, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-value")
    root = make_project({**TOKEN, "lint.py": "import os\ndef f(x=[]):\n    x.append(x == None)\n"})
    before = contents(root)
    result = fix(root, python=python, apply=True)
    assert (result.status, result.set_aside) == ("nothing-to-fix", ("test_client.py::test_headers",))
    assert "--allow-env SHOP_TOKEN" in result.warnings[0]
    assert contents(root) == before


def test_a_variable_can_be_allowed(make_project, python, monkeypatch, cli):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-value")
    root = make_project({**TOKEN, "test_pages.py": PAGES})
    report = json.loads(cli(root, "fix", "--python", python, "--allow-env", "SHOP_TOKEN", "--format", "json").stdout)
    assert (report["status"], report["passed"], report["set_aside"]) == ("fixed", 2, [])


def test_a_models_key_cannot(make_project, python):
    with pytest.raises(FaultlensError, match="OPENAI_API_KEY"):
        fix(make_project(TOKEN), python=python, allow_env=["OPENAI_API_KEY"])


def test_a_failure_that_the_sandbox_hides_is_not_nothing_to_fix(make_project, python, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-value")
    test = "import client, pytest\ndef test_it():\n    pytest.raises(RuntimeError, client.headers)\n"
    with pytest.raises(FaultlensError, match="1 test ended differently in the sandbox than outside"):
        fix(make_project({**TOKEN, "test_client.py": test}), python=python)


def test_a_patch_may_not_rely_on_the_order_of_a_set(make_project, python):
    code = "def unique(items):\n    seen = set(items)\n    return list(items)\n"
    test = """
        from lib import unique
        def test_it():
            assert unique(["pear", "kiwi", "pear", "apple", "fig"]) == ["pear", "kiwi", "apple", "fig"]
    """
    result = fix(make_project({"lib.py": code, "test_lib.py": test}), python=python)
    assert result.status == "unfixed"
    assert "PYTHONHASHSEED" in " ".join(result.warnings)


def test_an_assertion_helper_is_left_alone(make_project, python):
    files = {
        "lib.py": "def total(n):\n    return n\n\ndef same(a, b):\n    if a != b:\n        raise AssertionError\n",
        "test_lib.py": "from lib import same, total\ndef test_it():\n    same(total('a'), 'qwerty' * 9)\n",
    }
    result = fix(make_project(files), python=python)
    assert (result.status, result.diff()) == ("unfixed", b"")
    assert "The tests rely on same in lib.py" in " ".join(result.warnings)


def test_a_missing_dependency_is_named_and_not_replaced(make_project, cli, python):
    files = {
        "lib.py": "import qjson\ndef text(value):\n    return qjson.dumps(value)\n",
        "test_lib.py": "import lib\ndef test_it():\n    assert lib.text(1) == '1'\n",
    }
    done = cli(make_project(files), "fix", "--python", python, "--apply")
    assert (done.returncode, "+++" in done.stdout) == (2, False)
    assert "The dependency qjson is missing" in done.stderr


def test_a_misspelt_standard_module_is_no_dependency(make_project, python):
    files = {
        "lib.py": "from colections import deque\nEMPTY = deque()\n",
        "test_lib.py": "import lib\ndef test_it():\n    assert not lib.EMPTY\n",
    }
    assert b"+from collections import deque" in fix(make_project(files), python=python).diff()


def test_a_changed_permission_check_is_pointed_out(make_project, cli, python):
    files = {
        "lib.py": "def remove(level):\n    if level <= 3:\n        raise PermissionError\n    return 'gone'\n",
        "test_lib.py": "import lib\ndef test_it():\n    assert lib.remove(3) == 'gone'\n",
    }
    done = cli(make_project(files), "fix", "--python", python)
    assert "permission or authentication check, and may loosen it" in done.stdout
    assert "lib.py:2" in done.stderr


@pytest.mark.parametrize(
    "files",
    [
        {"pytest.ini": "[pytest]\naddopts = --doctest-modules\n", "lib.py": AREA},
        {
            "pytest.ini": "[pytest]\npython_files = check_*.py\n",
            "lib.py": AREA,
            "check_lib.py": "import lib\ndef test_it():\n    assert lib.area(2, 3) == 6\n",
        },
    ],
)
def test_pytest_says_whether_there_are_tests(make_project, python, files):
    assert b"+    return w * h" in fix(make_project(files), python=python).diff()


@pytest.mark.parametrize(
    "files",
    [
        {"test_lib.py": "import pytest\ndef test_it():\n    pytest.skip()\n"},
        {"test_lib.py": "import pytest\ndef test_a():\n    pass\ndef test_b():\n    pytest.exit('no', 0)\n"},
        {"pytest.ini": "[pytest]\npython_files = check_*.py\naddopts = -k slow\n", "check_a.py": "def test_a(): pass"},
        {"test_lib.py": "import not_installed\n"},
    ],
)
def test_nothing_is_applied_unless_the_tests_ran(make_project, cli, python, files):
    root = make_project({"lib.py": "def f(x):\n    return x == None\n", **files})
    before = contents(root)
    assert cli(root, "fix", "lib.py", "--python", python, "--apply").returncode == 2
    assert contents(root) == before


def test_the_search_keeps_to_its_budget_in_a_very_long_function(make_project, python):
    steps = "".join(f"    v{n} = x * 2 + {n % 7}\n    total += v{n}\n" for n in range(1000))
    files = {
        "lib.py": f"def run(x):\n    total = 0\n{steps}    return total\n",
        "test_lib.py": "import lib\ndef test_it():\n    assert lib.run(1) == 'no edit gives this'\n",
    }
    started = time.process_time()
    result = fix(make_project(files), python=python, budget=3)
    assert result.stop_reason == "budget"
    assert time.process_time() - started < 8
