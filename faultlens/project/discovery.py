"""The source files of a project: not its environments, its build output or what git ignores."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faultlens.project import git
from faultlens.project.languages.language import is_borrowed, language_of
from faultlens.project.notebooks import NOTEBOOK_SUFFIX
from faultlens.project.root import Project

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_NEVER_SOURCE = frozenset({"__pycache__", "__pypackages__", "node_modules", "site-packages", "dist-packages"})
_BUILD_OUTPUT = frozenset({"build", "dist", "_build", "htmlcov"})
ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})
_FOLLOWS_OUTSIDE_LINKS = ContextVar("follows_outside_links", default=True)


@dataclass(frozen=True)
class Discovery:
    """A project's source files: sorted, relative to the root, with `/`."""

    files: tuple[str, ...]  # of Python
    skipped: tuple[str, ...]  # a warning for each thing that could not be looked at
    foreign: tuple[str, ...] = ()  # of other languages, without copies of other people's code
    without_suffix: tuple[str, ...] = ()  # some may be scripts; only reading them tells
    notebooks: tuple[str, ...] = ()

    @classmethod
    def of(cls, paths: Iterable[str], skipped: Iterable[str]) -> "Discovery":
        ordered = sorted(paths)
        return cls(
            files=tuple(path for path in ordered if path.endswith(".py")),
            skipped=tuple(sorted(skipped)),
            foreign=tuple(filter(language_of, ordered)),
            without_suffix=tuple(filter(_has_no_suffix, ordered)),
            notebooks=tuple(path for path in ordered if path.endswith(NOTEBOOK_SUFFIX)),
        )


def discover(project: Project) -> Discovery:
    found = _Walk(project).run(asks_git=True)
    if not (found.files or found.foreign) and git.repository_root(project.root) not in (None, project.root):
        # A repository that ignores all of a project, as one of dotfiles does, is not that project's.
        return _Walk(project).run(asks_git=False)
    return found


def is_source_path(project: Project, path: str) -> bool:
    """Whether a new file would be source, going by its path alone."""
    is_hidden = any(part.startswith(".") or part in _NEVER_SOURCE for part in path.split("/"))
    return _has_source_name(path) and not is_hidden and not _excluded_by(project)(path)


@contextlib.contextmanager
def without_outside_links() -> Iterator[None]:
    """For a caller that may see only the project, a link to a file outside it is no source."""
    token = _FOLLOWS_OUTSIDE_LINKS.set(False)
    try:
        yield
    finally:
        _FOLLOWS_OUTSIDE_LINKS.reset(token)


@dataclass(frozen=True)
class _Ignored:
    """What is ignored in one folder: the paths that git lists or, where it cannot, what `.gitignore` files match."""

    listed: frozenset[str] | None = None
    patterns: tuple[tuple[str, "GitIgnoreSpec"], ...] = ()  # each with the folder that it is relative to, nearest first

    def __contains__(self, path: str) -> bool:
        if self.listed is not None:
            return path in self.listed
        verdicts = (spec.check_file(path.removeprefix(folder)).include for folder, spec in self.patterns)
        return next((verdict for verdict in verdicts if verdict is not None), False)


class _Walk:
    """One pass over a project's folders. A folder's path ends in `/`, and that of the root is empty."""

    def __init__(self, project: Project) -> None:
        self._root = project.root
        self._is_excluded = _excluded_by(project)
        self._found: list[str] = []
        self._warnings: list[str] = []

    def run(self, *, asks_git: bool) -> Discovery:
        pending = [("", self._ask_git("") if asks_git else _Ignored())]
        while pending:
            pending += self._visit(*pending.pop())
        return Discovery.of(self._found, self._warnings)

    def _visit(self, folder: str, ignored: _Ignored) -> Iterator[tuple[str, _Ignored]]:
        """Takes the folder's files, and yields its folders."""
        try:
            with os.scandir(f"{self._root}/{folder}") as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            self._warnings.append(f"{folder or '.'} was skipped: {error.strerror}.")
            return
        if folder and _is_not_ours(folder, entries):
            return
        if folder and ".git" in entries:  # a submodule, or another repository, has rules of its own
            ignored = self._ask_git(folder)
        if ignored.listed is None and ".gitignore" in entries and os.path.isfile(entries[".gitignore"]):
            ignored = _Ignored(patterns=((folder, _read_patterns(entries[".gitignore"].path)), *ignored.patterns))
        for name, entry in entries.items():
            is_folder = entry.is_dir(follow_symlinks=False)
            path = f"{folder}{name}/" if is_folder else folder + name
            is_wanted = is_folder or _has_source_name(path) or name.endswith(NOTEBOOK_SUFFIX) or entry.is_symlink()
            if name.startswith(".") or not is_wanted:
                continue
            if path in ignored or self._is_excluded(path):
                continue
            if is_folder:
                yield path, ignored
            elif entry.is_file(follow_symlinks=False):
                self._found.append(path)
            elif reason := self._objection_to(Path(entry.path)):
                self._warnings.append(f"{path} was skipped: {reason}.")
            elif name.endswith(".py"):
                self._found.append(path)

    def _ask_git(self, folder: str) -> _Ignored:
        if (paths := git.ignored_paths(self._root / folder)) is not None:
            return _Ignored(frozenset(folder + path for path in paths))
        if refusal := git.refusal(self._root / folder):
            self._warnings.append(f"{refusal.cause} Its history and ignore rules are not used. {refusal.next_step}")
        return _Ignored()

    def _objection_to(self, entry: Path) -> str | None:
        """Only links to Python files are followed. This says why not, of what someone could expect to be read."""
        target = Path(os.path.realpath(entry))
        is_outside = not target.is_relative_to(self._root)
        if entry.suffix == ".py":
            if is_outside and not _FOLLOWS_OUTSIDE_LINKS.get():
                return "it is a link to a file outside the project"
            return None if os.path.isfile(target) else "it is a broken or looping link, or not a regular file"
        if entry.is_symlink() and entry.is_relative_to(target):
            return "it is a link that loops"
        if is_outside and os.path.isfile(target / "__init__.py"):
            return "it is a link to a package outside the project"
        return None


def _has_source_name(path: str) -> bool:
    return path.endswith(".py") or _has_no_suffix(path) or (language_of(path) is not None and not is_borrowed(path))


def _has_no_suffix(path: str) -> bool:
    return "." not in path.rpartition("/")[2]


def _is_not_ours(folder: str, entries: dict[str, os.DirEntry[str]]) -> bool:
    name = folder[:-1].rpartition("/")[2]
    if name in _NEVER_SOURCE or name.endswith((".egg-info", ".egg")) or not ENVIRONMENT_MARKERS.isdisjoint(entries):
        return True
    return name in _BUILD_OUTPUT and "__init__.py" not in entries


def _excluded_by(project: Project) -> Callable[[str], bool]:
    return _patterns(project.settings.exclude).match_file if project.settings.exclude else lambda _path: False


def _read_patterns(file: str) -> "GitIgnoreSpec":
    try:
        return _patterns(Path(file).read_text("utf-8-sig", "surrogateescape").splitlines())
    except OSError:
        return _patterns([])


def _patterns(lines: Sequence[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in lines:
        with contextlib.suppress(ValueError):  # git passes over a malformed pattern and keeps the others
            patterns += GitIgnoreSpec.from_lines([line]).patterns
    return GitIgnoreSpec(patterns)
