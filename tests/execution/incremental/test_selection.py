"""For each kind of edit, an incremental run ends as a whole one would, and runs no more tests than it says here."""

import sys
import tomllib
from pathlib import Path

import pytest
from shop import lines, session

from faultlens.execution.incremental.increment import Increment
from faultlens.execution.incremental.recording import record_increment
from faultlens.execution.recording import record_outcomes, record_run
from faultlens.execution.runs import block_keys

ALL = "all"
PROJECT = {
    "pytest.ini": "[pytest]\naddopts = --doctest-modules -p no:cacheprovider\n",
    "README.md": "A shop.\n",
    "shop/__init__.py": "from shop.tax import RATE\n",
    "shop/rates.json": '{"DE": 19}',
    "shop/tax.py": '''
        import functools
        import json
        from pathlib import Path

        RATE = 19
        DOUBLE = RATE * 2
        _loaded = None


        def tax(cents):
            return cents * RATE // 100


        def luxury():
            """
            >>> luxury()
            38
            """
            return DOUBLE


        def table():
            global _loaded
            if _loaded is None:
                _loaded = parse(Path(__file__).with_name("rates.json").read_text())
            return _loaded


        def parse(text):
            return json.loads(text)


        def slow_fee():
            return 3


        @functools.cache
        def fee():
            return slow_fee()
    ''',
    "shop/kinds.py": """
        HANDLERS = {}


        def handles(name):
            def register(function):
                HANDLERS[name] = function
                return function

            return register


        @handles("book")
        def book():
            return 7


        class Item:
            unit = "piece"

            def label(self, form):
                method = getattr(self, "as_" + form, None)
                return method() if method else self.unit


        class Flour(Item):
            pass
    """,
    "tests/conftest.py": """
        import pytest

        @pytest.fixture(scope="session")
        def cents():
            return 100
    """,
    "tests/cases/one.txt": "1",
    "tests/test_tax.py": """
        import time

        import pytest
        import shop
        from shop import tax

        def test_tax(cents):
            assert tax.tax(cents) == 19

        def test_cents(cents):
            assert cents == 100

        def test_exported():
            assert shop.RATE == 19

        def test_table():
            assert tax.table() == {"DE": 19}

        def test_table_again():
            time.sleep(0.05)  # or it would run without a look at what fills the cache
            assert tax.table()["DE"] == 19

        def test_fee():
            assert tax.fee() == 3

        def test_fee_again():
            assert tax.fee() + 1 == 4

        @pytest.mark.skip
        def test_later():
            assert False
    """,
    "tests/test_kinds.py": """
        import os
        from pathlib import Path

        import pytest
        from shop.kinds import HANDLERS, Flour

        def test_handlers():
            assert list(HANDLERS) == ["book"]

        def test_label():
            assert Flour().label("text") == "piece"

        @pytest.mark.parametrize("number", [1], ids=["one"])
        def test_number(number):
            assert number == 1

        def test_cases():
            assert len(os.listdir(Path(__file__).with_name("cases"))) == 1

        def test_variable():
            assert "SHOP" not in os.environ
    """,
}
TAX, KINDS, DOCTEST = "shop/tax.py", "shop/kinds.py", "shop.tax.luxury"
TABLES, READERS_OF_RATE = "test_table test_table_again", "test_tax test_exported shop.tax.luxury"
# The file, the old and the new text, the tests that then fail, and those that run.
EDITS = {
    "nothing": ("README.md", "A shop", "The shop", "", ""),
    "a comment": (TAX, "def tax(cents):\n", "# Rounded down.\n\ndef tax(cents):\n    # Really.\n", "", ""),
    "a body": (TAX, "RATE // 100", "RATE // 10", "test_tax", "test_tax shop.tax.luxury"),
    "a signature": (TAX, "def tax(cents)", "def tax(cents, rate)", "test_tax", None),
    "a constant": (TAX, "RATE = 19", "RATE = 20", READERS_OF_RATE, READERS_OF_RATE),
    "a docstring": (TAX, "    38\n", "    39\n", "shop.tax.luxury", "shop.tax.luxury"),
    "a lost import": (TAX, "import json\n", "", TABLES, f"{TABLES} shop.tax.luxury"),
    "behind a cache": (TAX, "json.loads(text)", "{}", TABLES, f"{TABLES} shop.tax.luxury"),
    "behind a decorator": (TAX, "return 3", "return 2", "test_fee test_fee_again", None),
    "a cached data file": ("shop/rates.json", "19", "91", TABLES, TABLES),
    "a class attribute": (KINDS, '"piece"', '"gram"', "test_label", f"test_label {DOCTEST}"),
    "a method found by name": (
        KINDS,
        "    pass",
        "    def as_text(self):\n        return 1",
        "test_label",
        f"test_label {DOCTEST}",
    ),
    "a registration": (KINDS, '@handles("book")', '@handles("novel")', "test_handlers", ALL),
    "code that runs on import": (KINDS, "HANDLERS[name]", "HANDLERS[name.upper()]", "test_handlers", ALL),
    "a new function": (KINDS, "class Item:", "def new():\n    return 1\n\n\nclass Item:", "", DOCTEST),
    "a syntax error": (KINDS, "class Item:", "class Item", "shop/kinds.py tests/test_kinds.py", ALL),
    "a shared fixture": ("tests/conftest.py", "100", "200", "test_tax test_cents", "test_tax test_cents"),
    "a hook": ("tests/conftest.py", "import pytest\n", "import pytest\ndef pytest_runtest_setup(): pass\n", "", ALL),
    "a parameter": ("tests/test_kinds.py", "[1]", "[2]", "test_number[one]", "test_number[one]"),
    "a skip mark": ("tests/test_tax.py", "@pytest.mark.skip\n", "", "test_later", "test_later"),
    "a renamed test": ("tests/test_tax.py", "test_cents", "test_pence", "", "test_pence"),
    "a test that leaks": (
        "tests/test_kinds.py",
        "def test_cases():\n",
        "def test_cases():\n    os.environ['SHOP'] = '1'\n",
        "test_variable",
        ALL,
    ),
    "a new test file": ("tests/test_new.py", None, "def test_new():\n    assert False\n", "test_new", "test_new"),
    "a new file in a listed folder": ("tests/cases/two.txt", None, "2", "test_cases", "test_cases"),
    "pytest's settings": ("pytest.ini", "--doctest-modules", "", "", ALL),
}
INDIRECT = tomllib.loads(Path(__file__).with_name("indirect_edits.toml").read_text("utf-8"))


