"""What stub files say of the standard library and of installed packages. Nothing that they describe is imported.

All of a stub's branches count, so a name or a signature that any version or system has is taken to exist.
"""

import functools
import importlib.util
import os
import re
from pathlib import Path

from faultlens.engine.cache.analyses import cached
from faultlens.engine.cache.building import ParsedFile
from faultlens.engine.index.definitions import read_definitions
from faultlens.engine.index.symbols import Import, Module, Symbol
from faultlens.engine.syntax.parsing import parse
from faultlens.project.sources import UnusableSource, read_source
from faultlens.rules.source.signatures import Shape, mismatch
from faultlens.rules.source.standard_library import STANDARD_FOLDER, is_standard

Declarations = list[Symbol | Module]

_MAX_HOPS = 8
_TAKE_OTHER_ARGUMENTS = ("enum.", "ast.")  # the classes of these modules, when called
_PLAIN_DECORATORS = ("overload", "deprecated", "final", "staticmethod", "classmethod", "disjoint_base")
# The stubs package is not imported: that takes longer than checking a file.
_TYPESHED = Path(getattr(importlib.util.find_spec("typeshed_client"), "origin", "")).with_name("typeshed")


class Stubs:
    """Looks up dotted names, such as `os.path.join` and `builtins.str.split`."""

    def __init__(self, site_packages: str) -> None:
        self._site_packages = site_packages
        self.module = functools.cache(self._module)
        self.declarations = functools.cache(self._declarations)
        self.overloads = functools.cache(self._overloads)
        self.results = functools.cache(self._results)
        self.refusal = functools.cache(self._refusal)
        self.is_method = functools.cache(self._is_method)
        self.missing_part = functools.cache(self._missing_part)

    def _module(self, name: str) -> Module | None:
        top, *rest = name.split(".")
        if is_standard(name):
            stems = [_TYPESHED.joinpath(top, *rest)]
        else:
            folders = (f"{top}-stubs", top) if self._site_packages and top else ()
            stems = [Path(self._site_packages, folder, *rest) for folder in folders]
        return _first_module(name, stems, ".pyi")

    def _declarations(self, name: str, hops: int = 0) -> Declarations:
        """Empty if no stub declares it."""
        prefix, _, last = name.rpartition(".")
        found: Declarations = []
        for owner in self.declarations(prefix, hops) if prefix else ():
            if isinstance(owner, Module):
                found += self._in_module(owner, last, hops)
            elif owner.kind == "class" and (home := self.module(_module_name(owner))):
                members = home.bindings.get(owner.local_name, {}).get(last, [])
                found += [member for member in members if isinstance(member, Symbol)]
        return list(dict.fromkeys([*found, *filter(None, [self.module(name)])]))

    def _in_module(self, module: Module, name: str, hops: int, *, from_inside: bool = False) -> Declarations:
        found: Declarations = []
        entries = module.bindings[""].get(name, []) if from_inside else _offered(module, name)
        for entry in entries or module.bindings[""].get("*", []) if hops < _MAX_HOPS else []:
            if isinstance(entry, Import):
                member = name if entry.member == "*" else entry.member
                found += self.declarations(".".join(filter(None, [_imported(module, entry), member])), hops + 1)
            else:
                is_alias = entry.alias and entry.alias.isidentifier()
                found += (is_alias and self._in_module(module, str(entry.alias), hops + 1, from_inside=True)) or [entry]
        return found

    def _overloads(self, name: str) -> list[Symbol]:
        """The functions that a call of this name may run, as its caller sees them. Empty in any doubt."""
        found = []
        for symbol in self.declarations(name):
            if not isinstance(symbol, Symbol) or not all(one.endswith(_PLAIN_DECORATORS) for one in symbol.decorators):
                return []
            if symbol.kind == "class" and not symbol.name.startswith(_TAKE_OTHER_ARGUMENTS):
                return [*self.overloads(f"{name}.__init__"), *self.overloads(f"{name}.__new__")]
            if symbol.kind not in ("function", "method"):
                return []
            found.append(_as_called(symbol))
        return found

    def _is_method(self, name: str) -> bool:
        methods = (one for one in self.declarations(name) if isinstance(one, Symbol) and one.kind == "method")
        return any({"classmethod", "staticmethod"}.isdisjoint(one.decorators) for one in methods)

    def _results(self, name: str, shape: Shape) -> list[tuple[str, ...]]:
        fitting = [one for one in self.overloads(name) if not mismatch(one.parameters, *shape)]
        is_plain = all(not one.is_async and one.short_name not in ("__init__", "__new__") for one in fitting)
        return [union_members(one.annotation) for one in fitting] if is_plain else []

    def _refusal(self, name: str, shape: Shape) -> str | None:
        """Why a call of that shape would fail."""
        overloads = self.overloads(name)
        is_private = any(keyword.startswith("_") for keyword in shape[1])  # stubs leave those out
        if not overloads or is_private or not all(mismatch(one.parameters, *shape) for one in overloads):
            return None
        fullest = max(overloads, key=lambda one: len(one.parameters))
        # A stub often lists some keywords where the code takes any.
        source = self._source(_module_name(fullest))
        real = source and (source.scopes.get(fullest.local_name) or source.scopes.get(fullest.scope))
        if not real and not is_standard(name):  # the stubs of compiled packages are often stricter than the code
            return None
        if real and (real.kind == "class" or real.decorators or not mismatch(_as_called(real).parameters, *shape)):
            return None
        return mismatch(fullest.parameters, *shape)

    def _missing_part(self, name: str) -> tuple[Module, str] | None:
        """For a name in the standard library, the module that lacks the next part of it, and that part."""
        prefix, _, last = name.rpartition(".")
        if not prefix or not is_standard(name):
            return None
        if earlier := self.missing_part(prefix):
            return earlier
        # Stubs leave out what is private, the constants of rare systems, and what a module merely imports.
        if last.startswith(("_", "pypy")) or last.isupper() or self.declarations(name):
            return None
        owners = self.declarations(prefix)
        closed = [one for one in owners if isinstance(one, Module) and not self._may_have(one, last)]
        return (closed[0], last) if closed and closed == owners else None

    def _may_have(self, stub: Module, name: str) -> bool:
        """Going also by the standard library of the Python that we run on."""
        if stub.is_open or _offered(stub, name) or any(Path(STANDARD_FOLDER, *stub.name.split(".")).glob(f"{name}*")):
            return True
        source = self._source(stub.name.replace("os.path", "posixpath"))
        return source is not None and bool(name in source.bindings[""] or self._in_module(source, name, 0))

    def _source(self, name: str) -> Module | None:
        folder = STANDARD_FOLDER if is_standard(name) else self._site_packages
        return _first_module(name, [Path(folder, *name.split("."))], ".py")


