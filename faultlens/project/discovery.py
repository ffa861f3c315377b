"""The source files of a project: not its environments, its build output or what git ignores."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from faultlens.project.languages.language import is_borrowed, language_of
from faultlens.project.root import Project

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_NEVER_SOURCE = frozenset({"__pycache__", "__pypackages__", "node_modules", "site-packages", "dist-packages"})
_BUILD_OUTPUT = frozenset({"build", "dist", "_build", "htmlcov"})
ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})
_FOLLOWS_OUTSIDE_LINKS = ContextVar("follows_outside_links", default=True)

_IgnoreRules = tuple[tuple[str, "GitIgnoreSpec"], ...]  # each with the folder that its patterns are relative to


@dataclass(frozen=True)
class Discovery:
    files: tuple[str, ...]  # of Python; sorted, relative to the root, with `/`
    skipped: tuple[str, ...]  # a warning for each thing that could not be looked at
    foreign: tuple[str, ...] = ()  # of other languages, without copies of other people's code


@contextlib.contextmanager
def without_outside_links() -> Iterator[None]:
    """For a caller that may see only the project, a link to a file outside it is no source."""
    token = _FOLLOWS_OUTSIDE_LINKS.set(False)
    try:
        yield
    finally:
        _FOLLOWS_OUTSIDE_LINKS.reset(token)


def discover(project: Project) -> Discovery:
    files: list[str] = []
    foreign: list[str] = []
    skipped: list[str] = []
    excluded = _patterns(list(project.settings.exclude)) if project.settings.exclude else None
    pending: list[tuple[str, _IgnoreRules]] = [("", ())]
    while pending:
        folder, rules = pending.pop()
        try:
            with os.scandir(f"{project.root}/{folder}") as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            skipped.append(f"{folder or '.'} was skipped: {error.strerror}.")
            continue
        if folder and _is_not_ours(folder, entries):
            continue
        if ".gitignore" in entries and os.path.isfile(entries[".gitignore"]):
            rules = (*rules, (folder, _read_patterns(entries[".gitignore"].path)))
        for name, entry in entries.items():
            is_folder = entry.is_dir(follow_symlinks=False)
            if name.startswith(".") or not (
                is_folder or name.endswith(".py") or language_of(name) or entry.is_symlink()
            ):
                continue
            path = folder + name + "/" * is_folder
            if _is_ignored(path, rules) or (excluded is not None and excluded.match_file(path)):
                continue
            if is_folder:
                pending.append((path, rules))
            elif language_of(name):
                foreign += [path] * (entry.is_file(follow_symlinks=False) and not is_borrowed(path))
            elif not name.endswith(".py"):
                if reason := _unfollowed(entry.path, project):
                    skipped.append(f"{path} was skipped: {reason}.")
            elif entry.is_symlink() and _is_off_limits(entry.path, project):
                skipped.append(f"{path} was skipped: it is a link to a file outside the project.")
            elif os.path.isfile(entry.path):
                files.append(path)
            else:
                skipped.append(f"{path} was skipped: it is a broken or looping link, or not a regular file.")
    return Discovery(tuple(sorted(files)), tuple(sorted(skipped)), tuple(sorted(foreign)))


def is_source_path(project: Project, path: str) -> bool:
    """Whether a new file would be source, going by its path alone."""
    if any(part.startswith(".") or part in _NEVER_SOURCE for part in path.split("/")):
        return False
    if project.settings.exclude and _patterns(list(project.settings.exclude)).match_file(path):
        return False
    return path.endswith(".py") or (language_of(path) is not None and not is_borrowed(path))


def _is_off_limits(link: str, project: Project) -> bool:
    return not _FOLLOWS_OUTSIDE_LINKS.get() and not Path(os.path.realpath(link)).is_relative_to(project.root)


def _unfollowed(link: str, project: Project) -> str | None:
    """Links to folders are never followed. This says why, for those that someone could expect to be."""
    target = Path(os.path.realpath(link))
    if Path(link).is_relative_to(target):
        return "it is a link that loops"
    if not target.is_relative_to(project.root) and os.path.isfile(target / "__init__.py"):
        return "it is a link to a package outside the project"
    return None


def _is_not_ours(folder: str, entries: dict[str, os.DirEntry[str]]) -> bool:
    name = folder[:-1].rpartition("/")[2]
    if name in _NEVER_SOURCE or name.endswith((".egg-info", ".egg")) or not ENVIRONMENT_MARKERS.isdisjoint(entries):
        return True
    return name in _BUILD_OUTPUT and "__init__.py" not in entries


def _is_ignored(path: str, rules: _IgnoreRules) -> bool:
    for folder, patterns in reversed(rules):  # as in git, the nearest file with an opinion decides
        verdict = patterns.check_file(path[len(folder) :]).include
        if verdict is not None:
            return verdict
    return False


def _read_patterns(file: str) -> "GitIgnoreSpec":
    try:
        with open(file, encoding="utf-8-sig", errors="replace") as lines:
            return _patterns(lines.read().splitlines())
    except OSError:
        return _patterns([])


def _patterns(lines: list[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(lines)
    except ValueError:  # git passes over a malformed pattern and keeps the others
        return GitIgnoreSpec.from_lines([line for line in lines if _is_valid(line)])


def _is_valid(pattern: str) -> bool:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([pattern])
    except ValueError:
        return False
    return True
