"""Mining a bug from a small history, and the rules that decide which commits and lines count."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import mine_bugs
import pytest
from mine_history import code_lines, fixes, says_fix
from mine_releases import Release, edits_in, locate, origins_in
from mine_runs import runner
from real_bugs import package_of

FAULTY = """\
def mean(numbers):
    '''The mean.'''
    total = sum(numbers)
    return total // len(numbers)
"""
FIXED = FAULTY.replace("//", "/").replace("The mean.", "The exact mean.")
LATER = "import math\n\n\n" + FIXED.replace("len(numbers)", "len(numbers)  # noqa")
OLD_TESTS = """\
from stats import mean

def test_whole():
    assert mean([2, 4]) == 3
"""
NEW_TESTS = OLD_TESTS + "\ndef test_half():\n    assert mean([1, 2]) == 1.5\n"


@pytest.fixture
def fix(make_project):
    def commit(message, source, tests):
        root = make_project({"stats.py": source, "tests/test_stats.py": tests})
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", message]):
            subprocess.run(["git", *arguments], cwd=root, check=True)
        return root

    commit("Add the mean", FAULTY, OLD_TESTS)
    funnel = Counter()
    (found,) = fixes(commit("Fix the rounding of the mean", FIXED, NEW_TESTS), "stats", funnel, most=10)
    assert list(funnel.values()) == [2, 2, 1, 1]
    return found


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_fix_is_undone_in_a_later_release_and_its_test_fails(fix, make_project):
    files = {"stats.py": LATER, "tests/test_moved.py": NEW_TESTS}
    base, older = Release(files, list(files)), Release({"src/stats.py": FAULTY}, ["src/stats.py"])
    (edit,), (origin,) = edits_in(fix, base, "stats"), origins_in(fix, older, "stats")
    assert edit == {"path": "stats.py", "line": 7, "count": 1}
    assert origin == {"path": "src/stats.py", "line": 4, "count": 1}
    assert base.tests_of(fix, None) == (["tests/test_moved.py"], ["test_half"])
    assert edits_in(fix, older, "stats") is None
    assert origins_in(fix, base, "stats") is None

    root = make_project(files)
    bug = {"project": "stats@2", "shipped_in": "1", "edits": [edit | {"from": origin}]}

    def read(name, version, path):
        assert (name, version) == ("stats", "1")
        return older.texts[path]

    with runner(Path(sys.executable), root, "stats") as run_tests:
        kept = mine_bugs.confirmed(bug, ["tests/test_moved.py"], ["test_half"], root, run_tests, read)
        with pytest.raises(mine_bugs.Unusable, match="no test fails"):
            mine_bugs.confirmed(bug, ["tests/test_moved.py"], ["test_whole"], root, run_tests, read)
        assert (root / "stats.py").read_text() == LATER
        make_project({"tests/test_red.py": "def test_red():\n    assert False\n"})
        with pytest.raises(mine_bugs.Unusable, match="without the bug too"):
            mine_bugs.confirmed(bug, ["tests/test_red.py"], [], root, run_tests, read)
    assert kept["failing"] == ["tests/test_moved.py::test_half"]
    assert (kept["kind"], kept["symptom"], kept["faulty"]) == ("wrong-code", "assertion", [("stats.py", 7)])


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Don't lose the port of a URL", True),
        ("Handle an empty header", True),
        ("Merge pull request #3 from a/fix_empty\n\nEmpty headers", True),
        ("Merge pull request #3 from a/b\n\nAdd a cache, fixes #2", False),
        ("Add a cache\n\nFixes #2", False),
        ("Fix a typo", False),
        ("Tidy the parser", False),
        ("", False),
    ],
)
def test_which_messages_say_that_they_fix_a_bug(message, expected):
    assert says_fix(message) is expected


def test_comments_docstrings_and_imports_are_not_code():
    text = 'from a import (\n    b,\n)\ndef f():\n    """One\n    two."""\n    # why\n'
    text += '    print "x"\n    g(\n    """text""")'
    assert code_lines(text.split("\n")) == {3, 7, 8, 9}


def test_short_or_absent_lines_are_placed_only_by_their_neighbours():
    lines = ["if a:", "    return", "b()"]
    assert locate(range(1, 2), lines, "if c:\n    return\nif a:\n    return\nd()") == 3
    assert locate(range(1, 2), lines, "if c:\n    return\nd()") is None
    assert locate(range(1, 2), lines, "if a:\n    return\nif a:\n    return") is None
    assert locate(range(2, 2), lines, "x()\nif a:\n    return\nb()") == 3
    assert locate(range(2, 2), lines, "if a:\n    return\nx()\nb()") is None


def test_the_manifest_keeps_the_split_and_holds_each_fix_once():
    manifest = json.loads(Path(mine_bugs.__file__).with_name("mined_bugs.json").read_bytes())
    sealed = [name for name in mine_bugs.PROJECTS if mine_bugs.split_of(name) == "test"]
    assert (len(sealed), sealed[:3]) == (23, ["arrow", "beautifulsoup4", "cachetools"])
    for key, project in manifest["projects"].items():
        assert package_of(key) in mine_bugs.PROJECTS
        assert project["split"] == mine_bugs.split_of(package_of(key))
    assert len({bug["id"] for bug in manifest["bugs"]}) == len(manifest["bugs"])
    assert all(bug["project"] in manifest["projects"] and bug["faulty"] and bug["failing"] for bug in manifest["bugs"])


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_releases_tests_have_their_own_temporary_folder_and_cannot_write_outside(make_project, tmp_path):
    tests = f"""
        import pathlib

        def test_inside(tmp_path):
            (tmp_path / "file").write_text("")

        def test_outside():
            pathlib.Path({str(tmp_path / "file")!r}).write_text("")
    """
    with runner(Path(sys.executable), make_project({"test_files.py": tests}), "stats") as run_tests:
        run = run_tests(["test_files.py"], 10)
    assert run.outcomes == {"test_files.py::test_inside": "passed", "test_files.py::test_outside": "failed"}
    assert not (tmp_path / "file").exists()
