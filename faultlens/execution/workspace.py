"""A private copy of the project, in which changed code runs."""

import contextlib
import glob
import os
import re
import shutil
import stat
import tempfile
from collections import defaultdict
from collections.abc import Collection, Container, Iterator
from itertools import islice
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.paths import without_length_limit
from faultlens.base.secrets import is_variables_file, without_model_keys
from faultlens.execution.scratch import SCRATCH_PREFIX
from faultlens.project import git
from faultlens.project.discovery import ENVIRONMENT_MARKERS
from faultlens.project.snapshot import Edits

FileStamps = dict[str, tuple[int, ...]]

_MAX_BYTES = 2_000_000_000
_MAX_ENTRIES = 200_000
_CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
_BULKY = frozenset({".hg", ".tox", ".nox", "node_modules"})
MAX_STAMPED = 50_000
_TOOL_OUTPUT = re.compile(
    r"(?:^|/)(?:\.coverage|\.hypothesis|htmlcov|(?:coverage|junit|report)[^/]*\.(?:xml|json|html)$)"
)
_GIT_STATE = ("HEAD", "index", "packed-refs", "shallow", "refs", "info")


class Inventory:
    """What to copy from a project. Environments and history are not copied: a sandbox lends them, read-only."""

    def __init__(self, root: Path) -> None:
        if root in (Path(os.path.expanduser("~")).resolve(), Path(root.anchor)):
            raise FaultlensError(
                f"{root} is not a project's folder, and running its tests would need a copy of all of it.",
                "Move the code into a folder of its own, or add --no-tests.",
            )
        self.root = root
        self.modes: dict[str, int] = {}  # a folder comes before what it holds
        self.lent: list[Path] = []
        size = 0
        for path, entry, is_lent in _walk(root):
            if is_lent:
                self.lent.append(root / path)
            elif entry.is_dir() or entry.is_file() or entry.is_symlink():
                status = entry.stat(follow_symlinks=False)
                self.modes[path] = status.st_mode
                size += status.st_size
            if size > _MAX_BYTES or len(self.modes) > _MAX_ENTRIES:
                raise FaultlensError(
                    f"{root} is too large to copy: over {_MAX_BYTES // 10**9} GB or {_MAX_ENTRIES:,} files.",
                    "Run the command in a checkout without the data, such as one from `git worktree add`.",
                )


class Workspace:
    """The copy. Code that ran in it may have left anything there, so nothing in it is trusted or followed."""

    def __init__(self, inventory: Inventory, folder: Path) -> None:
        self.inventory = inventory
        # It has the project's name, and its place in the repository, since tests may go by either.
        self.top = folder / (git.repository_root(inventory.root) or inventory.root).name
        self.root = self.top / git.prefix(inventory.root)
        self._files = without_length_limit(self.root)  # the copy may lie deeper than the project
        self._files.mkdir(parents=True)
        self._stamps: FileStamps = {}
        self._edits: dict[str, bytes | None] = {}
        self._bytecode: dict[Path, dict[str, list[str]]] = {}  # in each of the project's caches, by source file
        self._is_clean = False

    def add_repository(self) -> None:
        """Where the real one cannot be mounted in the copy, git gets one of its own that borrows the objects."""
        if not (folders := git.storage_folders(self.inventory.root)):
            return
        own, common = self.top / ".git", folders[-1]
        (own / "objects" / "info").mkdir(parents=True)
        (own / "objects" / "info" / "alternates").write_bytes(os.fsencode(common / "objects"))
        for source in (folder / name for folder in reversed(folders) for name in _GIT_STATE):
            if source.is_dir():
                shutil.copytree(source, own / source.name, dirs_exist_ok=True)
            elif source.is_file():
                shutil.copy(source, own)

    def may_have_changed(self) -> None:
        self._is_clean = False

    def is_as_laid_out(self) -> None:
        self._is_clean = True

    def lay_out(self, edits: Edits, keep: Collection[str] = ()) -> None:
        """Make it equal to the project with these edits, but for the paths to `keep`. It writes only what differs."""
        wanted = {os.path.normpath(path): data for path, data in edits.items()}
        if self._is_clean and wanted == self._edits:
            return
        self._is_clean = False
        for path in {*wanted, *self._edits}:
            if wanted.get(path) != self._edits.get(path):
                self._stamps.pop(path, None)
        self._edits = wanted
        modes, keep = self._modes(), set(map(os.path.normpath, keep))
        staying = {*modes, *keep}
        self._reset_folder("", staying)
        for path, mode in modes.items():
            if path in keep and path not in wanted:
                continue
            if stat.S_ISDIR(mode):
                self._reset_folder(path, staying)
            elif stamp_of(self._files / path) != self._stamps.get(path):
                self._write(path, mode)
        self._is_clean = True

    def _modes(self) -> dict[str, int]:
        modes = dict(self.inventory.modes)
        for path, data in self._edits.items():
            if data is None:
                modes.pop(path, None)
            elif not stat.S_ISREG(modes.get(path, 0)):
                for folder in reversed(Path(path).parents[:-1]):
                    modes.setdefault(str(folder), stat.S_IFDIR)
                modes[path] = stat.S_IFREG | 0o644
        return modes

    def _reset_folder(self, path: str, wanted: Container[str]) -> None:
        folder = self._files / path
        if folder.is_symlink() or not folder.is_dir():
            _remove(folder)
            folder.mkdir()
        folder.chmod(0o755)
        for entry in _entries(folder):
            is_bytecode = entry.name == "__pycache__" and entry.is_dir(follow_symlinks=False)
            is_mount_point = self.inventory.root / path / entry.name in self.inventory.lent
            if os.path.join(path, entry.name) not in wanted and not (is_bytecode or is_mount_point):
                _remove(Path(entry.path))

    def _write(self, path: str, mode: int) -> None:
        original, copy = self.inventory.root / path, self._files / path
        _remove(copy)
        if copy.suffix == ".py":  # bytecode goes by size and whole seconds, which a quick small edit leaves the same
            for bytecode in copy.parent.glob(f"__pycache__/{glob.escape(copy.stem)}.*"):
                _remove(bytecode)
        if (content := self._edits.get(path)) is not None:
            copy.write_bytes(content)
            copy.chmod(stat.S_IMODE(mode))
        else:
            with contextlib.suppress(FileNotFoundError, PermissionError):  # tests could not have read it either
                if stat.S_ISLNK(mode):
                    self._copy_link(original, copy)
                elif is_variables_file(original.name):
                    copy.write_bytes(without_model_keys(original.read_bytes()))
                else:
                    shutil.copy2(original, copy)
                    self._copy_bytecode(original, copy)
        self._stamps[path] = stamp_of(copy)

    def _copy_bytecode(self, original: Path, copy: Path) -> None:
        """It spares compiling the project again. pytest's own holds the original's path, and is left behind."""
        cache = original.parent / "__pycache__"
        if cache not in self._bytecode:
            self._bytecode[cache] = defaultdict(list)
            for entry in _entries(cache):
                if "-pytest-" not in entry.name:
                    self._bytecode[cache][f"{entry.name.partition('.')[0]}.py"].append(entry.name)
        for name in self._bytecode[cache].get(original.name, ()):
            (copy.parent / cache.name).mkdir(exist_ok=True)
            shutil.copyfile(cache / name, copy.parent / cache.name / name)

    def _copy_link(self, link: Path, copy: Path) -> None:
        """A link into the project leads into the copy, and a link out of it leads where it did."""
        target = Path(os.path.realpath(link))
        is_inside = target.is_relative_to(self.inventory.root)
        try:
            copy.symlink_to(os.path.relpath(target, link.parent) if is_inside else target, target.is_dir())
        except OSError:  # on Windows, making a link is a privilege
            if target.is_file():
                shutil.copy2(target, copy)