def incremental(root, python, *arguments, **options):
    with session(root, *arguments, python=python, **options) as opened:
        increment = Increment(opened.command, opened.snapshot, opened.table)
        return record_increment(opened, increment), increment


def names(ids):
    return {name.rpartition("::")[2] for name in ids}


def edit(root, path, old, new):
    text = "" if old is None else (root / path).read_text()
    assert old is None or old in text
    (root / path).write_text(new if old is None else text.replace(old, new, 1))


def evidence(run):
    return {test.id: (test.outcome, test.place, set(block_keys(b"".join(test.blocks)))) for test in run.tests}


@pytest.mark.parametrize("kind", EDITS)
def test_an_edit_reaches_the_tests_that_it_changes(make_project, python, kind):
    path, old, new, failing, ran = EDITS[kind]
    root = make_project(PROJECT)
    incremental(root, python)
    edit(root, path, old, new)
    run, increment = incremental(root, python)
    assert names(test.id for test in run.failing) == set(failing.split())
    if ran == ALL:
        assert increment.why_all and not run.execution.reused
    else:
        assert run.execution.reused, increment.why_all
        assert ran is None or names(run.by_id.keys() - run.execution.reused) == set(ran.split())


@pytest.mark.slow
@pytest.mark.parametrize("name", INDIRECT)
def test_an_edit_reaches_tests_that_neither_run_nor_name_it(make_project, python, name):
    case = INDIRECT[name]
    root = make_project({"pytest.ini": "[pytest]\npythonpath = .\n", "app/__init__.py": ""} | case["files"])
    for step in case["steps"]:
        assert not incremental(root, python)[0].failing
        for one in step:
            if "new" not in one:
                (root / one["path"]).unlink()
            else:
                (root / one["path"]).parent.mkdir(parents=True, exist_ok=True)
                edit(root, one["path"], one.get("old"), one["new"])
    run, _ = incremental(root, python)
    with session(root, python=python) as opened:
        whole = record_outcomes(opened)
    assert whole.failing
    assert {test.id: test.outcome for test in run.tests} == {test.id: test.outcome for test in whole.tests}


@pytest.mark.slow
def test_reused_lines_are_those_of_a_whole_run_edit_after_edit(make_project, tracer):
    root, python = make_project(PROJECT), tracer[1]
    incremental(root, python)
    for kind in ("a comment", "a new function", "a renamed test", "a body"):
        edit(root, *EDITS[kind][:3])
        run, _ = incremental(root, python)
    with session(root, python=python) as opened:
        whole = record_run(opened)
    assert len(run.execution.reused) > 10
    assert list(run.by_id) == list(whole.by_id)
    assert evidence(run) == evidence(whole)


@pytest.mark.slow
def test_every_tracer_sees_what_fills_a_cache(make_project, tracer):
    root, python = make_project(PROJECT), tracer[1]
    incremental(root, python)
    edit(root, *EDITS["behind a cache"][:3])
    run, _ = incremental(root, python)
    assert names(test.id for test in run.failing) == set(TABLES.split())
    assert "test_fee" in names(run.execution.reused)


