import shutil
import subprocess
import sys

import pytest
from shop import commit

from faultlens.execution.requests import Selection, Swap
from faultlens.execution.workspace import Inventory, Workspace


def ending(copy, code=None, *, in_fork=True, cpu_seconds=30):
    """How test_lib.py's one test ends with this code in lib.py: "passed", "skipped", or the name of its error."""
    trial = Selection(["test_lib.py::test_it"], cpu_seconds={"test_lib.py::test_it": cpu_seconds})
    swap = code and Swap("lib.py", code.encode(), 1, (code[4 : code.index("(")],), code)
    (test,) = copy.run(trial, observers=(), swaps=[swap] if swap else (), fresh=not in_fork).tests
    return test.failure.signature[0] if test.failure else test.outcome


def test_no_candidate_harms_the_next(confine, make_project):
    test = "import lib\ndef test_it():\n    assert lib.read() == 'data'\n"
    root = make_project({"lib.py": "def read():\n    return ''\n", "data.txt": "data", "test_lib.py": test})
    copy = confine(root)

    def outcome(body, **options):
        return ending(copy, f"def read():\n    import os\n    {body}\n", cpu_seconds=0.3, **options)

    for body, expected in {
        "while True: pass": "Timeout",
        **({"return bytearray(10**10)": "MemoryError"} if sys.platform == "linux" else {}),
        "os.remove('data.txt')": "AssertionError",
        "open('data.txt', 'w').write('junk')": "AssertionError",
        "os._exit(0)": "Crash",
        "__import__('pytest').skip()": "skipped",
    }.items():
        assert outcome(body) == expected
        assert outcome("return open('data.txt').read()") == "passed"
    assert copy.has_server
    assert outcome("return 'data'", in_fork=False) == "passed"
    assert outcome("return 'date'", in_fork=False) == "AssertionError"
    assert (root / "data.txt").read_text() == "data"


def test_a_child_process_runs_the_candidate_too(confine, make_project):
    test = """
        import subprocess, sys, lib

        def test_it():
            assert subprocess.run([sys.executable, "-c", "import lib; exit(lib.status())"]).returncode == 0
    """
    copy = confine(make_project({"lib.py": "def status():\n    return 1\n", "test_lib.py": test}))
    assert ending(copy, "def status():\n    return 0\n") == "passed"
    assert ending(copy) == "AssertionError"


def test_a_worker_that_multiprocessing_spawns_runs_the_candidate_too(confine, make_project):
    test = """
        import multiprocessing, lib

        def test_it():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.apply(lib.status) == 0
    """
    copy = confine(make_project({"lib.py": "def status():\n    return 1\n", "test_lib.py": test}))
    assert ending(copy, "def status():\n    return 0\n") == "passed"


@pytest.mark.parametrize(
    "set_up",
    [
        "FOLDER = tempfile.mkdtemp()",
        "FOLDER = 'made'; os.makedirs(FOLDER, exist_ok=True)",
        "FOLDER = tempfile.mkdtemp(); HELD = open(f'{FOLDER}/rows', 'a+')",
    ],
)
def test_no_trial_sees_what_another_wrote_into_a_folder_made_on_import(confine, make_project, set_up):
    test = f"""
        import os, tempfile, lib
        {set_up}
        def test_it():
            with open(f"{{FOLDER}}/rows", "a") as rows:
                rows.write(lib.row())
            assert open(f"{{FOLDER}}/rows").read() == "b"
    """
    copy = confine(make_project({"lib.py": "def row():\n    return 'a'\n", "test_lib.py": test}))
    assert [ending(copy), ending(copy, "def row():\n    return 'b'\n")] == ["AssertionError", "passed"]


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock", "guard"])
@pytest.mark.parametrize("layout", ["top", "subfolder", "worktree"])
@pytest.mark.not_under_wine("the git of Linux does not read Windows's paths")
def test_git_works_in_the_copy_and_cannot_write_to_the_repository(confine, make_project, tmp_path, kind, layout):
    test = """
        import subprocess
        def git(*words): return subprocess.check_output(["git", *words], text=True).split()
        def test_it():
            assert git("log", "--format=%s") == ["change"]
            assert git("ls-files") == ["pytest.ini", "test_lib.py"]
            assert git("status", "--porcelain", "--untracked-files=no", ".") == []
            subprocess.run(["git", "tag", "made-by-a-test"])
    """
    folder = "app/" if layout == "subfolder" else ""
    top = make_project({f"{folder}pytest.ini": "", f"{folder}test_lib.py": test})
    commit(top)
    root = top / folder
    if layout == "worktree":
        root = tmp_path.resolve() / "linked"
        subprocess.run(["git", "worktree", "add", "-q", root], cwd=top, check=True)
    assert ending(confine(root, kind), in_fork=False) == "passed"
    assert subprocess.check_output(["git", "tag"], cwd=top) == b""


@pytest.mark.posix("it needs symbolic links")
def test_a_reset_follows_no_link_that_a_run_has_left(make_project, tmp_path):
    root = make_project({"pkg/lib.py": "A = 1\n", ".venv/pyvenv.cfg": ""})
    (root / "link").symlink_to(root / "pkg")
    workspace = Workspace(Inventory(root), tmp_path / "scratch")
    workspace.lay_out({})
    assert (workspace.root / "link").resolve() == (workspace.root / "pkg").resolve()
    shutil.rmtree(workspace.root / "pkg")
    (workspace.root / "pkg").symlink_to(root / "pkg")
    (workspace.root / "junk").touch()
    workspace.may_have_changed()
    workspace.lay_out({"pkg/lib.py": b"A = 2\n"})
    assert sorted(path.name for path in workspace.root.iterdir()) == ["link", "pkg"]
    assert [(folder / "pkg/lib.py").read_text() for folder in (root, workspace.root)] == ["A = 1\n", "A = 2\n"]
