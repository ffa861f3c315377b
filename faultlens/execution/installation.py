"""Asks the project's Python about itself. No project code runs here."""

import contextlib
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlparse

from faultlens.base.errors import FaultlensError
from faultlens.execution.interpreter import Interpreter

_SECONDS_TO_ANSWER = 60
_DESCRIBE = (
    "import sys; path = sys.path = sys.path[sys.path[0] == '':]; import json; "
    "print(); print(json.dumps([sys.executable, [sys.prefix, sys.base_prefix, sys.base_exec_prefix], path]))"
)
_COMPILE = """import sys
try:
    compile(sys.stdin.buffer.read(), "", "exec")
except (SyntaxError, ValueError) as error:
    print(ascii(getattr(error, "msg", str(error)))[1:-1])
"""


@dataclass(frozen=True)
class Installation:
    executable: Path  # the real one, where the interpreter that was named is a shim
    prefixes: tuple[Path, ...]
    import_path: tuple[Path, ...]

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


def describe_installation(python: Interpreter, root: Path) -> Installation:
    output = _ask(python, root, ["-B", "-c", _DESCRIBE], b"")
    try:
        executable, prefixes, entries = json.loads(output.splitlines()[-1])
    except (ValueError, IndexError, TypeError):
        raise _unusable(python, "it does not answer as Python does") from None
    import_path = tuple(Path(os.path.normpath(root / entry)) for entry in entries)
    return Installation(Path(executable), tuple(map(Path, prefixes)), import_path)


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