@pytest.mark.parametrize(("encoding", "start"), [("utf-8-sig", ""), ("latin-1", "# coding: latin-1\n")])
def test_files_as_windows_saves_them(make_project, python, encoding, start):
    def saved(text):
        return (start + text).replace("\n", "\r\n").encode(encoding)

    text = "def a():\n\treturn 'é'\n\f\ndef b():\n\treturn 1\n"
    tests = "from m import a, b\ndef test_a():\n    assert a() == 'é'\ndef test_b():\n    assert b() == 1\n"
    root = make_project({"pytest.ini": "", "m.py": saved(text), "test_m.py": tests})
    incremental(root, python)
    make_project({"m.py": saved("# Moved.\n" + text.replace("é", "è"))})
    run, _ = incremental(root, python)
    assert (names(test.id for test in run.failing), names(run.execution.reused)) == ({"test_a"}, {"test_b"})
    assert lines(run, run.by_id["test_m.py::test_b"].blocks, "m.py") == {6 + start.count("\n")}


def test_a_failure_runs_again_until_it_is_mended(make_project, python):
    root = make_project(PROJECT)
    edit(root, TAX, "RATE // 100", "RATE // 101")
    incremental(root, python)
    run, _ = incremental(root, python)
    assert names(run.by_id.keys() - run.execution.reused) == names(test.id for test in run.failing) == {"test_tax"}
    edit(root, TAX, "RATE // 101", "RATE // 100")  # of the same size, and perhaps in the same second
    run, _ = incremental(root, python)
    assert (run.failing, bool(run.execution.reused)) == ([], True)


def test_a_changed_variable_runs_all_and_a_new_terminal_does_not(make_project, python, monkeypatch):
    root = make_project(PROJECT)
    incremental(root, python)
    monkeypatch.setenv("TERM_SESSION_ID", "another")
    assert incremental(root, python)[1].reuse.is_all
    monkeypatch.setenv("SHOP", "1")
    run, increment = incremental(root, python)
    assert increment.why_all == "the environment variable SHOP has changed"
    assert names(test.id for test in run.failing) == {"test_variable"}


def test_what_lies_outside_the_project_counts(make_project, python, tmp_path, monkeypatch):
    (tmp_path / "sibling").mkdir()
    (tmp_path / "sibling/limits.py").write_text("MOST = 5\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "sibling"))
    root = make_project({"pytest.ini": "", "test_a.py": "import limits\ndef test():\n    assert limits.MOST == 5\n"})
    incremental(root, python)
    (tmp_path / "sibling/limits.py").write_text("MOST = 50\n")
    assert incremental(root, python)[0].failing


def test_a_child_process_may_read_any_file(make_project, python):
    test = "import subprocess\ndef test_child():\n    subprocess.run('sh *.sh', shell=True, check=True)\n"
    root = make_project({"pytest.ini": "", "go.sh": "true", "test_a.py": test + "def test_other():\n    pass\n"})
    incremental(root, python)
    (root / "go.sh").write_text("false")
    run, _ = incremental(root, python)
    assert (names(test.id for test in run.failing), names(run.execution.reused)) == ({"test_child"}, {"test_other"})


def test_a_template_that_a_library_keeps_runs_all(make_project, environment):
    test = """
        import jinja2
        pages = jinja2.Environment(loader=jinja2.FileSystemLoader("."))
        def test_one():
            assert pages.get_template("a.html").render()
        def test_two():
            assert pages.get_template("a" + ".html").render() == "A"
    """
    root = make_project({"pytest.ini": "", "a.html": "A", "test_a.py": test})
    python = environment(sys.executable, "jinja2", "markupsafe")
    incremental(root, python)
    (root / "a.html").write_text("B")
    assert names(test.id for test in incremental(root, python)[0].failing) == {"test_two"}


def test_a_pass_that_no_edit_explains_runs_all(make_project, python, tmp_path):
    test = (
        f"import os\ndef test_up():\n    assert os.path.exists({str(tmp_path / 'up')!r})\ndef test_other():\n    pass\n"
    )
    root = make_project({"pytest.ini": "", "test_a.py": test})
    incremental(root, python)
    (tmp_path / "up").touch()
    run, increment = incremental(root, python)
    assert (run.execution.reused, increment.why_all) == (
        set(),
        "test_a.py::test_up now passes, though no change reaches it",
    )


def test_unittest_and_its_class_set_up(make_project, python):
    case = """
        import unittest
        class Sums(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                cls.two = 1 + 1
            def test_a(self):
                self.assertGreater(self.two, 0)
            def test_b(self):
                self.assertEqual(self.two, 2)
        class Other(unittest.TestCase):
            def test_c(self):
                pass
    """
    root = make_project({"setup.cfg": "", "test_a.py": case})
    incremental(root, python, runner="unittest")
    edit(root, "test_a.py", "1 + 1", "1 + 22")
    run, _ = incremental(root, python, runner="unittest")
    assert (names(test.id for test in run.failing), names(run.execution.reused)) == ({"test_b"}, {"test_c"})


@pytest.mark.slow
def test_under_xdist(make_project):
    root = make_project(PROJECT)
    incremental(root, sys.executable, "-n2")
    edit(root, *EDITS["a shared fixture"][:3])
    run, _ = incremental(root, sys.executable, "-n2")
    assert (
        names(run.by_id.keys() - run.execution.reused)
        == names(one.id for one in run.failing)
        == {"test_tax", "test_cents"}
    )
