"""What differs between Linux, macOS and Windows. Each test runs wherever it can."""

import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from shop import BUG, PRICE, SHOP, first_line

import faultlens
from faultlens.base import files
from faultlens.base.paths import relative_where_possible, spelled_as_stored, without_length_limit
from faultlens.execution import scratch
from faultlens.execution.environment import probe_environment
from faultlens.execution.interpreter import Interpreter, find_interpreter
from faultlens.execution.workspace import Inventory, Workspace

ON_WINDOWS = pytest.mark.skipif(sys.platform != "win32", reason="it is about Windows")


def output_in_cp1252(root, *arguments):
    command, variables = [sys.executable, "-m", "faultlens", *arguments], {**os.environ, "PYTHONIOENCODING": "cp1252"}
    return subprocess.run(command, cwd=root, env=variables, capture_output=True).stdout


def test_a_cp1252_pipe_gets_legible_text_and_markdown_stays_utf_8(make_project, python):
    root = make_project(SHOP | {"shop/price.py": PRICE.replace("count * 3", "count * 3  # é, 書")})
    output_in_cp1252(root, "record", "-o", "saved.run", "--python", python)
    said = output_in_cp1252(root, "localize", "--from", "saved.run").decode("cp1252")
    assert "> 5 |         return count * 3  # é, \\u66f8" in said and said.count("\\u") == 1
    assert "# é, 書" in output_in_cp1252(root, "localize", "--from", "saved.run", "--format", "markdown").decode()


@pytest.mark.slow
def test_a_patch_keeps_crlf(make_project, python):
    crlf = PRICE.lstrip().replace("\n", "\r\n").encode()
    root = make_project(SHOP | {"shop/price.py": crlf})
    assert faultlens.fix(root, python=python, apply=True).applied
    before, after = (data.split(b"\r\n") for data in (crlf, (root / "shop/price.py").read_bytes()))
    assert len(before) == len(after) and sum(old != new for old, new in zip(before, after, strict=True)) == 1


def test_a_root_that_is_typed_in_another_case(make_project, python):
    root = make_project(SHOP)
    typed = root.with_name(root.name.upper())
    if not typed.exists():
        pytest.skip("this file system tells cases apart")
    assert spelled_as_stored(typed) == root and spelled_as_stored(typed).name == root.name
    assert first_line(faultlens.localize(typed, python=python, experiments=False)) == BUG


def test_a_name_in_another_case_is_not_taken_for_a_missing_one(tmp_path):
    (tmp_path / "Shop").mkdir()
    assert spelled_as_stored(tmp_path / "Shop" / "new.py") == tmp_path / "Shop" / "new.py"
    assert spelled_as_stored(tmp_path / "shop").name == ("Shop" if (tmp_path / "shop").exists() else "shop")


def test_a_copy_may_lie_deeper_than_windows_usually_allows(make_project, tmp_path):
    path = "/".join(["d" * 20] * 3) + "/data.txt"
    workspace = Workspace(Inventory(make_project({path: "kept"})), tmp_path / ("s" * 100) / ("s" * 100))
    workspace.lay_out({})
    assert (without_length_limit(workspace.root) / path).read_text() == "kept"


@pytest.mark.posix("it is about macOS's temporary folder")
def test_a_socket_fits_into_the_scratch_folder_where_tmpdir_is_long_and_behind_a_link(tmp_path, monkeypatch):
    (real := tmp_path / "private" / ("f" * 50)).mkdir(parents=True)
    (tmp_path / "var").symlink_to(real.parent)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "var" / real.name))
    with scratch.scratch_folder() as folder:
        assert folder.parent == real.resolve()
    monkeypatch.setattr(scratch, "_MACOS_TEMPORARY", str(real.parent.resolve()))
    with scratch.scratch_folder() as folder:
        assert folder == folder.resolve() and len(f"{folder}/100/tmp/pymp-12345678/listener-12345678") < 104


def test_the_libraries_of_a_conda_environment_on_windows_are_found(tmp_path):
    (libraries := tmp_path / "Library" / "bin").mkdir(parents=True)
    assert probe_environment(Interpreter(tmp_path / "python.exe", ""))["PATH"].split(os.pathsep)[0] == str(libraries)


def test_py_is_taken_where_python_only_opens_the_store(make_project, tmp_path, monkeypatch):
    suffix = ".exe" if sys.platform == "win32" else ""
    programs = [tmp_path / "WindowsApps" / f"python{suffix}", tmp_path / "Windows" / f"py{suffix}"]
    for program in programs:
        program.parent.mkdir()
        program.touch(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join(str(program.parent) for program in programs))
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    assert find_interpreter(make_project(SHOP)).path == programs[1]


@ON_WINDOWS
def test_a_path_on_another_drive_stays_whole():
    assert relative_where_possible("D:\\shop\\price.py", "C:\\work") == "D:/shop/price.py"


@ON_WINDOWS
def test_a_file_that_is_open_is_waited_for_and_never_half_written(tmp_path, monkeypatch):
    (file := Path(tmp_path, "price.py")).write_bytes(b"old")
    threading.Timer(0.2, file.open().close).start()
    files.save_atomically(file, b"new")
    monkeypatch.setattr(files, "_SECONDS_TO_WAIT_FOR_A_FILE", 0.1)
    with file.open(), pytest.raises(faultlens.FaultlensError, match="another program has it open"):
        files.save_atomically(file, b"newer")
    assert (os.listdir(tmp_path), file.read_bytes()) == (["price.py"], b"new")