def file_stamps(root: Path) -> FileStamps:
    """What tells later whether a file or folder of the project has changed, appeared or gone."""
    entries = islice(_walk(root), MAX_STAMPED)
    return {path: () if entry.is_dir() else stamp_of(entry.path) for path, entry, is_lent in entries if not is_lent}


def changed_files(root: Path, before: FileStamps) -> list[str]:
    return changes_between(before, file_stamps(root))


def changes_between(before: FileStamps, now: FileStamps) -> list[str]:
    """Without the reports and caches of the test runner and its plug-ins."""
    changed = (path.replace(os.sep, "/") for path in {*before, *now} if before.get(path) != now.get(path))
    return sorted(path for path in changed if not _TOOL_OUTPUT.search(path))


def is_tool_output(root: Path, path: str) -> bool:
    """Whether a file, named with `/`, belongs to a cache, an environment or a test runner's report."""
    folders = Path(path).parents[:-1]
    is_in_cache = any(folder.name in _CACHES or folder.name.endswith(".egg-info") for folder in folders)
    return (
        is_in_cache or bool(_TOOL_OUTPUT.search(path)) or any(_is_bulky(root / folder) for folder in reversed(folders))
    )


def _walk(root: Path) -> Iterator[tuple[str, os.DirEntry[str], bool]]:
    """Each entry with its path, a folder before what it holds. One that is to be lent, not copied, is not entered."""
    temporary = os.path.join(os.path.realpath(tempfile.gettempdir()), "")
    pending = [""]  # as text, each with a separator at its end: pathlib would take most of the time
    while pending:
        folder = pending.pop()
        location = os.path.join(root, folder)
        holds_scratch = location == temporary
        for entry in _entries(location):
            if entry.name in _CACHES or (holds_scratch and entry.name.startswith(SCRATCH_PREFIX)):
                continue
            path, is_folder = folder + entry.name, entry.is_dir(follow_symlinks=False)
            # In a worktree `.git` is a file, and a copy of it would lead git to write to the real repository.
            is_lent = entry.name == ".git" or (is_folder and _is_bulky(entry.path))
            yield path, entry, is_lent
            if is_folder and not is_lent:
                pending.append(path + os.sep)


def _is_bulky(folder: Path | str) -> bool:
    markers = (f"{folder}/{name}" for name in ENVIRONMENT_MARKERS)
    return os.path.basename(folder) in _BULKY or any(os.access(marker, os.F_OK) for marker in markers)


def _entries(folder: Path | str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except OSError:
        return []


def stamp_of(file: Path | str) -> tuple[int, ...]:
    try:
        status = os.lstat(file)
    except OSError:
        return ()
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _remove(path: Path) -> None:
    """On Windows, it raises PermissionError for a file that is open."""
    if path.is_dir() and not path.is_symlink():
        path.chmod(0o700)
        shutil.rmtree(path, onerror=_remove_read_only)
    elif os.path.lexists(path):
        try:
            path.unlink()
        except PermissionError:
            _remove_read_only(os.unlink, str(path), None)


def _remove_read_only(_failed: object, path: str, _error: object) -> None:
    """Windows removes no such file, and git makes many."""
    if os.name == "nt" and os.path.isfile(path) and not os.path.islink(path):
        os.chmod(path, stat.S_IWRITE)
        os.unlink(path)
