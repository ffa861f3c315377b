"""The exit status is 0 only where the runner's own would be."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from shop import SHOP, by_name, record

GREEN = SHOP | {"shop/price.py": "def total(count):\n    return count * 2\n"}
BROKEN_OFF = {
    "def pytest_runtest_logstart(): raise KeyError('no owner')": "no owner",
    "def pytest_collection_modifyitems(): __import__('pytest').exit('no till', returncode=1)": "no till",
    "def pytest_runtest_call(item): 'many' in item.name and __import__('pytest').exit('enough', 0)": "enough",
    "def pytest_runtest_teardown(item): item.session.shouldfail = 'over budget'": "over budget",
}
FAILING_AFTER_ITS_TESTS = {
    "def pytest_sessionfinish(session): print('leaks found'); session.exitstatus = 1": "leaks found",
    "def pytest_unconfigure(): raise OSError('cannot stop the server')": "cannot stop the server",
    "import atexit, os; atexit.register(os._exit, 7)": "status 7",
}


@pytest.mark.parametrize("conftest", BROKEN_OFF)
def test_a_run_that_broke_off_is_an_error(make_project, cli, python, conftest):
    done = cli(make_project(GREEN | {"conftest.py": conftest}), "localize", "--python", python)
    assert (done.returncode, done.stdout) == (2, "")
    assert BROKEN_OFF[conftest] in done.stderr


@pytest.mark.parametrize("conftest", FAILING_AFTER_ITS_TESTS)
def test_a_failure_after_the_last_test_is_the_verdict_also_of_a_saved_run(make_project, cli, python, conftest):
    root = make_project(GREEN | {"conftest.py": conftest})
    assert cli(root, "record", "--python", python, "-o", "saved.run").returncode == 2
    done = cli(root, "localize", "--from", "saved.run", "--format", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["summary"]) == (2, "2 tests pass, but the run as a whole fails")
    assert FAILING_AFTER_ITS_TESTS[conftest] in report["runner_failure"]


def test_a_runner_on_unittest_has_the_last_word(make_project, cli, python):
    cases = "import unittest\nclass Case(unittest.TestCase):\n    def test_it(self): pass\n"
    runner = "import sys, unittest\nran = unittest.main('test_case', exit=False).result.testsRun\n"
    root = make_project({"setup.cfg": "", "test_case.py": cases, "run.py": runner + "sys.exit(ran != 1)\n"})
    assert cli(root, "localize", "--python", python, "--runner", "run.py").returncode == 0
    (root / "run.py").write_text(runner + "sys.exit('migrations are missing')\n")
    done = cli(root, "localize", "--python", python, "--runner", "run.py")
    assert done.returncode == 2 and "migrations are missing" in done.stderr


@pytest.mark.parametrize("kilobytes", [8, 40, 2000])
@pytest.mark.slow
def test_a_full_temporary_folder_is_named(make_project, python, tmp_path, kilobytes):
    if not shutil.which("bwrap") or subprocess.run(["bwrap", "--bind", "/", "/", "true"]).returncode:
        pytest.skip("it needs bubblewrap for a small file system")
    fills = """
        import contextlib, tempfile
        def test_fills():
            with contextlib.suppress(OSError), open(tempfile.mkstemp()[1], "wb", buffering=0) as file:
                while True: file.write(bytes(4096))
    """
    root, small = make_project(SHOP | {"tests/test_a.py": fills}), tmp_path / "small"
    small.mkdir()
    mounted = ["bwrap", "--dev-bind", "/", "/", "--size", str(kilobytes * 1024), "--tmpfs", small]
    command = [*mounted, sys.executable, "-m", "faultlens", "localize", "--python", python]
    done = subprocess.run(command, cwd=root, env={**os.environ, "TMPDIR": str(small)}, capture_output=True, text=True)
    assert done.returncode == 2 and "temporary folder" in done.stderr and "Traceback" not in done.stderr


def test_a_flaky_test_alone_is_still_a_failure(make_project, cli, python, tmp_path):
    test = f"""
        import pathlib
        def test_once():
            flag = pathlib.Path({str(tmp_path / "flag")!r})
            was_set = flag.exists()
            flag.touch()
            assert was_set
    """
    done = cli(make_project(GREEN | {"tests/test_once.py": test}), "localize", "--python", python, "--format", "json")
    assert (done.returncode, json.loads(done.stdout)["flaky"]) == (1, ["tests/test_once.py::test_once"])


@pytest.mark.parametrize(
    "test",
    [
        "def test_it(): ready = os.path.isdir('out'); os.makedirs('out', exist_ok=True); assert ready",
        "def test_it(): assert not (os.path.exists('counts') and [os.remove('counts')])",
        "def test_it(): assert os.path.exists('.state')\ndef test_later(): open('.state', 'w').close()",
        "COUNTS = open('counts')\ndef test_it(): assert COUNTS.read() == ''",
        "READ, WRITE = os.pipe(); os.write(WRITE, b'1'); os.close(WRITE)\ndef test_it(): assert not os.read(READ, 9)",
    ],
)
def test_what_the_first_run_changed_or_used_up_makes_no_test_flaky(make_project, python, test):
    root = make_project({"pytest.ini": "", "counts": "1", "test_it.py": f"import os\n{test}\n"})
    assert by_name(record(root, python=python))["test_it"].outcome == "failed"


@pytest.mark.parametrize("holds_under_the_usual_seed", [True, False])
@pytest.mark.slow
def test_an_outcome_that_depends_on_the_hash_seed_is_a_failure(
    make_project, python, monkeypatch, holds_under_the_usual_seed
):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    ask = [python, "-c", "print(list(set('abcdefgh')))"]
    usual = subprocess.check_output(ask, env={"PYTHONHASHSEED": "0"}, text=True).strip()
    test = f"from words import unique\ndef test_it(): assert (unique('abcdefgh') == {usual}) is "
    words = "def unique(items):\n    seen = set(items)\n    return list(seen)\n"
    root = make_project({"pytest.ini": "", "words.py": words, "test_it.py": f"{test}{holds_under_the_usual_seed}\n"})
    run = record(root, python=python)
    fails, passes = (1, 0) if holds_under_the_usual_seed else (0, 1)
    assert [test.id for test in run.failing] == ["test_it.py::test_it"]
    assert run.warnings[0].endswith(f"it fails with PYTHONHASHSEED={fails} and passes with {passes}.")


@pytest.mark.parametrize(("expected", "other_seeds"), [("['a', 'b']", []), ("[*usual[1:], usual[0]]", ["1", "2"])])
def test_a_set_that_many_passing_tests_list_is_doubted_only_if_the_order_is_wrong(
    make_project, python, monkeypatch, tmp_path, expected, other_seeds
):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    log = tmp_path / "seeds"
    tests = f"""
        import os, pytest
        from words import unique
        @pytest.mark.parametrize("letter", "abc")
        def test_one(letter): assert unique(letter) == [letter]
        def test_many():
            with open({str(log)!r}, "a") as log: print(os.environ["PYTHONHASHSEED"], file=log)
            usual = unique("abcd")
            assert usual == {expected}
    """
    words = "def unique(items):\n    return list(set(items))\n"
    run = record(make_project({"pytest.ini": "", "words.py": words, "test_it.py": tests}), python=python)
    assert len(run.failing) == 1
    assert sorted(set(log.read_text().split()) - {"0"}) == other_seeds


@pytest.mark.posix("there are no named pipes among files")
def test_an_env_file_that_is_a_named_pipe_is_not_read(make_project, cli, python):
    root = make_project(GREEN)
    os.mkfifo(root / ".env")
    assert cli(root, "localize", "--python", python).returncode == 0
