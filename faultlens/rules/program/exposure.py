"""The ways in which a module's names can be reached that the index cannot follow. Any of them makes a fix unsafe.

All is matched by bare name, over the whole project. A namesake costs a safe fix, but no use is missed because an
import could not be resolved.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from faultlens.engine.syntax.nodes import dotted, last_name, text_of
from faultlens.project.discovery import ENVIRONMENT_MARKERS
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.standard_library import LOAD_THEIR_SUBMODULES, is_standard, is_standard_submodule

_LOADERS = frozenset({"import_module", "__import__", "import_string", "resolve_name", "run_module", "run_path"})
_REACH_ANY_MODULE = _LOADERS | {
    *("modules", "exec", "exec_module", "load_module", "load_source", "iter_modules", "walk_packages", "locate"),
    *("getmodule", "f_globals", "f_locals", "__globals__", "get_objects"),
}
_COMMON_NAMES = {"modules": "sys.modules", "exec": "builtins.exec", "locate": "pydoc.locate"}
_READS_THE_NAMESPACE = frozenset({"globals", "locals", "vars", "dir", "eval", "breakpoint"})
_WHOLE_NAMESPACE = ("__dict__", "__all__", "__dir__", "__getattribute__")
_PATH_OR_DOTTED_NAME = re.compile(r"(?:[\w./\\:-]*[./\\:])?(\w+)")

_NOT_THE_PROJECTS = re.compile(r"\.(?:git|hg|svn|tox|nox|.*cache)|__pycache__|node_modules|site-packages|htmlcov")
_PROSE_OR_DATA = (".md", ".rst", ".html", ".po", ".csv", ".lock", ".log", ".pkl", ".pickle")
_NEVER_TEXT = (".png", ".jpg", ".jpeg", ".gif", ".ico", ".pdf", ".mo", ".so", ".pyc", ".woff2", ".gz", ".zip", ".whl")
MAX_OTHER_FILES = 10_000
MAX_OTHER_BYTES = 100_000_000


class Exposure(NamedTuple):
    """One file's part in this, as plain data. Sets of names are joined by spaces, which is quicker to load."""

    spelled: str  # the words of its strings, its attributes, and what it imports from outside the standard library
    handed_on: str  # imported things that it uses as values, and the last parts of its strings that are paths or names
    aliases: list[tuple[str, str]]  # from `import a as b`
    reaches_any_module: str  # what it does so with, such as `sys.modules`
    unimported: str  # a standard submodule that it reads through the package, so that another import must load it


def read_exposure(module: SourceModule) -> Exposure:
    attributes, names = module.nodes(ast.Attribute), module.walk.top.bindings
    standard = {
        name
        for name, (first, *others) in names.items()
        if first.kind == "import" and not others and is_standard(module.imported_name(first.node))
    }
    spelled = {node.attr for node in attributes if getattr(node.value, "id", None) not in standard}
    handed_on = set(_values_handed_on(module))
    texts = set(_strings(module))
    spelled.update(re.findall(r"\w+", "\n".join(texts)))
    paths = (_PATH_OR_DOTTED_NAME.fullmatch(text.removesuffix(".py")) for text in texts if len(text) < 200)
    handed_on.update(found[1] for found in paths if found)
    aliases = []
    for alias in module.nodes(ast.alias):
        if not is_standard(module.imported_name(alias)):
            spelled.add(alias.name)
        if alias.asname:
            aliases.append((alias.name.rpartition(".")[2], alias.asname))
    dynamic = next(_ways_to_any_module(module), "")
    return Exposure(" ".join(spelled), " ".join(handed_on), aliases, dynamic, next(_unimported(module), ""))


def reads_own_namespace(module: SourceModule) -> str:
    """What the file uses that can reach its names without spelling them, if anything."""
    for name in module.walk.unbound:
        if name.id in _READS_THE_NAMESPACE:
            call = module.parent(name)
            if name.id not in ("vars", "dir") or not (getattr(call, "func", None) is name and call.args):
                return name.id
    return "builtins" if any(module.imported_name(a).startswith("builtins") for a in module.nodes(ast.alias)) else ""


