import json
import os
import sys

import pytest
from conftest import find_python
from shop import FEW, MANY, SHOP, by_name, lines, record

from faultlens import FaultlensError

EVERY_WAY_TO_RUN_CODE = """
    import multiprocessing, os, subprocess, sys, unittest
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    import pytest
    from shop.price import total

    THREADS = ThreadPoolExecutor(1)
    def child(n, **options):
        subprocess.run([sys.executable, "-c", f"from shop.price import total; total({n})"], check=True, **options)

    @pytest.fixture(scope="session")
    def big():
        yield total(6)
        total(101)
    @pytest.fixture(scope="module")
    def pool():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
            yield processes

    def test_plain(): total(1)
    def test_again(): total(1)
    def test_child(): child(6)
    def test_child_with_its_own_environment(): child(1, env={"PYTHONPATH": "."})
    def test_fork():
        way = "fork" if sys.platform == "linux" else "spawn"
        process = multiprocessing.get_context(way).Process(target=total, args=(6,))
        process.start(); process.join()
    def test_pool_few(pool): pool.submit(total, 1).result()
    def test_pool_many(pool): pool.submit(total, 6).result()
    def test_thread_few(): THREADS.submit(total, 1).result()
    def test_thread_many(): THREADS.submit(total, 6).result()
    def test_recursion():
        def deeper(): deeper()
        with pytest.raises(RecursionError): deeper()
    def test_after_recursion(): total(1)
    class Totals(unittest.TestCase):
        @classmethod
        def setUpClass(cls): total(6)
        def test_one(self): pass
        def test_two(self): pass
    def test_fixture_first(big): pass
    def test_fixture_on_request(request): request.getfixturevalue("big")
    def test_last(): pass
"""


def test_each_test_gets_exactly_its_lines(make_project, tracer):
    name, python = tracer
    run = record(make_project(SHOP | {"tests/test_price.py": EVERY_WAY_TO_RUN_CODE}), python=python)
    assert run.tracer == name
    assert {test.outcome for test in run.tests} == {"passed"}
    few = ["plain", "again", "child_with_its_own_environment", "pool_few", "thread_few", "after_recursion"]
    many = ["child", "fork", "pool_many", "thread_many", "one", "two", "fixture_first", "fixture_on_request"]
    expected = dict.fromkeys(few, FEW) | dict.fromkeys(many, MANY) | {"recursion": set(), "last": set()}
    assert {name[5:]: lines(run, test.blocks) for name, test in by_name(run).items()} == expected
    assert lines(run, run.import_time) == {1, 2, 3}  # the definition, and the session fixture's teardown


def test_a_lazy_import_is_not_the_doing_of_the_failing_test(make_project, tracer):
    files = {
        "shop/table.py": "from shop.price import total\nTOP = total(101)\n",
        "shop/broken.py": "raise ImportError\n",
        "tests/test_price.py": """
            from shop.price import total
            def test_many():
                import shop.table
                try: import shop.broken
                except ImportError: pass
                assert total(6) == 12
        """,
    }
    run = record(make_project(SHOP | files), python=tracer[1])
    (test,) = run.tests
    assert lines(run, test.blocks) == lines(run, test.alone) == MANY
    assert lines(run, run.import_time, "shop/table.py") == {1, 2}


@pytest.mark.slow
def test_the_run_resumes_after_hangs_and_crashes(make_project, tracer):
    files = {
        "shop/ends.py": """
            import os
            def spin():
                while True: pass
            def abort():
                os.abort()
            def leave():
                os._exit(0)
            def interrupt():
                raise KeyboardInterrupt
        """,
        "tests/test_ends.py": """
            from shop import ends
            def test_abort(): ends.abort()
            def test_leave(): ends.leave()
            def test_spin(): ends.spin()
            def test_interrupt(): ends.interrupt()
        """,
    }
    run = record(make_project(SHOP | files), python=tracer[1], timeout=2)
    tests = by_name(run)
    assert [test.outcome for test in run.tests] == ["failed"] * 4 + ["passed", "failed"]
    for name, error, line in [("abort", "Crash", 5), ("leave", "Crash", 7), ("spin", "Timeout", 3)]:
        test = tests[f"test_{name}"]
        assert test.failure.signature == (error, "shop/ends.py", line)
        assert lines(run, test.blocks + test.alone, "shop/ends.py") == {line}
    assert "os._exit(0)" in tests["test_leave"].failure.summary
    assert tests["test_interrupt"].failure.signature == ("KeyboardInterrupt", "shop/ends.py", 9)