def offered_names(module: Module) -> list[str]:
    return [name for name in module.bindings[""] if _offered(module, name)]


def union_members(annotation: str | None) -> tuple[str, ...]:
    """`list` and `None` for `list[int | str] | None`."""
    text, count = annotation or "?", 1
    while count:
        text, count = re.subn(r"\[[^\[\]]*\]", "", text)
    return tuple(member.strip() for member in text.split("|"))


def _module_name(symbol: Symbol) -> str:
    return symbol.name.removesuffix(f".{symbol.local_name}")


def _as_called(function: Symbol) -> Symbol:
    takes_self = function.kind == "method" and "staticmethod" not in function.decorators
    return function._replace(parameters=function.parameters[1:]) if takes_self else function


def _offered(module: Module, name: str) -> list[Symbol | Import]:
    """A stub passes on what it imports only with `as`, or through `__all__`."""
    entries = module.bindings[""].get(name, ())
    return [one for one in entries if isinstance(one, Symbol) or one.is_aliased or name in (module.exports or ())]


def _imported(module: Module, entry: Import) -> str:
    if not entry.level:
        return entry.module if entry.member or entry.is_aliased else entry.bound
    package = module.name.split(".")[: -(entry.level - module.is_package) or None]
    return ".".join(filter(None, [*package, entry.module]))


def _first_module(name: str, stems: list[Path], suffix: str) -> Module | None:
    for stem in stems:
        for file, path in ((stem / f"__init__{suffix}", "__init__.py"), (Path(f"{stem}{suffix}"), "module.py")):
            if os.path.isfile(file):
                status = file.stat()
                key = ("stub", str(file), status.st_size, status.st_mtime_ns)
                return Module(name, path, {path: cached(key, functools.partial(_definitions, file))})
    return None


def _definitions(file: Path) -> tuple[object, ...]:
    try:
        source = read_source(file.parent, file.name)
        return read_definitions(ParsedFile(source, parse(source)), None)
    except (UnusableSource, SyntaxError):
        return ()


@functools.lru_cache(maxsize=4)
def stubs_for(site_packages: str = "", installed_at: int = 0) -> Stubs:
    """`installed_at` changes with what is installed, so that a process that lives long reads the stubs again."""
    return Stubs(site_packages)
