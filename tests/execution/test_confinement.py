import shutil
import socket
import sys

import pytest

from faultlens.execution import sandbox
from faultlens.execution.confinement import Confinement
from faultlens.execution.options import RunOptions, make_supervisor, quietly
from faultlens.execution.trials import Candidate, Swap, Trial, TrialRunner
from faultlens.execution.workspace import Inventory, Workspace
from faultlens.project.root import find_project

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
def confine(environment, tmp_path, monkeypatch):
    def make(root, kind=None, timeout=None):
        if kind is not None:
            monkeypatch.setattr(sandbox, "_TOOLS", {k: tool for k, tool in sandbox._TOOLS.items() if k == kind})
        plain = make_supervisor(find_project(root), root, RunOptions((), environment(sys.executable), timeout), quietly)
        confinement = Confinement(plain, tmp_path.resolve() / "scratch", allow_network=False)
        if kind not in (None, confinement.sandbox.kind):
            pytest.skip(f"no {kind} here: {confinement.refusals}")
        return confinement

    return make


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
        run = confine(root, kind, timeout=1).record({"code/lib.py": b"VALUE = 2\n"}, quietly)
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
    runner = TrialRunner(confine(root), "trials", {})

    def outcome(body, *, in_fork=True):
        code = f"def read():\n    import os\n    {body}\n"
        candidate = Candidate("lib.py", code.encode, Swap("lib.py", 1, ("read",), code) if in_fork else None)
        result = runner.run(Trial([("test_lib.py::test_it", 0.3)]), candidate)
        return "passed" if result.passed else result.ending

    try:
        for body, ending in {
            "while True: pass": "timeout",
            "return bytearray(10**10)": "done",
            "os.remove('data.txt')": "done",
            "open('data.txt', 'w').write('junk')": "done",
            "os._exit(0)": "crash",
            "__import__('pytest').skip()": "done",
        }.items():
            assert outcome(body) == ending
            assert outcome("return open('data.txt').read()") == "passed"
        assert outcome("return 'data'", in_fork=False) == "passed"
        assert outcome("return 'date'", in_fork=False) == "done"
    finally:
        runner.close()
    assert (root / "data.txt").read_text() == "data"


def test_a_child_process_runs_the_candidate_too(confine, make_project):
    test = """
        import subprocess, sys, lib

        def test_it():
            assert subprocess.run([sys.executable, "-c", "import lib; exit(lib.status())"]).returncode == 0
    """
    runner = TrialRunner(
        confine(make_project({"lib.py": "def status():\n    return 1\n", "test_lib.py": test})), "t", {}
    )
    code = "def status():\n    return 0\n"
    try:
        candidate = Candidate("lib.py", code.encode, Swap("lib.py", 1, ("status",), code))
        assert runner.run(Trial([("test_lib.py::test_it", 30)]), candidate).passed
        assert not runner.run(Trial([("test_lib.py::test_it", 30)])).passed
    finally:
        runner.close()


def test_a_reset_follows_no_link_that_a_run_has_left(make_project, tmp_path):
    root = make_project({"pkg/lib.py": "A = 1\n", ".venv/pyvenv.cfg": ""})
    (root / "link").symlink_to(root / "pkg")
    workspace = Workspace(Inventory(root, tmp_path / "scratch"), tmp_path / "scratch")
    workspace.reset({})
    assert (workspace.root / "link").resolve() == (workspace.root / "pkg").resolve()
    shutil.rmtree(workspace.root / "pkg")
    (workspace.root / "pkg").symlink_to(root / "pkg")
    (workspace.root / "junk").touch()
    workspace.reset({"pkg/lib.py": b"A = 2\n"})
    assert sorted(path.name for path in workspace.root.iterdir()) == ["link", "pkg"]
    assert [(folder / "pkg/lib.py").read_text() for folder in (root, workspace.root)] == ["A = 1\n", "A = 2\n"]