@pytest.mark.slow
def test_a_crash_on_import_costs_only_that_file(make_project):
    files = {"shop/boom.py": "import os\nos.abort()\n", "tests/test_boom.py": "import shop.boom\n"}
    tests = by_name(record(make_project(SHOP | files)))
    assert tests["tests/test_boom.py"].failure.signature == ("Crash", "shop/boom.py", 2)
    assert tests["test_few"].outcome == "passed"


def test_an_error_in_conftest_is_evidence(make_project):
    files = {"shop/config.py": "X = 1 / 0\n", "tests/conftest.py": "import shop.config\n"}
    (test,) = record(make_project(SHOP | files)).tests
    assert test.failure.signature == ("ZeroDivisionError", "shop/config.py", 1)


@pytest.mark.slow
def test_an_xdist_worker_may_crash(make_project):
    files = {"tests/test_abort.py": "import os\ndef test_abort(): os.abort()\n"}
    run = record(make_project(SHOP | files), "-n2")
    assert {name: test.outcome for name, test in by_name(run).items()} == {
        "test_abort": "failed",
        "test_few": "passed",
        "test_many": "failed",
    }
    assert lines(run, by_name(run)["test_few"].blocks) == FEW


def test_pytest_cov_keeps_its_figures(make_project):
    root = make_project(SHOP | {"tests/test_price.py": EVERY_WAY_TO_RUN_CODE + "    def test_fails(): assert 0\n"})
    run = record(root, "--cov=shop", "--cov-report=json", "-k", "thread or fails")
    measured = json.loads((root / "coverage.json").read_text())["files"][os.path.join("shop", "price.py")]
    assert (measured["executed_lines"], measured["missing_lines"]) == ([1, 2, 4, 5, 6], [3])
    assert lines(run, by_name(run)["test_thread_many"].blocks) == MANY
    assert not list(root.glob(".coverage.*"))


def test_another_tracer_cannot_switch_the_lines_off(make_project, tracer):
    conftest = "import sys\ndef other(frame, event, arg):\n    frame.f_trace_lines = False\n"
    root = make_project(SHOP | {"other.py": f"{conftest}sys.settrace(other)\n"})
    run = record(root, "-p", "other", python=tracer[1])
    assert lines(run, by_name(run)["test_many"].blocks) == MANY


@pytest.mark.parametrize("form", ["self.subTest(n=n)", "subtests.test(n=n)"])
def test_subtests_that_pass_are_kept_apart(make_project, form):
    test = f"""
        import unittest
        from shop.price import total
        class TestTotals({"unittest.TestCase" if "self" in form else ""}):
            def test_all(self{"" if "self" in form else ", subtests"}):
                for n in (1, 6, 2):
                    with {form}:
                        assert total(n) == 2 * n
    """
    run = record(make_project(SHOP | {"tests/test_price.py": test}))
    (failed,) = run.failing
    assert lines(run, failed.blocks) == MANY
    assert [lines(run, [part]) for part in failed.passed_parts] == [FEW, FEW]
    assert failed.failure.summary.startswith("AssertionError: assert 18 ==")


def test_chained_and_grouped_exceptions_and_those_of_children_are_kept(make_project):
    files = {
        "shop/parse.py": """
            def number(text):
                try:
                    return int(text)
                except ValueError as error:
                    raise ExceptionGroup("bad", [KeyError(text)]) from error
        """,
        "tests/test_price.py": """
            import subprocess, sys
            from shop.parse import number
            def test_here(): number("password='hunter2hunter2'")
            def test_child(): subprocess.run([sys.executable, "-c", "import shop.price as p; p.total('')"], check=True)
        """,
    }
    tests = by_name(record(make_project(SHOP | files)))
    raised = tests["test_here"].failure.raised
    assert [one.error for one in raised] == ["ExceptionGroup", "KeyError", "ValueError"]
    assert (raised[2].frames[-1].path, raised[2].frames[-1].line) == ("shop/parse.py", 3)
    assert "hunter2" not in repr(raised)
    in_child = tests["test_child"].failure.raised[-1]
    assert (in_child.error, in_child.frames[-1].path, in_child.frames[-1].line) == ("TypeError", "shop/price.py", 2)