def _strings(module: SourceModule) -> Iterator[str]:
    parents, reads_docstrings = module.walk.parents, "__doc__" in module.text
    for node in module.nodes(ast.Constant):
        if type(node.value) is bytes:
            yield node.value.decode("latin-1")
        elif type(node.value) is str and (
            type(parents[node]) is not ast.Expr or reads_docstrings or ">>>" in node.value
        ):
            yield node.value


def _values_handed_on(module: SourceModule) -> Iterator[str]:
    is_reflective = bool(reads_own_namespace(module))
    reads = list(module.walk.unbound) if module.has_star_import else []
    for scope in module.walk.scopes:
        for name, bindings in scope.bindings.items():
            for alias in [binding.node for binding in bindings if binding.kind == "import"]:
                reads += scope.reads.get(name, ())
                statement = module.parent(alias)
                origin = (getattr(statement, "module", None) or "").split(".")
                if name == "*":
                    yield from origin[-1:] if origin[-1] else module.path.split("/")
                elif is_reflective or scope.kind == "class":
                    yield from alias.name.split(".")
                if isinstance(module.parent(statement), ast.Try | ast.With):  # its failure may be what matters
                    yield from (origin[-1], alias.name.rpartition(".")[2])
    parents = module.walk.parents
    node: Any
    for node in reads:
        while type(parent := parents[node]) is ast.Attribute and parent.attr not in _WHOLE_NAMESPACE:
            node = parent
        if getattr(parent, "func", None) is not node:
            yield last_name(node)


def _ways_to_any_module(module: SourceModule) -> Iterator[str]:
    for alias in module.nodes(ast.alias):
        if alias.name == "__main__" or (alias.asname and alias.name in _REACH_ANY_MODULE):
            yield alias.name
    yield from (node.module for node in module.nodes(ast.ImportFrom) if node.module == "__main__")
    uses: list[ast.expr] = [node for node in module.nodes(ast.Attribute) if node.attr in _REACH_ANY_MODULE]
    uses += [node for node in module.nodes(ast.Name) if node.id in _REACH_ANY_MODULE]
    for node in uses:
        name, parent = last_name(node), module.parent(node)
        if name in _COMMON_NAMES and module.qualified_name(node) != _COMMON_NAMES[name]:
            continue
        is_called = getattr(parent, "func", None) is node and parent.args
        if not (name in _LOADERS and is_called and text_of(parent.args[0]) not in (None, "__main__")):
            yield dotted(node) or name


def _unimported(module: SourceModule) -> Iterator[str]:
    for scope in module.walk.scopes:
        for name, bindings in scope.bindings.items():
            if bindings[0].kind != "import" or not is_standard(start := module.imported_name(bindings[0].node)):
                continue
            if start in LOAD_THEIR_SUBMODULES:
                continue
            aliases = [binding.node for binding in bindings if binding.kind == "import"]
            loaded = [f"{alias.name}." for alias in aliases if module.parent(module.parent(alias)) is scope.node]
            for read in scope.reads.get(name, ()):
                full, parent = start, module.parent(read)
                while type(parent) is ast.Attribute and is_standard_submodule(full := f"{full}.{parent.attr}"):
                    if not any(one.startswith(f"{full}.") for one in loaded):
                        yield full
                    parent = module.parent(parent)


