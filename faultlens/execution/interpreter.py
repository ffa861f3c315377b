"""Finds the Python that runs the project's tests, and asks it about itself. No project code runs here."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlparse

from faultlens.base.errors import FaultlensError
from faultlens.project.discovery import ENVIRONMENT_MARKERS
from faultlens.project.site_packages import ENVIRONMENT_NAMES

_IN_ENVIRONMENT = ("bin/python", "Scripts/python.exe", "python.exe")
_SECONDS_TO_ANSWER = 60
# The working folder leaves the path first, so that no file of the project stands in for a module that is asked about.
_DESCRIBE = """import sys
sys.path = sys.path[sys.path[0] == "":]
import json, site
def installed(name):
    try:
        return __import__("importlib.metadata").metadata.version(name)
    except Exception:
        return None
print("\\n" + json.dumps({
    "executable": sys.executable,
    "version": list(sys.version_info[:3]),
    "prefixes": [sys.prefix, getattr(sys, "base_prefix", ""), getattr(sys, "base_exec_prefix", "")],
    "path": sys.path,
    "user_base": site.getuserbase(),
    "packages": dict((name, installed(name)) for name in sys.argv[1:] if installed(name)),
}))
"""
_COMPILE = """import sys
try:
    compile(sys.stdin.buffer.read(), "", "exec")
except (SyntaxError, ValueError) as error:
    print(ascii(getattr(error, "msg", str(error)))[1:-1])
"""


@dataclass(frozen=True)
class Interpreter:
    """A Python, and how it came to be chosen."""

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
        *((root / name, f"in {name}") for name in ENVIRONMENT_NAMES),
        (conda, "in conda's base environment"),
    ]
    for folder, origin in environments:
        if folder and (path := _in_environment(Path(folder))):
            yield Interpreter(path.absolute(), origin)
    for name in ("python", "python3", "py"):
        # Windows has these names even with no Python, for programs that only open its store.
        if (found := shutil.which(name)) and not _only_opens_the_store(Path(found)):
            yield Interpreter(Path(found).absolute(), "on PATH")
            return
    yield Interpreter(Path(sys.executable), "that runs faultlens")


def _only_opens_the_store(program: Path) -> bool:
    return program.parent.name == "WindowsApps" and not any(program.parent.glob("PythonSoftwareFoundation.*"))


def _in_environment(folder: Path) -> Path | None:
    return next((folder / name for name in _IN_ENVIRONMENT if os.path.isfile(folder / name)), None)


def _is_environment_with_pytest(python: Path) -> bool:
    home = python.parent if python.parent.name not in ("bin", "Scripts") else python.parent.parent
    if not any((home / name).exists() for name in ENVIRONMENT_MARKERS):
        return False
    return any(any(home.glob(pattern)) for pattern in ("lib/*/site-packages/pytest", "Lib/site-packages/pytest"))


@dataclass(frozen=True)
class Installation:
    """What a Python says about itself."""

    executable: Path  # the real one, where the interpreter that was named is a shim
    version: tuple[int, ...]
    packages: dict[str, str]  # the versions of those that were asked about and are installed
    prefixes: tuple[Path, ...]
    import_path: tuple[Path, ...]
    user_base: str  # where `pip install --user` puts packages

    def needed_paths(self) -> list[Path]:
        """All that the interpreter and its packages are made of, through links and editable installs."""
        paths = [*self.prefixes, *self.import_path, *_hops(self.executable)]
        for folder in self.import_path:
            if folder.name.endswith("-packages") and folder.is_dir():
                for entry in folder.iterdir():
                    paths += _hops(entry)[1:]
                    if entry.suffix == ".dist-info":
                        paths += _editable_source(entry)
        return [path for path in {*paths, *(path.resolve() for path in paths)} if os.path.exists(path)]


def describe_installation(python: Interpreter, root: Path, *packages: str) -> Installation:
    output = _ask(python, root, ["-B", "-c", _DESCRIBE, *packages], b"")
    try:
        answers = json.loads(output.splitlines()[-1])
        return Installation(
            executable=Path(answers["executable"]),
            version=tuple(answers["version"]),
            packages=answers["packages"],
            prefixes=tuple(map(Path, answers["prefixes"])),
            import_path=tuple(Path(os.path.normpath(root / entry)) for entry in answers["path"]),
            user_base=answers["user_base"],
        )
    except (ValueError, LookupError, TypeError):
        raise _unusable(python, "it does not answer as Python does") from None


def compile_error(python: Interpreter, root: Path, source: bytes) -> str | None:
    """Why that Python refuses to compile the source, if it does."""
    return _ask(python, root, ["-I", "-S", "-W", "ignore", "-c", _COMPILE], source).strip() or None


def _ask(python: Interpreter, root: Path, arguments: list[str], given: bytes) -> str:
    try:
        done = subprocess.run(
            [python.path, *arguments], cwd=root, input=given, capture_output=True, timeout=_SECONDS_TO_ANSWER
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _unusable(python, getattr(error, "strerror", "it does not answer")) from None
    if done.returncode:
        raise _unusable(python, f"it exits with status {done.returncode}")
    return done.stdout.decode("ascii", "replace")


def _unusable(python: Interpreter, why: str) -> FaultlensError:
    return FaultlensError(f"Cannot use {python.path}: {why}.", "Name a working interpreter with --python.")


def _hops(path: Path) -> list[Path]:
    hops = [path]
    while hops[-1].is_symlink() and len(hops) < 40:
        hops.append(Path(os.path.normpath(hops[-1].parent / os.readlink(hops[-1]))))
    return hops


def _editable_source(metadata: Path) -> list[Path]:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        origin = json.loads((metadata / "direct_url.json").read_bytes())
        if origin["dir_info"]["editable"]:
            return [Path(unquote(urlparse(origin["url"]).path))]
    return []
