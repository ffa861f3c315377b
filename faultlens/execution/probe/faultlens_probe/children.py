"""Keeps Python children recorded when a test gives them an environment of its own making.

The probe's variables are added on the way, and `sitecustomize.py` takes them out again before the child's code runs.
"""

from __future__ import annotations

import contextlib
import functools
import re
import subprocess
import sys
from io import FileIO
from typing import Any, Callable

from . import OWNER_VARIABLE
from .files import PROBE_FOLDER
from .system import os

_ADDED_VARIABLE = "FAULTLENS_PROBE_ADDED"  # names those that the test did not give
_POSITION_OF_ENV = 10  # among Popen's arguments
_PYTHON = re.compile(rb"(?:^|[\s/\\'\"])(?:python[\d.]*w?(?:\.exe)?|pytest|\S+\.py)(?:$|[\s'\"])")
_IGNORES_PYTHONPATH = re.compile(rb"python\S*(?: -[A-Za-z]+)* -[a-zBOPR]*[IES]")


def reach_children(owner: Callable[[], str | None]) -> None:
    """`owner` gives the stem of the recording's files, or None once the recording is over."""
    is_wrapped = hasattr(subprocess.Popen.__init__, "owner")
    original = subprocess.Popen.__init__

    @functools.wraps(original)
    def start_child(self: Any, *args: Any, **options: Any) -> None:
        stem, given = start_child.owner(), options.get("env")  # type: ignore[attr-defined]
        variables = os.environ if given is None else given
        if stem and len(args) <= _POSITION_OF_ENV and _lacks_probe(variables):
            with contextlib.suppress(TypeError, ValueError):  # Popen has its own words for bad arguments
                if _starts_python(args[0] if args else options.get("args"), options.get("cwd")):
                    options["env"] = _with_probe(variables, stem)
        original(self, *args, **options)

    if not is_wrapped:
        subprocess.Popen.__init__ = start_child  # type: ignore[method-assign]
    subprocess.Popen.__init__.owner = owner  # type: ignore[attr-defined]


def escapes_recording(command: Any) -> bool:
    """Whether it starts a Python that will not load the probe."""
    words = command if isinstance(command, (list, tuple)) else [command]
    return _IGNORES_PYTHONPATH.search(b" ".join(map(os.fsencode, words))) is not None


def _lacks_probe(variables: Any) -> bool:
    if not hasattr(variables, "keys") or not all(isinstance(name, str) for name in variables):
        return False
    return OWNER_VARIABLE not in variables or PROBE_FOLDER not in str(variables.get("PYTHONPATH"))


def _starts_python(command: Any, folder: Any) -> bool:
    """Whether the command, or the script that it runs, names a Python. Other programs could not hide the variables."""
    words = [os.fsencode(word) for word in (command if isinstance(command, (list, tuple)) else [command])]
    line = b" ".join(words)
    if not line.strip() or _IGNORES_PYTHONPATH.search(line):
        return False
    if _PYTHON.search(line):
        return True
    first_words = words[:2] if len(words) > 1 else [words[0], *line.split()[:2]]  # as in `sh run.sh`
    folders = (os.fsencode(folder or "."), os.fsencode(os.path.dirname(sys.executable)))
    return any(_is_script_for_python(os.path.join(base, word)) for word in first_words for base in folders)


def _is_script_for_python(path: bytes) -> bool:
    try:
        if not 0 < os.stat(path).st_size < 100_000:  # a pipe has no size, and must not be read
            return False
        with FileIO(path) as file:
            text = file.readall()
    except OSError:
        return False
    return (text.startswith(b"#!") or path.endswith(b".sh")) and _PYTHON.search(text) is not None


def _with_probe(variables: Any, owner: str) -> dict[str, str]:
    added = [name for name in ("PYTHONPATH", OWNER_VARIABLE) if name not in variables]
    path = [PROBE_FOLDER] if "PYTHONPATH" in added else [PROBE_FOLDER, os.fsdecode(variables["PYTHONPATH"])]
    return {OWNER_VARIABLE: owner, **variables, "PYTHONPATH": os.pathsep.join(path), _ADDED_VARIABLE: " ".join(added)}
