"""A program in place of tests."""

import json
import shlex
import subprocess
import sys

import pytest
from shop import commit, first_line

import faultlens
from faultlens import FaultlensError
from faultlens.execution.options import RunOptions, command_for
from faultlens.execution.recording import record_run
from faultlens.execution.requests import Selection, Swap
from faultlens.execution.session import Session
from faultlens.project.root import find_project

BILL = {
    "pyproject.toml": "",
    "shop/__init__.py": "",
    "shop/order.py": """
        def net(count):
            if count > 10:
                return count * 99
            return count * 100
    """,
    "shop/__main__.py": """
        import sys
        from shop.order import net
        print("Thank you")
        print("pay", net(int(sys.argv[1])))
        print("Goodbye")
    """,
}
ENDINGS = """
    import argparse, atexit, os, sys, threading, time
    import select
    parser = argparse.ArgumentParser()
    parser.add_argument("how")
    how = parser.parse_args().how
    assert select.MINE and not hasattr(sys, "seen") and __name__ == "__main__" and __spec__ is None
    sys.seen = True
    if how == "late":
        threading.Thread(target=lambda: (time.sleep(0.1), print("first", end=" "))).start()
        atexit.register(print, "and läst")
        left_open = open("note.txt", "a")
        left_open.write("ran\\n")
    if how == "status":
        print("no stock", file=sys.stderr)
        sys.exit(3)
    if how == "ask":
        assert input() == "yes"
    if how == "abrupt":
        os._exit(0)
    while how == "hang":
        pass
    sys.exit()
"""


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """It has no pytest."""
    folder = tmp_path_factory.mktemp("bare")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def session(root, python, *command, timeout=None):
    return Session(command_for(find_project(root), root, RunOptions((), python, timeout, None, *command)))


def test_wrong_output_is_traced_to_its_line_and_stays_out_of_the_report(make_project, cli, bare_python):
    options = ["--run", "python -m shop 12", "--expect", "pay 1080", "--passing", "-m shop 2", "--format", "json"]
    done = cli(make_project(BILL), "localize", "--python", bare_python, *options)
    report = json.loads(done.stdout)
    assert (done.returncode, report["passed"], report["failed"][0]["id"]) == (1, 1, "-m shop 12")
    assert report["failed"][0]["message"] == "WrongOutput: expected 'pay 1080', but the closest output is 'pay 1188'"
    best = report["lines"][0]
    assert (best["path"], best["line"]) == ("shop/order.py", 3)
    assert best["reasons"][0] == "run by the failing command and not by the passing one"
    assert any("count = 12, returns 1188" in reason for reason in best["reasons"])
    assert "Goodbye" not in done.stdout + done.stderr


def test_each_command_starts_clean_and_ends_as_under_python(make_project, bare_python, monkeypatch):
    root = make_project({"setup.cfg": "", "bin/job": ENDINGS, "bin/select.py": "MINE = True", "bin/in put": "yes\n"})
    monkeypatch.chdir(root / "bin")
    others = ["job status", "job ask", "job ask < 'in put'", "job abrupt", "job", "job hang"]
    with session(root, bare_python, "job late", "first and läst", others, timeout=1.5) as opened:
        run = record_run(opened)
    assert {test.id: test.failure and test.failure.signature for test in run.tests} == {
        "job late": None,
        "job status": ("SystemExit", "bin/job", 15),
        "job ask": ("EOFError", "bin/job", 17),
        "job ask < 'in put'": None,
        "job abrupt": None,
        "job": ("SystemExit", "bin/job", 5),
        "job hang": ("Timeout", "bin/job", pytest.approx(20, abs=1)),
    }
    assert run.by_id["job status"].raised[0].message == "status 3, after printing:\nno stock"
    assert (root / "bin/note.txt").read_text() == "ran\n"
    said = "\n".join(run.warnings)
    assert "`job status` was given as --passing, but it fails too" in said
    assert "`job ask` asks for input" in said
    assert "`job` has refused its arguments" in said


def test_a_script_outside_the_project_runs_on_edited_code_in_a_copy(make_project, bare_python, tmp_path, monkeypatch):
    root = make_project(BILL)
    monkeypatch.setenv("PYTHONPATH", str(root))
    (script := tmp_path / "repro.py").write_text("from shop.order import net\nassert net(12) == 1080\n")
    lines = faultlens.localize(root, run=str(script), python=bare_python).lines
    assert {(one.path, one.line) for one in lines[:2]} == {("shop/order.py", 2), ("shop/order.py", 3)}  # both ran
    mended = (root / "shop/order.py").read_bytes().replace(b"99", b"90")
    with session(root, bare_python, str(script)) as opened, opened.in_copy() as copy:
        tests = Selection([shlex.quote(str(script))])
        runs = [
            copy.run(tests, observers=()),
            copy.run(tests, copy.snapshot.with_edits({"shop/order.py": mended}), ()),
            copy.run(tests, swaps=[Swap("shop/order.py", mended, 1, ("net",), mended.decode())]),
        ]
    assert [run.tests[0].outcome for run in runs] == ["failed", "passed", "passed"]


@pytest.mark.slow
def test_a_script_newer_than_the_bug_finds_the_change_to_blame(make_project, bare_python):
    commit(root := make_project(BILL | {"shop/order.py": BILL["shop/order.py"].replace("99", "90")}))
    make_project(BILL | {"repro.py": "from shop.order import net\nassert net(12) == 1080\n"})
    (cause,) = faultlens.localize(root, run="repro.py", python=bare_python).causes
    assert [(place.path, place.line) for place in cause.places] == [("shop/order.py", 3)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"run": "missing.py"}, "There is no script missing.py"),
        ({"run": "-m shop.missing"}, "cannot start: No module named shop.missing"),
        ({"run": "-c pass"}, "does not begin with a script"),
        ({"run": "-m shop 'a"}, "no closing quotation"),
        ({"run": "-m shop | wc"}, "no shell runs it"),
        ({"run": "-m shop < missing"}, "There is no file missing"),
        ({"run": "go"}, "not a Python script"),
        ({"run": " "}, "names no program"),
        ({"run": "-m shop 1", "passing": ["python -m shop  1"]}, "both --run and --passing"),
        ({"run": "-m shop 1", "passing": "-m shop 2"}, "a list of them"),
        ({"run": "-m shop", "pytest_args": ["1"]}, "takes the place of tests"),
        ({"run": "-m shop", "runs": ["saved.run"]}, "run nothing"),
        ({"expect": "pay"}, "--expect needs a program"),
    ],
)
def test_a_command_that_cannot_run_is_refused(make_project, bare_python, options, words):
    with pytest.raises(FaultlensError, match=words):
        faultlens.localize(make_project(BILL | {"go": "#!/bin/sh\n"}), python=bare_python, **options)


def test_a_passing_command_does_not_clear_an_assignment_that_it_skipped(make_project, bare_python):
    script = "import sys\namount = 100 * int(sys.argv[1])\nif amount > 1000:\n    amount -= 1\nprint('pay', amount)\n"
    root = make_project({"pyproject.toml": "", "shop/__init__.py": "", "shop/__main__.py": script})
    result = faultlens.localize(root, run="-m shop 12", expect="pay 1080", passing=["-m shop 2"], python=bare_python)
    assert first_line(result) == ("shop/__main__.py", 4)