def test_a_child_still_gets_the_projects_own_sitecustomize(make_project, monkeypatch):
    test = """
        import subprocess, sys
        def test_child():
            subprocess.run([sys.executable, "-c", "import sitecustomize; assert sitecustomize.OURS"], check=True)
    """
    root = make_project(SHOP | {"tests/test_price.py": test, "hooks/sitecustomize.py": "OURS = True\n"})
    monkeypatch.setenv("PYTHONPATH", str(root / "hooks"))
    assert [test.outcome for test in record(root).tests] == ["passed"]


def test_pytest_exit_is_respected_and_reported(make_project):
    files = {"tests/test_quit.py": "import pytest\ndef test_a(): pytest.exit('no database')\ndef test_b(): pass\n"}
    (warning,) = record(make_project(SHOP | files)).all_warnings()
    assert warning.startswith("pytest broke off, and 1 of 4 tests did not run") and "no database" in warning


def test_an_installed_copy_that_differs_is_named(make_project, tmp_path, monkeypatch):
    installed = tmp_path / "site-packages"
    installed.mkdir()
    (installed / "cart.py").write_text("def size(): return 1\n")
    monkeypatch.setenv("PYTHONPATH", str(installed))
    files = {"src/cart.py": "def size(): return 2\n", "test_cart.py": "import cart\ndef test_it(): cart.size()\n"}
    (warning,) = record(make_project({"pytest.ini": "", **files})).warnings
    assert "differs from the checkout in src/cart.py" in warning


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-k", "nothing"], "no tests"),
        (["--no-such-flag"], "unrecognized arguments: --no-such-flag"),
        (["missing.py"], "not found: missing.py"),
        (["--collect-only"], "ran none"),
    ],
)
def test_a_run_without_tests_says_why(make_project, arguments, cause):
    with pytest.raises(FaultlensError, match=cause):
        record(make_project(SHOP), *arguments)


def test_a_missing_pytest_is_named(make_project, tmp_path):
    import venv

    venv.create(tmp_path / "bare", symlinks=sys.platform != "win32")
    with pytest.raises(FaultlensError, match="pytest is not installed") as caught:
        record(make_project(SHOP), python=tmp_path / "bare")
    assert "pip install pytest" in caught.value.next_step


def test_lines_that_only_explain_a_failure_are_not_the_tests(make_project, tracer):
    files = {
        "shop/price.py": "class Price:\n    def __repr__(self):\n        return 'Price()'\n",
        "tests/test_price.py": """
            import unittest
            from shop.price import Price
            def test_pytest(): assert [Price()] == []
            def test_unittest(): unittest.TestCase().assertEqual(Price(), 1)
            def test_repr(): assert repr(Price()) == ""
        """,
    }
    run = record(make_project(SHOP | files), python=tracer[1])
    assert [lines(run, test.blocks + test.alone) for test in run.failing] == [set(), set(), {3}]


FILLER = "    if numbers is None: numbers = list(range(1)) + list(range(2))\n" * 300
SHAPES = (
    "def one_line(n): return 1 / n\n"
    "double = lambda n: 2 * n\n"
    "def long(numbers):\n"
    f"{FILLER}"
    "    if len(numbers) > 1:\n"
    "        return [n for n in numbers if n != 1]\n"
    "    return []\n"
)


@pytest.mark.parametrize("version", ["3.12", "3.13"])
def test_very_short_and_very_long_functions_count_for_every_test(make_project, environment, version):
    if (python := find_python((version,))) is None:
        pytest.skip(f"no Python {version}")
    tests = """
        import pytest
        from shop.price import double, long, one_line
        @pytest.mark.parametrize("n", range(4))
        def test_short(n): double(n); pytest.raises(ZeroDivisionError, one_line, 0)
        @pytest.mark.parametrize("n", [1, 300_000, 0, 2])
        def test_long(n): long(range(n))
    """
    root = make_project({"pytest.ini": "", "shop/__init__.py": "", "shop/price.py": SHAPES, "test_shapes.py": tests})
    run = record(root, python=environment(python), timeout=10)
    found = {name: lines(run, test.blocks) for name, test in by_name(run).items()}
    assert [found[f"test_short[{n}]"] for n in range(4)] == [{1, 2}] * 4
    assert [found[f"test_long[{n}]"] - set(range(4, 305)) for n in (1, 300_000, 0, 2)] == [{306}, {305}] * 2
    assert all(found[name] >= set(range(4, 305)) for name in found if "long" in name) and not run.failing
