"""Keeps Python children recorded when a test gives them an environment of its own making."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
from typing import Any, Callable

from . import OWNER_VARIABLE

_PROBE_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_POSITION_OF_ENV = 10  # among Popen's arguments


def keep_variables_in_children(owner: Callable[[], str | None]) -> None:
    """`owner` gives None once the recording is over."""
    original = subprocess.Popen.__init__

    @functools.wraps(original)
    def start_child(self: Any, *args: Any, **options: Any) -> None:
        stem = owner()
        if stem and len(args) <= _POSITION_OF_ENV and _is_python(args[0] if args else options.get("args")):
            given = options.get("env")
            options["env"] = _with_probe(os.environ if given is None else given, stem) or given
        original(self, *args, **options)

    subprocess.Popen.__init__ = start_child  # type: ignore[method-assign]


def _is_python(command: Any) -> bool:
    first = command[0] if isinstance(command, (list, tuple)) and command else command
    if not isinstance(first, (str, os.PathLike)):
        return False
    folder, name = os.path.split(os.fsdecode(first))
    is_console_script = sys.prefix != sys.base_prefix and folder == os.path.dirname(sys.executable)
    return name.startswith("python") or is_console_script


def _with_probe(variables: Any, owner: str) -> dict[str, str] | None:
    """The variables with the probe's added, or None if they are best left as they are."""
    if not hasattr(variables, "keys") or not all(isinstance(name, str) for name in variables):
        return None
    path = os.fsdecode(variables.get("PYTHONPATH") or "")
    if _PROBE_FOLDER not in path.split(os.pathsep):
        path = os.pathsep.join(filter(None, (_PROBE_FOLDER, path)))
    elif OWNER_VARIABLE in variables:
        return None
    return {**variables, "PYTHONPATH": path, OWNER_VARIABLE: owner}
