"""Projects that have no pytest."""

import subprocess
import sys

import pytest
from conftest import find_python
from shop import BUG, FEW, MANY, PRICE, by_name, first_line, lines, record

import faultlens

CASES = """
    import unittest
    from shop.price import total
    class Price(unittest.TestCase):
        def test_few(self): self.assertEqual(total(1), 2)
        def test_many(self): self.assertEqual(total(6), 12)
"""
SHOP = {"setup.cfg": "", "shop/__init__.py": "", "shop/price.py": PRICE, "tests/test_price.py": CASES}
DISCOVER = ("discover", "-s", "tests")


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder


@pytest.mark.slow
def test_with_no_pytest_and_no_option_the_bug_is_found_and_fixed(make_project, cli, bare):
    root = make_project(SHOP)
    report = cli(root, "localize", "--python", bare).stdout
    assert "1 of 2 tests fail" in report and "1  shop/price.py:5" in report
    assert "in test_many: count = 6, returns 18" in report
    assert "runner   python -m unittest discover -s tests" in cli(root, "doctor", "--python", bare).stdout
    result = faultlens.fix(root, python=bare)
    assert (result.status, result.passed) == ("fixed", 2)
    assert b"+        return count * 2" in result.diff() or b"+    if count > 6:" in result.diff()


@pytest.mark.parametrize("version", ["3.9", "3.11", "3.13"])
def test_fixtures_subtests_and_skips(make_project, version):
    if (python := find_python((version,))) is None:
        pytest.skip(f"no Python {version}")
    tests = """
        import doctest, unittest
        from shop.price import total
        def load_tests(loader, tests, pattern):
            tests.addTests(doctest.DocTestSuite())
            return tests
        def documented():
            '''
            >>> total(1)
            2
            '''
        class Broken(unittest.TestCase):
            @classmethod
            def setUpClass(cls): assert total(6) == 12
            def test_first(self): pass
            def test_second(self): pass
        class Shared(unittest.TestCase):
            @classmethod
            def setUpClass(cls): total(1)
            @classmethod
            def tearDownClass(cls): total(200)
            def test_a(self): pass
            def test_b(self): pass
        class Skipped(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise unittest.SkipTest()
            def test_not(self): pass
            def test_nor(self): pass
        class Various(unittest.TestCase):
            def test_parts(self):
                for count in (1, 6):
                    with self.subTest(count): self.assertEqual(total(count), 2 * count)
            @unittest.expectedFailure
            def test_known(self): self.fail()
            @unittest.skip("")
            def test_off(self): pass
    """
    run = record(make_project(SHOP | {"tests/test_price.py": tests}), *DISCOVER, python=python, runner="unittest")
    tests = by_name(run)
    assert {name for name in tests if tests[name].outcome == "failed"} == {"test_first", "test_second", "test_parts"}
    assert {name for name in tests if tests[name].outcome == "passed"} == {"test_a", "test_b", "test_price.documented"}
    assert len(tests) == 10 and run.test_files == ("tests/test_price.py",)
    assert [lines(run, tests[name].blocks) for name in ("test_a", "test_b", "test_second")] == [FEW, FEW, MANY]
    assert tests["test_second"].failure.phase == "setup"
    assert (lines(run, tests["test_parts"].blocks), lines(run, tests["test_parts"].passed_parts)) == (MANY, FEW)


def test_a_script_that_prepares_its_tests_and_a_crash(make_project, bare):
    script = """
        import os, sys, unittest
        sys.path.insert(0, os.getcwd())
        os.environ["READY"] = sys.argv[1]
        unittest.TextTestRunner(failfast=True).run(unittest.defaultTestLoader.discover("tests"))
    """
    more = """
        import os, unittest
        class First(unittest.TestCase):
            def test_crash(self): os._exit(3)
            def test_ready(self): self.assertEqual(os.environ["READY"], "yes")
    """
    root = make_project(SHOP | {"tests/runtests.py": script, "tests/test_more.py": more})
    result = faultlens.localize(root, python=bare, runner=root / "tests/runtests.py", pytest_args=["yes"])
    assert [test.id for test in result.failed] == [
        "tests/test_more.py::First::test_crash",
        "tests/test_price.py::Price::test_many",
    ]
    assert (result.passed, first_line(result)) == (2, BUG)
    assert "tests/runtests.py" not in {file.path for file in result.files}


def test_a_file_that_cannot_be_imported_is_evidence_and_can_be_fixed(make_project, bare):
    root = make_project(SHOP | {"shop/price.py": "RATE = 2\nBULK = RAET\ndef total(count):\n    return count * BULK\n"})
    result = faultlens.localize(root, python=bare)
    assert ([test.id for test in result.failed], first_line(result)) == (["tests/test_price.py"], ("shop/price.py", 2))
    assert faultlens.fix(root, python=bare).status == "fixed"


@pytest.mark.parametrize(
    ("runner", "arguments", "message"),
    [
        ("manage.py test", [], "Its arguments go after"),
        ("unittest", ["--parallel", "2"], "cannot be recorded"),
        ("gone.py", [], "There is no runner gone.py"),
        ("gone", [], "No module named gone"),
        ("shop/price.py", [], "It must run unittest's suites in its own process"),
        ("unittest", ["discover", "-s", "shop"], "unittest found no tests"),
    ],
)
def test_a_wrong_runner_is_an_error(make_project, bare, runner, arguments, message):
    with pytest.raises(faultlens.FaultlensError, match=message):
        faultlens.localize(make_project(SHOP), python=bare, runner=runner, pytest_args=arguments)