class ProjectExposure:
    """The exposures of all Python files, and the text of the project's other files. Each answer is a clause or ""."""

    def __init__(self, snapshot: Snapshot, files: Mapping[str, Exposure]) -> None:
        self._snapshot = snapshot
        self._files = files
        self._names_of = cache(self._find_names)

    @cached_property
    def any_module_reached(self) -> str:
        ways = ((path, file.reaches_any_module) for path, file in self._files.items())
        return next((f"{path} uses `{way}`, which can reach any module" for path, way in ways if way), "")

    @cached_property
    def unimported_submodule(self) -> str:
        reads = ((path, file.unimported) for path, file in self._files.items())
        return next((f"{path} uses `{name}` without importing it" for path, name in reads if name), "")

    def spelled(self, name: str) -> str:
        path = self._spelled.get(name)
        return f"{path} has `{name}` in a string, as an attribute or in an import" if path else ""

    def handed_on(self, *names: str) -> str:
        """Whether some file uses one of these as a value, names it in a string, or imports all of it."""
        for name in names:
            for alias in self._names_of(name):
                if path := self._handed_on.get(alias):
                    return f"{path} uses `{name}` as a whole, or names it in a string"
        return ""

    def in_other_files(self, module: str, name: str, *, either: bool) -> str:
        """Whether a file that was not analysed names both. With `either`, in settings and code one is enough."""
        if self._other_files is None:
            return "the project's other files are too many or too large to search"
        aliases = [os.fsencode(alias) for alias in self._names_of(module)]
        word = name.encode()
        whole_module = rb"(?<![A-Za-z_])(?:%b)(?!\w|[.:]\w)" % b"|".join(map(re.escape, aliases))
        for path, data in self._other_files.items():
            has_module = any(alias in data for alias in aliases)
            has_name = word in data and re.search(rb"(?<![A-Za-z_])%b(?![A-Za-z_])" % word, data) is not None
            is_strict = either and not path.endswith(_PROSE_OR_DATA)
            if has_name and (has_module or is_strict):
                return f"{path} mentions `{name}`"
            if has_module and is_strict and re.search(whole_module, data):
                return f"{path} mentions `{module}`"
        return ""

    def _find_names(self, name: str) -> list[str]:
        """The name, and all that imports turn it into."""
        found = [name]
        for known in found:
            found += sorted(self._aliases.get(known, set()).difference(found))
        return found

    @cached_property
    def _aliases(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for file in self._files.values():
            for name, alias in file.aliases:
                found.setdefault(name, set()).add(alias)
        return found

    @cached_property
    def _spelled(self) -> dict[str, str]:
        return {word: path for path, file in self._files.items() for word in file.spelled.split()}

    @cached_property
    def _handed_on(self) -> dict[str, str]:
        return {word: path for path, file in self._files.items() for word in file.handed_on.split()}

    @cached_property
    def _other_files(self) -> dict[str, bytes] | None:
        """None if they cannot all be searched."""
        paths = self._list_other_files()
        if len(paths) > MAX_OTHER_FILES:
            return None
        found, size = {}, 0
        for path in paths:
            try:
                found[path] = self._snapshot.read_bytes(path)
                size += len(found[path])
            except UnusableSource:
                if path.endswith((".py", ".ipynb")):
                    return None
            if size > MAX_OTHER_BYTES:
                return None
        return found

    def _list_other_files(self) -> list[str]:
        """Also those that git ignores, as local settings are code too. The listing stops when it is too long."""
        root, is_marked = self._snapshot.root, self._snapshot.project.marker is not None

        def visible(names: Iterable[str]) -> list[str]:
            """A folder that nothing marks as a project may be the user's home."""
            return sorted(name for name in names if is_marked or not name.startswith("."))

        found: list[str] = []
        for folder, children, names in os.walk(root):
            prefix = PurePosixPath(os.path.relpath(folder, root).replace(os.sep, "/"))
            if len(found) > MAX_OTHER_FILES or (prefix.parts and not ENVIRONMENT_MARKERS.isdisjoint(children + names)):
                children.clear()
                continue
            children[:] = [name for name in visible(children) if not _NOT_THE_PROJECTS.fullmatch(name)]
            for path in (str(prefix / name) for name in visible(names) if not name.endswith(_NEVER_TEXT)):
                if path not in self._files and os.path.isfile(root / path) and not os.path.islink(root / path):
                    found.append(path)
        return found
