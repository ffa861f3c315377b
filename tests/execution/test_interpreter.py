import sys
from pathlib import Path

import pytest

from faultlens import FaultlensError
from faultlens.execution.interpreter import find_interpreter

PYTHON = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"


def make_environment(folder, *, with_pytest=True):
    (folder / PYTHON).parent.mkdir(parents=True)
    (folder / PYTHON).touch(0o755)
    (folder / "pyvenv.cfg").touch()
    if with_pytest:
        (folder / "lib/python3.12/site-packages/pytest").mkdir(parents=True)
    return folder / PYTHON


@pytest.fixture(autouse=True)
def nothing_active(monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV"):
        monkeypatch.delenv(name, raising=False)


def test_the_order_of_preference(tmp_path, monkeypatch):
    root = tmp_path / "project"
    monkeypatch.setenv("PATH", str((tmp_path / "system" / PYTHON).parent))
    assert find_interpreter(root).path == Path(sys.executable)
    for folder, variables in [
        ("system", {}),
        ("base", {"CONDA_PREFIX": tmp_path / "base", "CONDA_DEFAULT_ENV": "base"}),
        ("project/.venv", {}),
        ("conda", {"CONDA_PREFIX": tmp_path / "conda", "CONDA_DEFAULT_ENV": "work"}),
        ("active", {"VIRTUAL_ENV": tmp_path / "active"}),
    ]:
        python = make_environment(tmp_path / folder)
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        assert find_interpreter(root).path == python
    assert find_interpreter(root, tmp_path / "base").path == tmp_path / "base" / PYTHON


def test_an_active_environment_without_pytest_gives_way_to_the_projects(tmp_path, monkeypatch):
    make_environment(tmp_path / "tools", with_pytest=False)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "tools"))
    python = make_environment(tmp_path / "project/.venv")
    assert find_interpreter(tmp_path / "project").path == python


def test_a_wrong_choice_is_an_error(tmp_path):
    with pytest.raises(FaultlensError, match="not a Python interpreter"):
        find_interpreter(tmp_path, tmp_path / "absent")
