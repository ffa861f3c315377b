"""Running tests with no fork, as on Windows and macOS."""

import psutil
import pytest
from shop import SHOP, session

from faultlens.execution import standby
from faultlens.execution.launcher import memory_meter
from faultlens.execution.requests import Selection, Swap

TEST = "test_lib.py::test_it"
NOTES_ITS_PROCESS = """
    import os, pytest

    @pytest.fixture(autouse=True)
    def note():
        with open(os.environ["NOTES"], "a") as notes:
            print(os.getpid(), file=notes)
"""


@pytest.fixture(autouse=True)
def spawning(monkeypatch):
    monkeypatch.setenv("FAULTLENS_LAUNCHER", "spawn")


def trial(copy, result=None, *, test=TEST, seconds=30):
    """How the test ends if `lib.value` returns this: "passed", or the name and the message of its error."""
    code = f"def value():\n    return {result}\n"
    swaps = [Swap("lib.py", code.encode(), 1, ("value",), code)] if result else []
    (record,) = copy.run(Selection([test], cpu_seconds={test: seconds}), observers=(), swaps=swaps).tests
    return record.failure.summary if record.failure else record.outcome


def project(make_project, tests):
    return make_project({"pytest.ini": "", "lib.py": "def value():\n    return 1\n", "test_lib.py": tests})


def test_trials_share_a_process_and_none_sees_what_another_left(confine, make_project):
    tests = """
        import functools, os, pytest, lib
        SEEN, cached = [], functools.cache(lambda: lib.value())

        class TestIt:
            @pytest.mark.parametrize("given", [[]])
            def test_it(self, given, tmp_path_factory):
                assert not SEEN and not given and not hasattr(self, "used") and "USED" not in os.environ
                assert not os.path.exists("left.txt")
                SEEN.append(1), given.append(1), tmp_path_factory.mktemp("one", numbered=False)
                self.used = os.environ["USED"] = "yes"
                open("left.txt", "w").close()
                os.chdir("..")
                assert cached() == 2
    """
    copy, test = confine(project(make_project, tests)), "test_lib.py::TestIt::test_it[given0]"
    assert trial(copy, test=test) == "AssertionError"
    server = copy._server
    endings = [trial(copy, result, test=test) for result in ("2", "3", "2", None)]
    assert endings == ["passed", "AssertionError", "passed", "AssertionError"]
    assert server is not None and copy._server is server


@pytest.mark.parametrize(
    ("set_up", "use"),
    [
        (
            "DB = sqlite3.connect(':memory:'); DB.execute('create table t (a)')",
            "DB.execute('insert into t values (1)'); count = len(list(DB.execute('select * from t')))",
        ),
        (
            "",
            "threading.Thread(target=time.sleep, args=[60], daemon=True).start(); count = threading.active_count() - 1",
        ),
        ("ONCE = iter([1])", "count = next(ONCE)"),  # only a second run of the unchanged code shows this
        ("", "count = 2 - (not os.path.exists('log')); sys.held = open('log', 'w')"),
    ],
    ids=["database", "thread", "iterator", "open file"],
)
@pytest.mark.slow
def test_what_cannot_be_put_back_costs_a_new_process(set_up, use, confine, make_project):
    tests = f"""
        import os, sqlite3, sys, threading, time, lib
        {set_up}
        def test_it():
            {use}
            assert (count, lib.value()) == (1, 2)
    """
    copy = confine(project(make_project, tests))
    assert [trial(copy, result) for result in (None, None, "2")] == ["AssertionError", "AssertionError", "passed"]


def test_a_doctest_can_be_tried_again(confine, make_project):
    doctests = 'import lib\ndef shown():\n    """\n    >>> lib.value()\n    2\n    """\n'
    root = project(make_project, doctests)
    (root / "pytest.ini").write_text("[pytest]\naddopts = --doctest-modules\n")
    copy = confine(root)
    passes = [trial(copy, result, test="test_lib.py::test_lib.shown") == "passed" for result in ("2", "3", "2")]
    assert passes == [True, False, True]


def test_time_and_memory_have_limits(confine, make_project, monkeypatch):
    copy = confine(project(make_project, "import lib\ndef test_it():\n    assert lib.value() == 2\n"))
    assert trial(copy, "sum(n for n in iter(int, 1))", seconds=0.5) == "Timeout: it used up its CPU time"
    monkeypatch.setattr(memory_meter, "MEMORY_BYTES", 300_000_000)
    assert trial(copy, "b'x' * 400_000_000, __import__('time').sleep(20)") == "Crash: it used up its memory"
    assert trial(copy, "2") == "passed"


def test_later_runs_take_a_process_that_was_started_ahead(make_project, python, tmp_path, monkeypatch):
    monkeypatch.setattr(standby, "usable_cores", lambda: 2)
    monkeypatch.setenv("NOTES", str(notes := tmp_path / "notes"))
    root, many = make_project(SHOP | {"conftest.py": NOTES_ITS_PROCESS}), Selection(["tests/test_price.py::test_many"])
    with session(root, python=python) as opened:
        whole = opened.run().by_id[many.ids[0]]
        first = opened.run(many).tests[0]
        started_ahead = {process.pid for process in psutil.Process().children(recursive=True)}
        second = opened.run(many).tests[0]
        never_used = opened._pool._waiting[0][0].group.processes()
    assert int(notes.read_text().split()[-1]) in started_ahead
    assert first.failure == second.failure == whole.failure and first.blocks == second.blocks
    assert never_used and not psutil.wait_procs(never_used, timeout=5)[1]
