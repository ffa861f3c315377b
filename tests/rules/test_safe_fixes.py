"""Small projects that tempt `check --fix`. Each is run before and after, and must behave the same.

In the files of `tempting/`, a project starts at `=== name` and each of its files at `--- path`. `--- run` is what
runs it from outside, as a tool or a user would; by default that imports `app`, which is not itself fixed.
"""

import cProfile
import re
import subprocess
import sys
from pathlib import Path

import pytest

from faultlens import check

SETTINGS = '[tool.faultlens.per-file-ignores]\n"app.py" = ["all"]\n'


def sections(mark, text):
    _, *parts = re.split(rf"^{mark} (.*)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


BROKEN_BY_THE_FIX, LEFT_ALONE, STILL_FIXED = (
    sections("===", (Path(__file__).parent / "tempting" / f"{name}.txt").read_text("utf-8"))
    for name in ("broken_by_the_fix", "left_alone", "still_fixed")
)


@pytest.fixture
def project(make_project):
    """Writes a project, and returns its root and a function that runs it."""

    def write(text):
        files = {"pyproject.toml": SETTINGS, **sections("---", text)}
        command = [sys.executable, "-B", "-S", "-c", files.pop("run", "import app")]
        root = make_project({path: code.encode() for path, code in files.items()})

        def run():
            done = subprocess.run(command, cwd=root, capture_output=True, encoding="utf-8")
            return done.returncode, done.stdout, done.stderr.splitlines()[-1:]

        return root, run

    return write


@pytest.mark.parametrize("name", BROKEN_BY_THE_FIX)
def test_a_fix_that_changes_behaviour_is_unsafe_and_says_why(project, name):
    root, run = project(BROKEN_BY_THE_FIX[name])
    before = run()
    assert before[0] == 0, before

    result = check(root, fix=True)

    assert result.errors == ()
    assert run() == before
    assert all(finding.fix.reason for finding in result.findings if finding.fix)
    check(root, fix=True, unsafe_fixes=True)
    assert run() != before, "the project does not show what the fix changes"


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_no_fix_touches_what_is_plainly_needed(project, name):
    root, run = project(LEFT_ALONE[name])
    before = run()
    assert before[0] == 0, before

    assert check(root, fix=True, unsafe_fixes=True).errors == ()

    assert run() == before


@pytest.mark.parametrize("name", STILL_FIXED)
def test_what_can_be_shown_to_be_safe_is_fixed(project, name):
    root, run = project(STILL_FIXED[name])
    before = run()
    assert before[0] == 0, before

    result = check(root, fix=True)

    assert result.fixed
    assert result.findings == ()
    assert run() == before


def test_the_reason_is_shown(project, cli):
    root, _ = project(BROKEN_BY_THE_FIX["[project.scripts]"])

    assert "unsafe fix: Remove the import (pyproject.toml mentions `loads`)" in cli(root, "check").stdout
    assert '"reason": "pyproject.toml mentions `loads`"' in cli(root, "check", "--format", "json").stdout


def test_nothing_is_safe_to_remove_where_the_other_files_cannot_be_searched(make_project):
    root = make_project({"m.py": "import os\n", "big.ipynb": b" " * 5_000_001})

    (finding,) = check(root).findings

    assert finding.fix.reason == "the project's other files are too many or too large to search"


@pytest.mark.parametrize(
    ("head", "piece", "tail"),
    [
        ("def f(p):\n", "    a{0} = open(p).read()\n", ""),
        ("", "print(open('{0}').read())\n", ""),
        ("def f(p):\n", "    f = open(p)\n    f.read({0})\n    f.close()\n", ""),
        ("", "def f{0}(p):\n    f = open(p)\n    f.read()\n    f.close()\n", ""),
        ("from os import (\n", "    a{0},\n", "    sep)\nsep\n"),
        ("def f():\n", "    import a{0}\n", ""),
        ("", "import a{0}; ", "x = 1\n"),
        ("", "if x:\n    import a{0}\n", "x = 1\n"),
        ("def f(", "a{0}=[], ", "):\n    pass\n"),
        ("", "def f{0}(a: list = []): pass\n", ""),
        ("def f():\n", "    a = {0}\n    b = a\n    b == None or f()\n", ""),
        ("", "try: f{0} = 1\nexcept: pass\n", ""),
    ],
)
@pytest.mark.slow
def test_the_work_of_fixing_grows_as_the_findings_do(make_project, head, piece, tail):
    """Calls are counted, as they do not depend on the machine's load."""

    def calls_to_fix(count):
        root = make_project({"m.py": (head + "".join(map(piece.format, range(count))) + tail).encode()})
        with cProfile.Profile() as profile:
            result = check(root, fix=True, unsafe_fixes=True, dry_run=True)
        assert len(result.fixed) == count
        return sum(entry.callcount for entry in profile.getstats())

    calls_to_fix(1)  # loads libcst
    small, medium, large = map(calls_to_fix, (5, 25, 45))

    assert large - medium < 1.1 * (medium - small)
