"""Landlock's rules for files. It can only allow, so a folder is hidden by allowing all that lies beside it."""

import contextlib
import os
import stat
import struct
from collections.abc import Iterator

from faultlens.execution.sandbox import libc
from faultlens.execution.sandbox.plan import Plan

LEVEL_OF_MOVES, LEVEL_OF_TRUNCATION, LEVEL_OF_SIGNALS = 2, 3, 6  # the first that knows of each

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_FOR_LEVEL = _RULE_FOR_PATH = 1
_EXECUTE, _WRITE, _READ, _LIST = 1, 2, 4, 8
_FIRST_RIGHTS, _MOVE, _TRUNCATE = (1 << 13) - 1, 1 << 13, 1 << 14
_FILE_RIGHTS = _EXECUTE | _WRITE | _READ | _TRUNCATE  # the others are for folders
_ONLY_SIGNAL_INSIDE = 2
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_SHARED_MEMORY = "/dev/shm"  # every lock of `multiprocessing` is a file there


def kernel_level() -> int:
    """The version of Landlock that this kernel has. Raises OSError if it has none."""
    return libc.call("syscall", _CREATE_RULESET, None, 0, _ASK_FOR_LEVEL)


def restrict_files(plan: Plan) -> None:
    """For this process and all that it starts."""
    level = plan.landlock_level
    known = _FIRST_RIGHTS
    known |= _MOVE if level >= LEVEL_OF_MOVES else 0
    known |= _TRUNCATE if level >= LEVEL_OF_TRUNCATION else 0
    handled = struct.pack("3Q", known, 0, _ONLY_SIGNAL_INSIDE if level >= LEVEL_OF_SIGNALS else 0)
    ruleset = libc.call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    hidden = [*plan.paths("hide"), "/dev"]
    for folder in ("/", *plan.paths("read")):
        for path in _all_but(folder, hidden):
            _allow(ruleset, path, _EXECUTE | _READ | _LIST)
        if folder != "/":  # it may be on the import path, and hold the hidden project
            _allow(ruleset, folder, _LIST)
    for path in (*plan.paths("write"), *_DEVICES, _SHARED_MEMORY):
        _allow(ruleset, path, known)
    libc.call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _all_but(path: str, hidden: list[str]) -> Iterator[str]:
    """The largest files and folders that make up `path` without the hidden ones."""
    inside = [one for one in hidden if one.startswith(os.path.join(path, ""))]
    if not inside:
        yield path
        return
    with contextlib.suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            if entry.path not in inside and not entry.is_symlink():
                yield from _all_but(entry.path, inside)


def _allow(ruleset: int, path: str, rights: int) -> None:
    with contextlib.suppress(OSError):  # what cannot be allowed stays forbidden
        handle = os.open(path, os.O_PATH)
        try:
            if not stat.S_ISDIR(os.fstat(handle).st_mode):
                rights &= _FILE_RIGHTS
            libc.call("syscall", _ADD_RULE, ruleset, _RULE_FOR_PATH, struct.pack("=Qi", rights, handle), 0)
        finally:
            os.close(handle)
