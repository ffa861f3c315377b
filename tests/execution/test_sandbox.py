import contextlib
import shutil
import socket
import subprocess
import sys

import pytest
from shop import commit, session

from faultlens.execution import sandbox
from faultlens.execution.recording import record_run
from faultlens.execution.requests import Selection, Swap
from faultlens.execution.workspace import Inventory, Workspace

WALLS = """
    import os, pathlib, socket, pytest, lib

    def test_patched_code_is_imported():
        assert lib.VALUE == 2

    def test_the_copy_and_temporary_folders_are_writable(tmp_path):
        os.remove("data.txt")
        (tmp_path / "a").write_text("a")

    def test_own_loopback():
        with socket.create_server(("127.0.0.1", 0)) as server:
            socket.create_connection(server.getsockname()).close()

    def test_no_model_key():
        assert "ANTHROPIC_API_KEY" not in os.environ

    def test_write_outside():
        pathlib.Path(os.environ["OUTSIDE"]).write_text("changed")

    def test_read_home():
        pathlib.Path(os.environ["IN_HOME"]).read_text()

    def test_server_outside():
        socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))).close()

    def test_endless():
        while True:
            pass
"""


@pytest.fixture
def confine(python, monkeypatch):
    """Opens a session in a copy of a project."""

    def make(root, kind=None, timeout=30):
        if kind is not None:
            monkeypatch.setattr(sandbox, "_TOOLS", {k: tool for k, tool in sandbox._TOOLS.items() if k == kind})
        copy = session(root, python=python, timeout=timeout).in_copy()
        if kind not in (None, copy.sandbox.kind):
            pytest.skip(f"no {kind} here: {copy.sandbox.refusals}")
        return opened.enter_context(copy)

    with contextlib.ExitStack() as opened:
        yield make


def ending(copy, code=None, *, in_fork=True, cpu_seconds=30):
    """How test_lib.py's one test ends with this code in lib.py: "passed", "skipped", or the name of its error."""
    trial = Selection(["test_lib.py::test_it"], cpu_seconds={"test_lib.py::test_it": cpu_seconds})
    swap = code and Swap("lib.py", code.encode(), 1, (code[4 : code.index("(")],), code)
    (test,) = copy.run(trial, observers=(), swaps=[swap] if swap else (), fresh=not in_fork).tests
    return test.failure.signature[0] if test.failure else test.outcome


@pytest.mark.parametrize("kind", ["bubblewrap", "unshare", "guard"])
def test_the_walls(kind, confine, make_project, tmp_path, monkeypatch):
    root = make_project({"pyproject.toml": "", "code/lib.py": "VALUE = 1\n", "data.txt": "d", "test_walls.py": WALLS})
    outside, home = tmp_path / "outside.txt", tmp_path / "home"
    home.mkdir()
    for file in (outside, home / "private"):
        file.write_text("kept")
    with socket.create_server(("127.0.0.1", 0)) as server:
        variables = {"OUTSIDE": outside, "HOME": home, "IN_HOME": home / "private", "PORT": server.getsockname()[1]}
        # An absolute path into the project is what an editable install leaves, too.
        for name, value in {**variables, "ANTHROPIC_API_KEY": "made-up", "PYTHONPATH": root / "code"}.items():
            monkeypatch.setenv(name, str(value))
        copy = confine(root, kind, timeout=1)
        run = record_run(copy, copy.snapshot.with_edits({"code/lib.py": b"VALUE = 2\n"}))
    failed = {test.id.partition("::test_")[2]: test.failure.signature[0] for test in run.failing}
    assert failed.pop("endless") == "Timeout"
    if kind == "guard":
        assert failed == {"write_outside": "PermissionError"}
    else:
        failed.pop("write_outside", None)  # it may succeed, in a folder that vanishes
        assert failed == {"read_home": "FileNotFoundError", "server_outside": "ConnectionRefusedError"}
    assert outside.read_text() == "kept"
    assert sorted(path.name for path in root.rglob("*")) == [
        "code",
        "data.txt",
        "lib.py",
        "pyproject.toml",
        "test_walls.py",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="it needs forks and Linux's limits")
def test_no_candidate_harms_the_next(confine, make_project):
    test = "import lib\ndef test_it():\n    assert lib.read() == 'data'\n"
    root = make_project({"lib.py": "def read():\n    return ''\n", "data.txt": "data", "test_lib.py": test})
    copy = confine(root)

    def outcome(body, **options):
        return ending(copy, f"def read():\n    import os\n    {body}\n", cpu_seconds=0.3, **options)

    for body, expected in {
        "while True: pass": "Timeout",
        "return bytearray(10**10)": "MemoryError",
        "os.remove('data.txt')": "AssertionError",
        "open('data.txt', 'w').write('junk')": "AssertionError",
        "os._exit(0)": "Crash",
        "__import__('pytest').skip()": "skipped",
    }.items():
        assert outcome(body) == expected
        assert outcome("return open('data.txt').read()") == "passed"
    assert copy.is_forking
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


@pytest.mark.parametrize("kind", ["bubblewrap", "guard"])
@pytest.mark.parametrize("layout", ["top", "subfolder", "worktree"])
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
