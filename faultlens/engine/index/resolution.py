"""The index itself: what a name means, wherever it is written."""

import builtins
import hashlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from faultlens.engine.cache.analyses import AnalysedFiles, Analysis, analyse
from faultlens.engine.index.definitions import DEFINITIONS
from faultlens.engine.index.hierarchy import Hierarchy
from faultlens.engine.index.layout import ImportLayout
from faultlens.engine.index.symbols import UNKNOWN, External, Import, Module, Symbol, Target
from faultlens.project.snapshot import Snapshot

Targets = tuple[Target, ...]  # all that a name may mean; empty where it certainly does not exist
_MAX_HOPS = 50
_VALUES = frozenset({"variable", "attribute", "field", "method"})
_MODULE_ATTRIBUTES = frozenset(
    {*dir(type(os)), "__name__", "__file__", "__path__", "__package__", "__spec__", "__loader__", "__cached__"}
    | {"__builtins__", "__annotations__", "__dict__"}
)


def load_index(snapshot: Snapshot, *, also: Sequence[Analysis] = (), paths: Iterable[str] | None = None) -> "Index":
    """Index `paths`, or else all of the snapshot's Python files. The analyses in `also` share the one parse."""
    skipped = snapshot.discovery.skipped if paths is None else ()
    wanted = snapshot.files() if paths is None else paths
    files = sorted({path for path in wanted if snapshot.edits.get(path, b"") is not None})
    analysed = analyse(snapshot, files, [*also, DEFINITIONS])  # last, to reuse a walk that the others made
    return Index(snapshot, files, analysed, (*skipped, *analysed.warnings))


def load_index_on_demand(snapshot: Snapshot, paths: Sequence[str]) -> "Index":
    """For a few look-ups in a large project: a file is parsed when one first leads to it, and gives no warning."""
    return Index(snapshot, paths, AnalysedFiles({DEFINITIONS: _OnDemand(snapshot, paths)}, {}, {}, ()), ())


