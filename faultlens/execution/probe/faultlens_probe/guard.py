"""Notices what code writes and where it connects, through an audit hook.

That stops accidents. It does not stop code that means to get out, nor child processes or native libraries.
"""

from __future__ import annotations

import errno
import ipaddress
import re
import sys
from typing import Any, Callable

from .system import os

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
# For each event, the positions of the paths that it changes, each with that of the folder that it is relative to.
_CHANGES: dict[str, tuple[tuple[int, int | None], ...]] = {
    "_winapi.CopyFile2": ((1, None),),
    "open": ((0, None),),
    "os.chmod": ((0, 2),),
    "os.chown": ((0, 3),),
    "os.link": ((0, 2), (1, 3)),
    "os.mkdir": ((0, 2),),
    "os.remove": ((0, 1),),
    "os.rename": ((0, 2), (1, 3)),
    "os.rmdir": ((0, 1),),
    "os.symlink": ((1, 2),),
    "os.truncate": ((0, None),),
    "os.utime": ((0, 3),),
    "shutil.rmtree": ((0, None),),
    "sqlite3.connect": ((0, None),),
}
_DEVICES = ("/dev/", "/proc/self/fd/", "\\\\.\\")  # on Windows, the full names of NUL and of pipes begin like the last
_IN_MEMORY = re.compile(":memory:|mode=memory")
_CHILDREN = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.exec")
# `multiprocessing` starts a child with no such event, but imports one of these just before.
_CHILD_STARTERS = ("multiprocessing.popen_spawn", "multiprocessing.popen_forkserver")
_REFUSED = errno.EROFS if os.name == "nt" else errno.EACCES  # there `tempfile` tries again and again after EACCES
_CONNECTIONS = ("socket.connect", "socket.sendto")


def forbid_escapes(writable: list[str], network: bool, sockets: list[str]) -> None:
    allowed = tuple(os.path.normcase(os.path.realpath(folder)) + os.sep for folder in writable)

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _CHANGES:
            for path in _changed_paths(event, arguments):
                is_inside = (os.path.normcase(path) + os.sep).startswith(allowed)
                if not is_inside and not (event == "os.mkdir" and os.path.isdir(path)):
                    raise OSError(_REFUSED, "faultlens lets tests write only to the project's copy", path)
        elif event in _CONNECTIONS and not network and not _is_local(arguments[1], (*allowed, *sockets)):
            raise PermissionError(13, "faultlens runs tests without network")

    sys.addaudithook(refuse)


class EffectWatcher:
    """Notices what a run on a server does that the next one could see. It is made before the tests are collected."""

    def __init__(self, root: str) -> None:
        self._root = os.path.join(root, "")
        self._made: set[str] = set()
        self._is_collecting = True
        self._report: Callable[[str], None] | None = None
        self._reported: set[str] = set()
        sys.addaudithook(self._notice)

    def end_collection(self) -> list[str]:
        """The files and folders that collection has written, which all runs share."""
        self._is_collecting = False
        self._made = {path for path in self._made if os.access(path, os.F_OK)}
        return sorted(self._made)

    def report_to(self, report: Callable[[str], None]) -> None:
        """For one run: each kind of effect is reported once, before it happens."""
        self._report, self._reported = report, set()

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _CHILDREN or (event == "import" and arguments[0].startswith(_CHILD_STARTERS)):
            self._note("child process")
        if event not in _CHANGES:
            return
        for path in _changed_paths(event, arguments):
            is_cache = "__pycache__" in path or ".pytest_cache" in path
            # `tempfile` opens the folder in which it makes a nameless file.
            leaves_folder_as_it_is = event in ("os.mkdir", "open") and os.access(path + os.sep, os.F_OK)
            if is_cache or leaves_folder_as_it_is:
                continue
            if self._is_collecting:
                self._made.add(path)
            elif any((path + os.sep).startswith(made + os.sep) for made in self._made):
                self._note("write to shared file")
            elif path.startswith(self._root):
                self._note("write")

    def _note(self, kind: str) -> None:
        if self._report is not None and kind not in self._reported:
            self._reported.add(kind)
            self._report(kind)


def _changed_paths(event: str, arguments: tuple[Any, ...]) -> list[str]:
    if event == "open" and not arguments[2] & _WRITING:
        return []
    paths = []
    for position, base in _CHANGES[event]:
        is_by_descriptor = base is not None and base < len(arguments) and arguments[base] not in (None, -1)
        if isinstance(arguments[position], (str, bytes, os.PathLike)) and not is_by_descriptor:
            path = os.path.abspath(os.fsdecode(arguments[position]))
            if path.startswith(_DEVICES) or (event == "sqlite3.connect" and _IN_MEMORY.search(path)):
                continue
            if event in ("os.remove", "os.rename"):  # they act on a link itself
                paths.append(os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)))
            else:
                paths.append(os.path.realpath(path))
    return paths


def _is_local(address: Any, folders: tuple[str, ...]) -> bool:
    if not isinstance(address, tuple):
        return os.path.realpath(os.fsdecode(address).replace("\0", os.sep)).startswith(folders)
    try:
        return address[0] in ("", "localhost") or ipaddress.ip_address(address[0]).is_loopback
    except ValueError:
        return False
