"""The project as the rules see it: the index, with every file's facts."""

import glob
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from faultlens.base.errors import did_you_mean
from faultlens.engine.index.resolution import Index
from faultlens.engine.index.symbols import Module, Symbol
from faultlens.results.findings import Span
from faultlens.rules.program.call_facts import CallFact
from faultlens.rules.program.callees import Callee, Callees
from faultlens.rules.program.exposure import Exposure, ProjectExposure
from faultlens.rules.program.facts import UsageFacts
from faultlens.rules.source.standard_library import is_standard
from faultlens.rules.source.undefined_names import OF_PYTHON_2

if TYPE_CHECKING:
    from faultlens.engine.languages.foreign_code import ForeignCode

_GENERATED = re.compile(
    r"_[a-z]\w*|[a-z_]*(?:version|_pb2(?:_grpc)?|_rc|_ui|parsetab|lextab)|(?:ui|local)_\w+|local|secrets|tests?"
)
_FILES_OF_A_LOADER = 3
_EXTENSION_SOURCES = (".pyx", ".c", ".cpp", ".cc", ".rs", ".f90")


class Program:
    """The whole project, for the rules that look across files."""

    def __init__(
        self,
        index: Index,
        facts: Mapping[str, UsageFacts],
        flows: Mapping[str, Any],
        builtins: frozenset[str],
        foreign: "ForeignCode | None",
    ) -> None:
        """`flows` are those of the files in all languages."""
        self.index = index
        self.facts = facts
        self.builtins = builtins
        self.callees = Callees(index, facts)
        self.flows = flows
        self.foreign = foreign
        self._calls: dict[str, list[CallFact]] = {}

    @cached_property
    def exposure(self) -> ProjectExposure:
        return ProjectExposure(self.index.snapshot, {path: Exposure(*one.exposure) for path, one in self.facts.items()})

    @cached_property
    def importable_names(self) -> set[str]:
        """What could be imported from the project by one name, whichever folders are on `sys.path`."""
        names = set()
        for path in self.index.modules:
            folder, _, name = path.removesuffix("/__init__.py").removesuffix(".py").rpartition("/")
            if f"{folder}/__init__.py" not in self.index.modules:
                names.add(name)
        return names

    @cached_property
    def classes_with_equality(self) -> list[Symbol]:
        """The subclasses whose `__eq__` or `__ne__` is written in the project."""
        hierarchy = self.index.hierarchy
        return [
            cls
            for cls in self.index.symbols()
            if cls.bases and any(hierarchy.member(cls, name) or name in self.stored for name in ("__eq__", "__ne__"))
        ]

    @cached_property
    def stored(self) -> set[str]:
        """The attributes that some file assigns, patches or probes for."""
        return self._union(lambda facts: facts.stored)

    @cached_property
    def injected(self) -> set[str]:
        return self._union(lambda facts: facts.injected)

    @cached_property
    def has_classes_that_write_modules(self) -> bool:
        return any("." in name for name in self._union(lambda facts: facts.module_writers))

    @cached_property
    def unchecked_results(self) -> Counter[str]:
        """By a function's last name, how often its result is used with no test for None."""
        return Counter(used[0][1].rpartition(".")[2] for facts in self.facts.values() for used in facts.used_results)

    def calls(self, path: str) -> list[CallFact]:
        if path not in self._calls:
            self._calls[path] = list(map(CallFact._make, self.facts[path].calls))
        return self._calls[path]

    def calls_without(self, path: str, function: str, parameter: str) -> Iterator[tuple[str, Span]]:
        """The calls that surely reach a function of the file, and leave one of its parameters out."""
        owner, _, name = function.rpartition(".")
        for caller, call in self._calls_by_name.get(owner.rpartition(".")[2] if name == "__init__" else name, ()):
            callee = None if call.has_star or call.has_double_star else self.callees.of(caller, call.callee)
            if callee and (callee.symbol.path, callee.symbol.local_name) == (path, function):
                by_position = [one[0] for one in callee.parameters[: call.positional] if one[1] != "keyword-only"]
                if parameter not in (*by_position, *call.keywords) and self.is_only_target(callee):
                    yield caller, call.span

    def is_only_target(self, callee: Callee) -> bool:
        """Whether the call runs this very code, on any subclass too."""
        others = self.callees.overrides(callee)
        return self.is_as_written(callee) and all(other and other.symbol == callee.symbol for other in others)

    def is_as_written(self, callee: Callee) -> bool:
        """Whether no decorator, metaclass or patch can have changed it."""
        return callee.symbol.short_name not in self.stored and self.callees.is_plain(callee)

    @cached_property
    def _calls_by_name(self) -> dict[str, list[tuple[str, CallFact]]]:
        found: dict[str, list[tuple[str, CallFact]]] = {}
        for path in self.facts:
            for call in self.calls(path):
                found.setdefault(call.callee[1].rpartition(".")[2], []).append((path, call))
        return found

    @cached_property
    def supplied_by_a_loader(self) -> set[str]:
        """Names that several files use and that no file imports. A slip is seldom made three times."""
        counts = Counter(name for facts in self.facts.values() for name in facts.unbound)
        common = {
            name for name, count in counts.items() if count >= _FILES_OF_A_LOADER and not is_standard(name)
        } - OF_PYTHON_2
        return common and common - {entry.bound for module in self.index.modules.values() for entry in module.imports}

    def _union(self, part: Callable[[UsageFacts], set[str]]) -> set[str]:
        return set().union(*map(part, self.facts.values()))

    def may_supply(self, path: str, name: str) -> bool:
        """Whether a name that a file never defines may come from elsewhere."""
        if name in self.builtins or name in self.injected or name in self.supplied_by_a_loader:
            return True
        if self.has_classes_that_write_modules and name in self.facts[path].loose_names.split():
            return True  # as where a metaclass turns a class's `aliases = ["Name"]` into names of its module
        index, module = self.index, self.index.modules[path]
        is_starred = any(origin is None or index.attribute(origin, name) for origin in index.star_sources(module, name))
        is_submodule = index.submodule(module, name) or index.has_unindexed_child(module, name)  # an import binds it
        return is_starred or bool(is_submodule) or self.gets_computed_names(module)

    def may_replace(self, name: str) -> bool:
        """Whether a dotted name from a library may mean something of the project's: its own module, or a patch."""
        top, *rest = name.split(".")
        return top in self.importable_names or not self.injected.isdisjoint(rest)

    def lacks(self, module: Module, name: str) -> bool:
        """Whether the module surely has no such attribute, even while the program runs."""
        if self.index.attribute(module, name) or name in self.injected or self.gets_computed_names(module):
            return False
        facts = self.facts.get(module.path)
        if (
            (facts and (facts.adds_modules or facts.replaces_itself))
            or self._has_compiled_version(module)
            or self._hides_one_that_has(module, name)
        ):
            return False
        return not (module.is_package and self._may_be_built(module, name))

    def lacks_submodule(self, importer: Module, package: Module, name: str) -> bool:
        """`import package.name` needs a file, whatever names the package makes as it runs."""
        facts = self.facts.get(package.path)  # a folder with no `__init__.py` has none, and may go on elsewhere
        is_loaded_by_hand = f"{package.name}.{name}" in self.facts[importer.path].strings
        if is_loaded_by_hand or not facts or facts.adds_modules or name in package.bindings[""]:
            return False
        return not (self.index.has_unindexed_child(package, name) or self._may_be_built(package, name))

    def _hides_one_that_has(self, module: Module, name: str) -> bool:
        """A `*` import can bind a module under the name of a package's own submodule, until that is imported."""
        index, last = self.index, module.name.rpartition(".")[2]
        for package, _, _ in self._imports_by_member.get("*", ()):
            own = index.submodule(package, last)
            if own and own is not module and module in index.attribute(package, last) and index.attribute(own, name):
                return True
        return False

    def _may_be_built(self, package: Module, name: str) -> bool:
        """Whether a build or a deployment may add such a module, or may have left it out."""
        if _GENERATED.fullmatch(name) or package.name.partition(".")[0] in self._packages_with_a_finder:
            return True
        folder = (self.index.root / package.path).parent
        return any(next(folder.rglob(name + suffix), None) for suffix in _EXTENSION_SOURCES)

    @cached_property
    def _packages_with_a_finder(self) -> set[str]:
        paths = (path for path, facts in self.facts.items() if facts.installs_a_finder)
        return {self.index.modules[path].name.partition(".")[0] for path in paths}

    def _has_compiled_version(self, module: Module) -> bool:
        """A compiled module of the same name is imported in place of the source, and type checkers read a stub."""
        file = self.index.root / module.path
        return any(other.suffix in (".so", ".pyd", ".pyi") for other in file.parent.glob(f"{glob.escape(file.stem)}.*"))

    def hint(self, module: Module, name: str) -> str:
        """The end of a message that suggests one of the module's names."""
        known = set(module.bindings[""])
        if module.is_package:
            prefix = module.name + "."
            known.update(m.name.removeprefix(prefix) for m in self.index.modules.values() if m.name.startswith(prefix))
        return did_you_mean(name, known, 0.75)

    def gets_computed_names(self, module: Module) -> bool:
        """Whether some file gives the module attributes with computed names."""
        facts = self.facts.get(module.path)
        if module in self._given_computed_names:
            return True
        return facts is not None and any(
            isinstance(target, Symbol) and target.local_name in self.facts[target.path].module_writers
            for scope, name, _ in facts.run_on_import
            for target in self.index.resolve(module, name, scope)
            if getattr(target, "path", None) in self.facts
        )

    @cached_property
    def _given_computed_names(self) -> set[object]:
        return {
            target
            for path, facts in self.facts.items()
            for scope, name in facts.given_computed_names
            for target in self.index.resolve(self.index.modules[path], name, scope)
        }

    def is_used_through(self, module: Module, name: str, passed: tuple[Module, ...] = ()) -> bool:
        """Whether another file imports the name from the module, reads it there, or patches it there."""
        index = self.index
        for importer, origin, level in self._imports_by_member.get(name, ()):
            if importer is not module and index.import_module(importer, origin, level) is module:
                return True
        for user, scope, prefix in self._uses_by_attribute.get(name, ()):
            if module in index.resolve(user, prefix, scope):
                return True
        if (module.name.rpartition(".")[2], name) in self._pairs_in_strings:
            return True
        return module.exports is None and any(
            name in self._free_names(importer) or self.is_used_through(importer, name, (*passed, module))
            for importer in self._star_importers(module)
            if importer not in passed
        )

    def _free_names(self, module: Module) -> set[str]:
        free = self.facts[module.path].free if module.path in self.facts else set()
        return free.union(module.exports or ())

    def _star_importers(self, module: Module) -> Iterator[Module]:
        for importer, origin, level in self._imports_by_member.get("*", ()):
            if self.index.import_module(importer, origin, level) is module:
                yield importer

    @cached_property
    def _pairs_in_strings(self) -> set[tuple[str, str]]:
        return {pair for text in self._union(lambda facts: facts.strings) for pair in pairwise(text.split("."))}

    @cached_property
    def _imports_by_member(self) -> dict[str, list[tuple[Module, str, int]]]:
        found: dict[str, list[tuple[Module, str, int]]] = {}
        for module in self.index.modules.values():
            for entry in module.imports:
                if entry.member:
                    found.setdefault(entry.member, []).append((module, entry.module, entry.level))
        return found

    @cached_property
    def _uses_by_attribute(self) -> dict[str, list[tuple[Module, str, str]]]:
        """For `c` in `a.b.c`: the file, the scope, and `a.b`."""
        found: dict[str, list[tuple[Module, str, str]]] = {}
        for path, facts in self.facts.items():
            for scope, name in facts.uses:
                while "." in name:
                    name, _, attribute = name.rpartition(".")
                    found.setdefault(attribute, []).append((self.index.modules[path], scope, name))
        return found