class _OnDemand(Mapping[str, Any]):
    """The definitions of each file. One that cannot be parsed raises KeyError, as if it were not among them."""

    def __init__(self, snapshot: Snapshot, paths: Sequence[str]) -> None:
        self._snapshot, self._paths = snapshot, paths

    def __getitem__(self, path: str) -> Any:
        return analyse(self._snapshot, [path], [DEFINITIONS])[DEFINITIONS][path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


class Index:
    """The modules and symbols of a project's Python files, and what each name means.

    Look-ups fill tables as they go, so an index belongs to one thread at a time.
    """

    def __init__(
        self, snapshot: Snapshot, paths: Sequence[str], analysed: AnalysedFiles, warnings: tuple[str, ...]
    ) -> None:
        self.warnings = warnings
        self._layout = ImportLayout(snapshot, paths)
        definitions = analysed[DEFINITIONS]
        self._start(
            snapshot, analysed, {path: Module(name, path, definitions) for path, name in self._layout.names.items()}
        )

    def after_edits(self, snapshot: Snapshot, paths: Collection[str], analysed: AnalysedFiles) -> "Index":
        """The index of a snapshot in which these files have another content, which `analysed` has the results for."""
        later = Index.__new__(Index)
        later.warnings, later._layout = self.warnings, self._layout
        edited = {path: Module(self.modules[path].name, path, analysed[DEFINITIONS]) for path in paths}
        later._start(snapshot, self.analysed.replacing(paths, analysed), self.modules | edited)
        return later

    def _start(self, snapshot: Snapshot, analysed: AnalysedFiles, modules: dict[str, Module]) -> None:
        self.snapshot = snapshot
        self.root = snapshot.root
        self.analysed = analysed
        self.modules = modules
        self.hierarchy = Hierarchy(self.modules, self.resolve)
        self._folders: dict[str, Module] = {}
        self._located: dict[tuple[str, str, int], Module | None] = {}
        self._meanings: dict[tuple[str, str, str], Targets] = {}
        self._in_progress: set[tuple[str, str, str]] = set()
        self._partial: dict[tuple[str, str, str], Targets] = {}  # from inside a cycle: good for one look-up only
        self._cycles_cut = 0

    @cached_property
    def digest(self) -> bytes:
        """Changes with any file's path, module name or content."""
        digests = self.analysed.digests
        parts = (os.fsencode(f"{path}\0{m.name}\0") + digests.get(path, b"") for path, m in self.modules.items())
        return hashlib.sha256(b"".join(parts)).digest()

    @cached_property
    def _by_name(self) -> dict[str, Module]:
        return {module.name: module for module in self.modules.values()}

    def module_named(self, name: str) -> Module | None:
        return self._by_name.get(name)

    def symbols(self) -> Iterator[Symbol]:
        for module in self.modules.values():
            yield from module.symbols

    def find(self, name: str) -> list[Symbol | Module]:
        """The definitions with this full name, or else those whose name ends in it."""
        everything: list[Symbol | Module] = [*self.modules.values(), *self.symbols()]
        suffix = "." + name
        return [e for e in everything if e.name == name] or [e for e in everything if e.name.endswith(suffix)]

    def analyse_some(self, paths: Iterable[str], analysis: Analysis) -> Mapping[str, Any]:
        return analyse(self.snapshot, paths, [analysis])[analysis]

    def results_of(self, analysis: Analysis) -> Mapping[str, Any]:
        """An analysis of every file. One that `load_index` was not asked for costs another parse."""
        if analysis not in self.analysed.values:
            late = analyse(self.snapshot, self.modules, [analysis])
            self.analysed.values[analysis] = late[analysis]
            if late.digests != self.analysed.digests:  # a file has changed meanwhile: share nothing under this digest
                self.digest = os.urandom(32)
        return self.analysed[analysis]

    def import_module(self, importer: Module, name: str, level: int = 0) -> Module | None:
        key = (importer.path.rpartition("/")[0], name, level)
        if key not in self._located:
            self._located[key] = self._module_at(self._layout.locate(importer.path, name, level))
        return self._located[key]

    def submodule(self, package: Module, name: str) -> Module | None:
        return self._module_at(self._layout.child(package.path, name)) if package.is_package else None

    def has_unindexed_child(self, package: Module, name: str) -> bool:
        return package.is_package and self._layout.has_other_child(package.path, name)

    def _module_at(self, path: str | None) -> Module | None:
        if path is None or path in self.modules:
            return self.modules.get(path or "")
        return self._folders.setdefault(path, Module(self._layout.name_of(path), path, {}))

    def resolve(self, module: Module, name: str, scope: str = "") -> Targets:
        """What a dotted name means in a scope of the module, such as `Cart.total`."""
        first, *rest = name.split(".")
        targets = self._lookup(module, first, scope)
        for attribute in rest:
            targets = _joined(self.attribute(target, attribute) for target in targets)
        return targets

    def resolve_import(self, module: Module, entry: Import) -> Targets:
        """What the import binds; for `*`, the module that it reads."""
        name = entry.module if entry.member or entry.is_aliased else entry.bound
        origin = self.import_module(module, name, entry.level)
        target: Target = origin or (UNKNOWN if entry.level else External(name))
        return (target,) if entry.member in (None, "*") else self.attribute(target, entry.member or "")

    def attribute(self, target: Target, name: str) -> Targets:
        if isinstance(target, External):
            return (External(f"{target.name}.{name}"),)
        if isinstance(target, Module):
            found = self._bound(target, "", name)
            if child := self.submodule(target, name):
                # Importing the submodule rebinds the name, so only a definition is trusted to hide it.
                is_hidden = found and all(isinstance(other, Symbol) for other in found)
                return found if is_hidden else _joined([(child,), found])
            if found:
                return found
            is_implicit = name.startswith("__") and name.endswith("__") and name in _MODULE_ATTRIBUTES
            return (UNKNOWN,) if target.is_open or is_implicit or self.has_unindexed_child(target, name) else ()
        if isinstance(target, Symbol) and target.kind == "class":
            # Metaclasses, decorators and plain assignment all add to a class, so nothing is certainly missing.
            return _joined(map(self._followed, self.hierarchy.member(target, name))) or (UNKNOWN,)
        return (UNKNOWN,)

    def star_sources(self, module: Module, name: str) -> Iterator[Module | None]:
        """The modules whose `*` could bring `name` into this one; None for one outside the project."""
        for entry in module.bindings[""].get("*", ()):
            assert isinstance(entry, Import)
            origin = self.import_module(module, entry.module, entry.level)
            if origin is None:
                yield None
            elif origin.exports is not None:
                if name in origin.exports:
                    yield origin
            elif not name.startswith("_") or "__all__" in origin.bindings[""]:
                yield origin

    def _lookup(self, module: Module, name: str, scope: str) -> Targets:
        is_innermost = True
        while scope:
            owner = module.scopes.get(scope)
            if owner and (is_innermost or owner.kind != "class"):  # a class's names are hidden from inner scopes
                if name in owner.local_names:
                    return _joined([self._bound(module, scope, name), (UNKNOWN,)])
                if found := self._bound(module, scope, name):
                    return found
            scope, is_innermost = scope.rpartition(".")[0], False
        found = self._bound(module, "", name)
        if found and found != (UNKNOWN,):
            return found
        if hasattr(builtins, name) and name not in module.bindings[""] and name not in _MODULE_ATTRIBUTES:
            return (External(f"builtins.{name}"),)
        return (UNKNOWN,) if found or module.is_open or name in _MODULE_ATTRIBUTES or name == "?" else ()

    def _bound(self, module: Module, scope: str, name: str) -> Targets:
        key = (module.path, scope, name)
        if key in self._meanings:
            return self._meanings[key]
        if key in self._in_progress or key in self._partial:
            self._cycles_cut += 1
            return self._partial.get(key, ())
        if len(self._in_progress) > _MAX_HOPS:
            self._cycles_cut += 1
            return (UNKNOWN,)
        self._in_progress.add(key)
        cut_before = self._cycles_cut
        try:
            found = _joined(self._bindings(module, scope, name))
        finally:
            self._in_progress.discard(key)
        is_whole = self._cycles_cut == cut_before or not self._in_progress
        (self._meanings if is_whole else self._partial)[key] = found
        if not self._in_progress:
            self._partial.clear()
        return found

    def _bindings(self, module: Module, scope: str, name: str) -> Iterator[Targets]:
        entries = module.bindings.get(scope, {}).get(name, ())
        for entry in entries:
            if isinstance(entry, Import):
                yield self.resolve_import(module, entry) or (UNKNOWN,)  # the fault is that import's, not the reader's
            elif entry.kind != "field":
                yield self._followed(entry)
        if not scope:
            for origin in self.star_sources(module, name):
                if origin is None or origin.is_open:
                    yield (origin and self._bound(origin, "", name)) or (() if entries else (UNKNOWN,))
                elif origin.exports is None:
                    child = self.submodule(origin, name)
                    yield self._bound(origin, "", name) or ((child,) if child and not entries else ())
                else:
                    yield self.attribute(origin, name)

    def _followed(self, symbol: Symbol) -> Targets:
        """For `name = other`, the class, function or module that it renames."""
        if symbol.alias:
            targets = self.resolve(self.modules[symbol.path], symbol.alias, symbol.scope)
            if targets and UNKNOWN not in targets and not any(getattr(t, "kind", "") in _VALUES for t in targets):
                return targets
        return (symbol,)


def _joined(groups: Iterable[Targets]) -> Targets:
    return tuple(dict.fromkeys(target for group in groups for target in group))
