"""From the paths that a user names to the project, the files to report on, and the files to know about."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.paths import real_path
from faultlens.project.discovery import Discovery, discover
from faultlens.project.languages.language import language_of
from faultlens.project.notebooks import NOTEBOOK_SUFFIX
from faultlens.project.root import Project, StrPath, find_project

_MAX_UNMARKED_FILES = 3000  # beyond this, a folder that nothing marks is taken for a pile of files, not a project


@dataclass(frozen=True)
class Targets:
    """The files that a user named, and the rest of their project."""

    project: Project
    files: list[str]
    context: list[str]  # Python files
    foreign: list[str]  # likewise, in other languages
    warnings: list[str]


def as_paths(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    named = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    if not named:
        raise FaultlensError("No path was given.", "Name at least one file or folder.")
    return named


def find_targets(
    paths: Sequence[Path], *, is_virtual: bool = False, with_excluded: bool = False, with_notebooks: bool = False
) -> Targets:
    """`is_virtual` is for text that stands in for one file, which need not exist."""
    places = [_placed(path, is_virtual) for path in paths]
    project = _project_of(places)
    root = project.root
    is_excluded = pattern_matcher(project.settings.exclude, "exclude")
    warnings: list[str] = []
    known: list[str] = []
    if is_searchable(project) or root in places:
        settings = dataclasses.replace(project.settings, exclude=()) if with_excluded else project.settings
        found = discover(dataclasses.replace(project, settings=settings))
        known = _listed(found, with_notebooks)
        prefixes = tuple(_relative(place, root) for place in places)
        warnings += [warning for warning in found.skipped if warning.startswith(prefixes)]
    files: set[str] = set()
    for place in places:
        path = _relative(place, root)
        if place.is_dir():
            files.update(_files_under(project, place, known, with_notebooks))
        elif path.endswith(".pyi"):
            warnings.append(f"{path} was skipped: stubs are not checked.")
        elif path.endswith(NOTEBOOK_SUFFIX) and not with_notebooks:
            warnings.append(f"{path} was skipped: only `faultlens check` reads notebooks.")
        else:
            files.add(path)
    chosen = sorted(path for path in files if not is_excluded(path))
    if files and not chosen:
        warnings.append("Nothing was checked: the exclude setting covers every file given.")
    elif not files and not warnings:
        raise FaultlensError(
            f"There are no source files in {', '.join(map(str, paths))}.",
            "Hidden folders, environments, build output and whatever .gitignore or `exclude` covers are skipped.",
        )
    if project.marker is None and len(known) - len(chosen) > _MAX_UNMARKED_FILES:
        folders = {path.rpartition("/")[0] for path in chosen}
        known = [path for path in known if path.rpartition("/")[0] in folders]
    # Nothing imports a notebook, so the others need not be read.
    everything = sorted({*(path for path in known if not path.endswith(NOTEBOOK_SUFFIX)), *chosen})
    foreign = list(filter(language_of, everything))
    return Targets(project, chosen, [path for path in everything if not language_of(path)], foreign, warnings)


def is_searchable(project: Project) -> bool:
    """A file that lies loose in the home folder is no reason to search all of that."""
    return project.marker is not None or project.root not in (Path(os.path.expanduser("~")), Path(project.root.anchor))


def without_tests(targets: Targets, paths: Sequence[Path]) -> list[str]:
    """The files of `paths`, less the tests that only came with a folder, unless there is nothing but those."""
    project, named = targets.project, {_placed(path, False) for path in paths}
    source = set(project.source_files([*targets.context, *targets.foreign]))
    return [path for path in targets.files if path in source or project.root / path in named] or targets.files


def pattern_matcher(patterns: Sequence[str], setting: str) -> Callable[[str], bool]:
    """For patterns as in .gitignore."""
    if not patterns:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns).match_file
    except ValueError as error:
        raise FaultlensError(
            f"{setting} in [tool.faultlens] has a pattern that is not valid: {error}.", "Write it as in .gitignore."
        ) from None


def _placed(path: Path, is_virtual: bool) -> Path:
    """The absolute path. A link to a file keeps its own name, since the file may lie outside the project."""
    if os.path.isdir(path) and not is_virtual:
        return real_path(path)
    if os.path.isdir(path) or not (is_virtual or os.path.isfile(path)):
        what = "is not a regular file" if os.path.lexists(path) else "does not exist"
        raise FaultlensError(f"{path} {what}.", "Give the path of a source file or of a folder.")
    return Path(os.path.realpath(path.parent)) / path.name


def _project_of(places: Sequence[Path]) -> Project:
    try:
        common = Path(os.path.commonpath([place if place.is_dir() else place.parent for place in places]))
    except ValueError:
        raise FaultlensError("The paths are on different drives.", "Check them one drive at a time.") from None
    return find_project(next(folder for folder in (common, *common.parents) if folder.is_dir()))


def _relative(place: Path, root: Path) -> str:
    return "" if place == root else place.relative_to(root).as_posix()


def _files_under(project: Project, folder: Path, known: Sequence[str], with_notebooks: bool) -> list[str]:
    if folder == project.root:
        return list(known)
    prefix = _relative(folder, project.root) + "/"
    if files := [path for path in known if path.startswith(prefix)]:
        return files
    # A folder that discovery passes over is still checked when it is asked for by name.
    inside = Project(folder, dataclasses.replace(project.settings, exclude=()), None)
    return [prefix + path for path in _listed(discover(inside), with_notebooks)]


def _listed(found: Discovery, with_notebooks: bool) -> list[str]:
    return [*found.files, *found.foreign, *(found.notebooks if with_notebooks else ())]
