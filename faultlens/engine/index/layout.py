"""Module names for files, and files for the names in import statements."""

import contextlib
import os
import re
import sys
from collections import Counter
from collections.abc import Sequence

from faultlens.project.snapshot import Snapshot

_SOURCE_FOLDERS = frozenset({"src", "lib"})
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_SIDE_FOLDER = re.compile(r"(?:.*?/)??(?:tests?|examples?|docs?|benchmarks?)/")


def _parent(folder: str) -> str:
    """`a/` for `a/b/` and for `a/b.py`; the root is the empty string."""
    return folder[: folder.rfind("/", 0, -1) + 1]


def _stem(path: str) -> str:
    return ("/" + path).removesuffix(".py").removesuffix("/__init__").strip("/")


def _serves(home: str, importer: str) -> bool:
    """`tests/sphinx` and `examples/flask` are named after a library, which is what the rest of the project imports."""
    side = _SIDE_FOLDER.match(home)
    return side is None or importer.startswith(side[0])


class ImportLayout:
    """The packages and source folders of a project, as its imports see them."""

    def __init__(self, snapshot: Snapshot, paths: Sequence[str]) -> None:
        self._snapshot = snapshot
        self._packages = {_parent(path) for path in paths if path.rpartition("/")[2] == "__init__.py"}
        self._folders = {""}
        for path in paths:
            while (path := _parent(path)) not in self._folders:
                self._folders.add(path)
        # As in Python, a package hides a module of the same name, and both hide a bare folder.
        self._by_stem = {folder[:-1]: folder for folder in self._folders if folder}
        self._by_stem |= {_stem(path): path for path in sorted(paths, key=lambda path: path.endswith("__init__.py"))}
        self._own_name = snapshot.root.name if "" in self._packages else None
        self._source_roots = {"": ""}
        self._homes: dict[str, list[str]] = {}  # where each top-level name could be imported from
        for stem, path in sorted(self._by_stem.items()):
            home = _parent(stem)
            starts_package = stem + "/" in self._packages and self._import_root(path) == home
            if starts_package or self._source_root(home) == home:
                self._homes.setdefault(stem[len(home) :], []).append(home)
        short = {path: self.name_of(path) for path in paths}
        uses = Counter(short.values())
        self.names = {path: name if uses[name] == 1 else self._dotted(_stem(path)) for path, name in short.items()}

    def name_of(self, path: str) -> str:
        return self._dotted(_stem(path[len(self._source_root(_parent(path))) :]))

    def _dotted(self, stem: str) -> str:
        return ".".join(filter(None, [self._own_name, *stem.split("/")]))

    def _source_root(self, folder: str) -> str:
        """The nearest folder, this one or above, that names start from: `src/`, a sub-project, or the root."""
        if folder not in self._source_roots:
            is_root = self._import_root(folder + "_") == folder and (
                folder[len(_parent(folder)) : -1] in _SOURCE_FOLDERS
                or any(self._snapshot.exists(folder + name) for name in _PROJECT_FILES)
            )
            self._source_roots[folder] = folder if is_root else self._source_root(_parent(folder))
        return self._source_roots[folder]

    def _import_root(self, path: str) -> str:
        """The folder above the outermost package that holds the file, or else the file's own."""
        found = folder = _parent(path)
        while folder:
            if folder in self._packages:
                found = _parent(folder)
            folder = _parent(folder)
        return found

    def locate(self, importer: str, name: str, level: int) -> str | None:
        """The file or folder that an import in `importer` means, if it is in the project."""
        tail = name.replace(".", "/")
        if level:
            folder = _parent(importer)
            for _ in range(level - 1):
                if not folder:
                    return None
                folder = _parent(folder)
            return self._by_stem.get((folder + tail).rstrip("/"), None if folder or tail else "")
        top, _, rest = tail.partition("/")
        if top == self._own_name:
            return self._by_stem.get(rest)
        if top in sys.builtin_module_names:
            return None
        is_standard = top in sys.stdlib_module_names
        own = self._import_root(importer)
        near = [own, self._source_root(_parent(importer)), ""]
        far = [] if is_standard else [home for home in self._homes.get(top, []) if _serves(home, importer)]
        homes = [home for home in near + far if home not in self._packages]
        starts = [(home, self._by_stem[home + top]) for home in homes if home + top in self._by_stem]
        for home, start in starts:
            if not start.endswith("/"):
                return self._by_stem.get(home + tail)
        if is_standard:
            return None
        return next((self._by_stem[home + tail] for home, _ in starts if home + tail in self._by_stem), None)

    def child(self, package: str, name: str) -> str | None:
        """A package's submodule."""
        return self._by_stem.get(package.removesuffix("__init__.py") + name)

    def has_other_child(self, package: str, name: str) -> bool:
        """Whether the package holds such a module that is not indexed: compiled, generated or ignored."""
        folder, edits = package.removesuffix("__init__.py"), self._snapshot.edits
        entries = set()
        with contextlib.suppress(OSError):
            entries.update(os.listdir(self._snapshot.root / folder))
        edited = {path[len(folder) :]: data for path, data in edits.items() if path.startswith(folder)}
        entries -= {path.partition("/")[0] for path, data in edited.items() if data is None}
        entries |= {path.partition("/")[0] for path, data in edited.items() if data is not None}
        return any(entry.partition(".")[0] == name for entry in entries)
