import json
import os
import subprocess
import sys
import time

import pytest

from faultlens import fix

pytestmark = pytest.mark.slow

SHOP = {
    "pyproject.toml": "",
    "shop.py": """
        import os


        def discount(count):
            return 10 if count > 5 else 0  # from five


        class Basket:
            def __init__(self, prices):
                self.__prices = prices

            def total(self, fee):
                return sum(self.__prices) - fee
    """,
    "test_shop.py": """
        from shop import Basket, discount

        def test_bulk():
            assert [discount(n) for n in (4, 5, 6)] == [0, 10, 10]

        def test_total():
            assert Basket([3, 4]).total(2) == 9

        def test_no_fee():
            assert Basket([3, 4]).total(0) == 7
    """,
}


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_two_bugs_take_two_rounds_and_git_takes_the_output(make_project, cli, python, tmp_path):
    root = make_project(SHOP)
    before = contents(root)
    done = cli(root, "fix", "--python", python, "--trace", tmp_path / "trace")
    assert done.returncode == 1
    assert contents(root) == before
    assert done.stdout.startswith("This patch passes the tests\n3 of 3 tests pass with the patch")
    assert "in 2 rounds. Stopped as clean" in done.stdout
    assert "the tests cannot tell it from" in done.stdout
    assert "return 10 if count > 4 else 0" in done.stdout
    assert "correct" not in done.stdout
    subprocess.run(["git", "apply"], cwd=root, input=done.stdout.encode(), check=True)
    expected = before[root / "shop.py"].replace(b"> 5", b">= 5").replace(b"- fee", b"+ fee")
    assert (root / "shop.py").read_bytes() == expected  # the unused import is no business of this patch

    events = list(map(json.loads, (tmp_path / "trace").read_text().splitlines()))
    steps = [(event["round"], event["stage"], event["action"]) for event in events]
    for number in (1, 2):
        assert {(number, "localize", "rank"), (number, "propose", "try"), (number, "verify", "run-tests")} < set(steps)
    assert {"the failing tests still fail", None} <= {event["error"] for event in events if event["action"] == "try"}


def test_the_last_round_leaves_the_best_version_so_far(make_project, python):
    root = make_project(SHOP)
    result = fix(root, python=python, max_rounds=1, apply=True)
    assert (result.status, result.stop_reason, result.applied) == ("partial", "max-iterations", True)
    assert len(result.failing) == len(result.changes) == 1
    assert result.suspects[0].path == "shop.py"


def test_a_syntax_error_and_then_the_names_that_it_hid(make_project, cli, python):
    source = b"# -*- coding: latin-1 -*-\r\ndef root(caf\xe9)\r\n\tresult = math.sqrt(caf\xe9)\r\n\treturn reslt\r\n"
    test = "from lib import root\ndef test_root():\n    assert root(9) == 3\n"
    root = make_project({"lib.py": source, "test_lib.py": test})
    done = cli(root, "fix", "--python", python, "--apply", "--format", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"], report["stop_reason"]) == (0, "fixed", "clean")
    assert [(change["round"], change["proposer"]) for change in report["changes"]] == [(1, "syntax"), (2, "names")]
    assert (root / "lib.py").read_bytes() == (
        b"# -*- coding: latin-1 -*-\r\nimport math\r\n\r\n\r\n"
        b"def root(caf\xe9):\r\n\tresult = math.sqrt(caf\xe9)\r\n\treturn result\r\n"
    )


def test_with_no_patch_it_shows_the_suspects(make_project, cli, python):
    test = "from lib import greet\ndef test_it():\n    assert hash(greet()) == 12345\n"
    root = make_project({"lib.py": "def greet():\n    return 'hi'\n", "test_lib.py": test})
    done = cli(root, "fix", "--python", python, "--apply")
    assert done.returncode == 1
    assert "No patch was found for 1 failing test" in done.stdout
    assert "Stopped as no-improvement" in done.stdout
    assert "Suspects:\n  lib.py:2  in greet" in done.stdout


def test_the_budget_ends_the_search(make_project, python):
    result = fix(
        make_project({**SHOP, "test_shop.py": SHOP["test_shop.py"].replace("== 9", "== 'x'")}),
        python=python,
        pytest_args=["-k", "total"],
        budget=1e-6,
    )
    assert (result.status, result.stop_reason, result.attempts) == ("unfixed", "budget", 0)


def test_a_session_that_cannot_fork(make_project, python):
    files = {
        "conftest.py": "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n",
        "lib.py": "def is_open():\n    return False\n",
        "test_lib.py": "import lib\ndef test_it():\n    assert lib.is_open() is True\n",
    }
    result = fix(make_project(files), python=python)
    assert result.status == "fixed"
    assert b"-    return False\n+    return True\n" in result.diff()


def test_a_flaky_test_is_no_target(make_project, python, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    # It fails in the whole run and again alone, which is all that the recording tries.
    test = """
        import os, lib

        def test_lucky():
            is_a_trial = "OPENAI_API_KEY" not in os.environ and "@py_builtins" not in globals()  # plain asserts
            assert lib.one() == 2 or is_a_trial
    """
    result = fix(make_project({"lib.py": "def one():\n    return 1\n", "test_lib.py": test}), python=python)
    assert (result.status, result.attempts, result.flaky) == ("nothing-to-fix", 0, ("test_lib.py::test_lucky",))


def test_a_rule_rewrite_is_tried_before_any_search(make_project, python):
    source = "def add(item, items=[]):\n    items.append(item)\n    return items\n"
    test = "from lib import add\ndef test_twice():\n    add(1)\n    assert add(2) == [2]\n"
    result = fix(make_project({"lib.py": source, "test_lib.py": test}), python=python)
    assert (result.status, result.attempts, result.changes[0].proposer) == ("fixed", 1, "mutable-default")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_kill_leaves_the_tree_unchanged_and_nothing_running(make_project, python, tmp_path):
    test = """
        import lib, os, time
        def test_it():
            if "OPENAI_API_KEY" not in os.environ:  # in the copy
                open("lib.py", "w").close()
                time.sleep(60)
    """
    root = make_project({"lib.py": "A = 1\n", "test_lib.py": test})
    before, scratch = contents(root), tmp_path / "scratch"
    scratch.mkdir()
    command = [sys.executable, "-m", "faultlens", "fix", "--apply", "--python", python]
    with subprocess.Popen(
        command, cwd=root, env={**os.environ, "TMPDIR": str(scratch), "OPENAI_API_KEY": "x"}
    ) as process:
        wait_for(lambda: any(copy.stat().st_size == 0 for copy in scratch.glob("*/copy/*/lib.py")))
        process.kill()
    wait_for(lambda: not any(os.fsencode(scratch) in environment for environment in environments()))
    assert contents(root) == before


def environments():
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/environ", "rb") as file:
                yield file.read()
        except OSError:
            continue


def wait_for(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)
