"""Finding the Python that runs the project's tests."""

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.project.discovery import ENVIRONMENT_MARKERS

_IN_ENVIRONMENT = ("bin/python", "Scripts/python.exe", "python.exe")


@dataclass(frozen=True)
class Interpreter:
    path: Path  # not resolved: an environment's Python is a link that must be called by its own name
    origin: str  # completes "Python 3.12 ..."


def find_interpreter(root: Path, chosen: str | os.PathLike[str] | None = None) -> Interpreter:
    if chosen is not None:
        return _chosen(os.fspath(chosen), root)
    candidates = list(_candidates(root))
    # An active environment without pytest is likely to be the one that holds faultlens, not the project's.
    if candidates[0].origin.startswith("in the active") and not _is_environment_with_pytest(candidates[0].path):
        local = (found for found in candidates if found.path.is_relative_to(root))
        return next((found for found in local if _is_environment_with_pytest(found.path)), candidates[0])
    return candidates[0]


def _chosen(name: str, root: Path) -> Interpreter:
    name = os.path.expanduser(name)
    found = _in_environment(Path(name)) if os.path.isdir(name) else shutil.which(name)
    if not found:
        raise FaultlensError(
            f"--python {name} is not a Python interpreter or an environment that holds one.",
            "Give the path of one, such as .venv/bin/python.",
        )
    path = Path(os.path.abspath(found))
    return Interpreter(path, f"at {path.relative_to(root) if path.is_relative_to(root) else path}")


def _candidates(root: Path) -> Iterator[Interpreter]:
    conda = os.environ.get("CONDA_PREFIX")
    conda_is_chosen = os.environ.get("CONDA_DEFAULT_ENV", "base") != "base"  # many shells start in base
    environments = [
        (os.environ.get("VIRTUAL_ENV"), "in the active environment"),
        (conda if conda_is_chosen else None, "in the active conda environment"),
        *((root / name, f"in {name}") for name in (".venv", "venv", "env", ".conda")),
        (conda, "in conda's base environment"),
    ]
    for folder, origin in environments:
        if folder and (path := _in_environment(Path(folder))):
            yield Interpreter(path.absolute(), origin)
    for name in ("python", "python3"):
        if found := shutil.which(name):
            yield Interpreter(Path(found).absolute(), "on PATH")
            return
    yield Interpreter(Path(sys.executable), "that runs faultlens")


def _in_environment(folder: Path) -> Path | None:
    return next((folder / name for name in _IN_ENVIRONMENT if os.path.isfile(folder / name)), None)


def _is_environment_with_pytest(python: Path) -> bool:
    home = python.parent if python.parent.name not in ("bin", "Scripts") else python.parent.parent
    if not any((home / name).exists() for name in ENVIRONMENT_MARKERS):
        return False
    return any(any(home.glob(pattern)) for pattern in ("lib/*/site-packages/pytest", "Lib/site-packages/pytest"))
