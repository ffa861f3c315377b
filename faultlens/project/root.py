"""Where a project starts, and which of its files are tests."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from faultlens.base.errors import FaultlensError
from faultlens.base.paths import real_path
from faultlens.project.settings import Settings, load_settings

StrPath = str | os.PathLike[str]
_PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
ROOT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", *_PYTEST_FILES, "tox.ini", ".git")
_TEST_FOLDERS = frozenset({"test", "tests", "testing", "testsuite", "unittests"})
_FOREIGN_TEST = re.compile(r"(?:[._](?:test|spec)\.(?!py$)\w+|Tests?\.java)$|(?:^|/)(?:test|__tests__)/.*\.(?!py$)\w+$")


@dataclass(frozen=True)
class Project:
    """A folder of code, with its settings."""

    root: Path
    settings: Settings
    marker: str | None  # the file that marks the root; None where the working folder stands in

    def source_files(
        self, files: Iterable[str], collected: Iterable[str] = (), patterns: Sequence[str] = ()
    ) -> list[str]:
        """Those of `files` that are the project's own code.

        After a run, `collected` are the files that hold tests, and `patterns` pytest's own for their names.
        """
        paths = list(files)
        tests = _test_files(paths, set(collected), patterns)
        settings = self.settings
        return [
            path
            for path in paths
            if not _under(path, settings.tests)
            and (not settings.source or _under(path, settings.source))
            and (path not in tests or _named_as_source(path, settings.source))
        ]

    def test_file_check(self, collected: Iterable[str], patterns: Sequence[str]) -> Callable[[str], bool]:
        """Tells of any path, also of one that the project no longer has, whether it is test code or the tests' data."""
        known = set(collected)
        one_per_folder = list({PurePosixPath(path).parent: path for path in sorted(known)}.values())

        @functools.cache
        def is_test_file(path: str) -> bool:
            tests = _test_files([path, *one_per_folder], set(one_per_folder), patterns)
            return path in known or path in tests or _under(path, self.settings.tests)

        return is_test_file


def find_project(path: StrPath = ".") -> Project:
    """The project that holds `path`."""
    try:
        start = real_path(path, strict=True)
    except (OSError, RuntimeError, ValueError):
        raise FaultlensError(f"{os.fspath(path)} does not exist.", "Give the path of a project.") from None
    folder = start if start.is_dir() else start.parent
    root, marker = find_root(folder)
    settings = load_settings(root)
    for entry in settings.source:
        if not (root / entry).exists():
            raise FaultlensError(
                f"source in [tool.faultlens] names {entry!r}, which does not exist in {root}.",
                "Give folders or files relative to the project's root.",
            )
    return Project(root, settings, marker)


def find_root(folder: Path) -> tuple[Path, str | None]:
    """The root of the project that holds a folder, and the file that marks it. No setting is read."""
    return _marked_root(folder) or (_unmarked_root(folder), None)


def _marked_root(folder: Path) -> tuple[Path, str] | None:
    home = Path(os.path.expanduser("~"))
    for candidate in (folder, *folder.parents):
        if candidate == home and candidate != folder:
            break  # a dotfiles repository does not make the home folder a project
        for marker in ROOT_MARKERS:
            if marker == "setup.py" and (candidate / "__init__.py").exists():
                continue  # a module that happens to be called setup
            if os.path.exists(candidate / marker):
                return candidate, marker
    return None


def _unmarked_root(folder: Path) -> Path:
    working = Path.cwd().resolve()
    inside = folder.is_relative_to(working)
    # A named folder with tests of its own, beside or above other code, is a project in itself.
    stands_alone = any((folder / name).is_dir() for name in _TEST_FOLDERS) and not (folder / "__init__.py").exists()
    return working if inside and not stands_alone else folder


def is_test_name(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.startswith("test_") or name.endswith(("_test.py", "_tests.py")) or name in ("conftest.py", "tests.py")


def is_foreign_test(path: str) -> bool:
    return _FOREIGN_TEST.search(path) is not None


def _test_files(paths: list[str], collected: set[str], patterns: Sequence[str]) -> set[str]:
    """Files named like tests, and all files of a test folder. A shipped `pkg/testing` holds no tests, so it stays."""
    if patterns:
        globs = (*patterns, "conftest.py")
        named = collected | {path for path in paths if any(map(PurePosixPath(path).match, globs))}
    else:
        named = collected | {path for path in paths if is_test_name(path)}
    folders = {f"{folder}/" for path in named for folder in PurePosixPath(path).parents if folder.name in _TEST_FOLDERS}
    prefixes = ("tests/", *folders)
    return named | {path for path in paths if path.startswith(prefixes) or is_foreign_test(path)}


def _under(path: str, entries: tuple[str, ...]) -> bool:
    return any(PurePosixPath(path).is_relative_to(entry) for entry in entries)


def _named_as_source(path: str, entries: tuple[str, ...]) -> bool:
    """Whether the settings point at this very file or its folder, which overrules a test-like place."""
    file = PurePosixPath(path)
    return any(
        PurePosixPath(e) == file or (PurePosixPath(e) == file.parent and not is_test_name(path)) for e in entries
    )
