"""A private copy of the project, in which changed code runs."""

import contextlib
import glob
import os
import re
import shutil
import stat
from collections.abc import Mapping
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.project.discovery import ENVIRONMENT_MARKERS

_MAX_BYTES = 2_000_000_000
_MAX_ENTRIES = 200_000
_CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
_BULKY = frozenset({".git", ".hg", ".tox", ".nox", "node_modules"})
_HOLDS_VARIABLES = re.compile(r"^\.env|\.env$")
_MODEL_KEY = re.compile(rb"\b((?:ANTHROPIC|OPENAI)_\w*(?:KEY|TOKEN)[ \t]*=)[^\r\n]*")


class Inventory:
    """What to copy from a project. Environments and history are not copied: a sandbox lends them, read-only."""

    def __init__(self, root: Path, scratch: Path) -> None:
        if root in (Path(os.path.expanduser("~")).resolve(), Path(root.anchor)):
            raise FaultlensError(
                f"{root} is not a project's folder, and running its tests would need a copy of all of it.",
                "Move the code into a folder of its own, or add --no-tests.",
            )
        self.root = root
        self.modes: dict[str, int] = {}  # a folder comes before what it holds
        self.lent: list[Path] = []
        self.added: dict[str, bytes] = {}  # files that only the copies have, or have with another content
        size, pending = 0, [""]
        while pending:
            folder = pending.pop()
            for entry in _entries(root / folder):
                path, status = os.path.join(folder, entry.name), entry.stat(follow_symlinks=False)
                is_folder = stat.S_ISDIR(status.st_mode)
                if entry.name in _CACHES or entry.path == str(scratch):
                    continue
                if is_folder and _is_lent(entry):
                    self.lent.append(root / path)
                elif is_folder or stat.S_ISREG(status.st_mode) or entry.is_symlink():
                    self.modes[path] = status.st_mode
                    size += status.st_size
                    pending += [path] * is_folder
            if size > _MAX_BYTES or len(self.modes) > _MAX_ENTRIES:
                raise FaultlensError(
                    f"{root} is too large to copy: over {_MAX_BYTES // 10**9} GB or {_MAX_ENTRIES:,} files.",
                    "Run the command in a checkout without the data, such as one from `git worktree add`.",
                )

    def add(self, path: str, content: bytes) -> None:
        """Its folder must be in the project."""
        self.added[path] = content
        self.modes[os.path.normpath(path)] = stat.S_IFREG | 0o644

    def withdraw(self, path: str) -> None:
        del self.added[path], self.modes[os.path.normpath(path)]


class Workspace:
    """The copy. Code that ran in it may have left anything there, so nothing in it is trusted or followed."""

    def __init__(self, inventory: Inventory, folder: Path) -> None:
        self.inventory = inventory
        self.root = folder / inventory.root.name
        self.temporary = folder / f"{inventory.root.name}.tmp"
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._patched: dict[str, bytes] = {}
        self.temporary.mkdir(parents=True)

    def reset(self, patched: Mapping[str, bytes]) -> None:
        """Make it equal to the project with these files' contents replaced. Only what differs is written."""
        wanted = {os.path.normpath(path): data for path, data in {**self.inventory.added, **patched}.items()}
        for path in {*wanted, *self._patched}:
            if wanted.get(path) != self._patched.get(path):
                self._stamps.pop(path, None)
        self._patched = wanted
        self._reset_folder("")
        for path, mode in self.inventory.modes.items():
            if stat.S_ISDIR(mode):
                self._reset_folder(path)
            elif path not in self._stamps or _stamp(self.root / path) != self._stamps[path]:
                self._write(path, mode)

    def _reset_folder(self, path: str) -> None:
        folder = self.root / path
        if folder.is_symlink() or not folder.is_dir():
            _remove(folder)
            folder.mkdir()
        folder.chmod(0o755)
        for entry in _entries(folder):
            is_bytecode = entry.name == "__pycache__" and entry.is_dir(follow_symlinks=False)
            is_mount_point = self.inventory.root / path / entry.name in self.inventory.lent
            if os.path.join(path, entry.name) not in self.inventory.modes and not (is_bytecode or is_mount_point):
                _remove(Path(entry.path))

    def _write(self, path: str, mode: int) -> None:
        original, copy = self.inventory.root / path, self.root / path
        _remove(copy)
        if copy.suffix == ".py":  # bytecode goes by size and whole seconds, which a quick small edit leaves the same
            for bytecode in copy.parent.glob(f"__pycache__/{glob.escape(copy.stem)}.*"):
                _remove(bytecode)
        if path in self._patched:
            copy.write_bytes(self._patched[path])
            copy.chmod(stat.S_IMODE(mode))
        else:
            with contextlib.suppress(FileNotFoundError, PermissionError):  # tests could not have read it either
                if stat.S_ISLNK(mode):
                    copy.symlink_to(self._link_target(original))
                elif _HOLDS_VARIABLES.search(original.name):
                    copy.write_bytes(_MODEL_KEY.sub(rb"\1withheld", original.read_bytes()))
                else:
                    shutil.copy2(original, copy)
        self._stamps[path] = _stamp(copy)

    def _link_target(self, link: Path) -> str:
        """A link into the project leads into the copy, and a link out of it leads where it did."""
        target = Path(os.path.realpath(link))
        return os.path.relpath(target, link.parent) if target.is_relative_to(self.inventory.root) else str(target)


def _is_lent(folder: os.DirEntry[str]) -> bool:
    return folder.name in _BULKY or any(os.path.exists(f"{folder.path}/{name}") for name in ENVIRONMENT_MARKERS)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except OSError:
        return []


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        status = file.lstat()
    except OSError:
        return ()
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        path.chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
