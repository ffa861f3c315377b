"""What the index holds: modules, their symbols and their imports."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

# A name, a kind ("positional-only", "positional", "*", "keyword-only", "**"), a default and an annotation.
Parameter = tuple[str, str, str | None, str | None]
SCOPE_KINDS = frozenset({"class", "function", "method"})


class Symbol(NamedTuple):
    """Something that a file defines, in any language. With the kind "module", it stands for the whole file."""

    name: str  # `shop.cart.Cart.total`
    path: str
    local_name: str  # `Cart.total`
    kind: str  # class, function, method; variable (of a module), attribute (of a class), field (`self.x = ...`)
    line: int
    end_line: int
    annotation: str | None = None  # of a variable, or of what a function returns
    alias: str | None = None  # `a.b` where the statement is `name = a.b`
    doc: str = ""
    decorators: tuple[str, ...] = ()  # dotted names without their arguments; "?" for other expressions
    bases: tuple[str, ...] = ()  # likewise, and `metaclass=Name`
    parameters: tuple[Parameter, ...] = ()
    is_async: bool = False
    is_generator: bool = False
    local_names: tuple[str, ...] = ()  # a function's parameters and variables
    header: str = ""  # outside Python, the text before the body

    def __hash__(self) -> int:
        return hash((self.name, self.line))

    @property
    def short_name(self) -> str:
        return self.local_name.rpartition(".")[2]

    @property
    def scope(self) -> str:
        return self.local_name.rpartition(".")[0]

    @property
    def signature(self) -> str:
        if self.header or self.kind == "module":
            return self.header
        if self.kind == "class":
            return f"class {self.short_name}" + (f"({', '.join(self.bases)})" if self.bases else "")
        if self.kind not in SCOPE_KINDS:
            return self.short_name + (f": {self.annotation}" if self.annotation else "")
        returns = f" -> {self.annotation}" if self.annotation else ""
        keyword = "async def" if self.is_async else "def"
        return f"{keyword} {self.short_name}({_parameter_list(self.parameters)}){returns}"


def _parameter_list(parameters: tuple[Parameter, ...]) -> str:
    parts = []
    previous = ""
    for name, kind, default, annotation in parameters:
        if previous == "positional-only" != kind:
            parts.append("/")
        if kind == "keyword-only" and previous not in ("*", kind):
            parts.append("*")
        text = (kind if kind.startswith("*") else "") + name + (f": {annotation}" if annotation else "")
        parts.append(text if default is None else f"{text} = {default}" if annotation else f"{text}={default}")
        previous = kind
    if previous == "positional-only":
        parts.append("/")
    return ", ".join(parts)


class Import(NamedTuple):
    """One name that an import statement binds."""

    scope: str
    bound: str  # the name that it binds, or "*"
    module: str
    level: int  # the number of leading dots
    member: str | None  # None for `import module`
    line: int
    is_aliased: bool


class External(NamedTuple):
    """Something outside the project, such as `os.path.join` or `builtins.len`."""

    name: str


class Unknown:
    """Something that may exist, but that reading the code cannot identify."""

    def __repr__(self) -> str:
        return "UNKNOWN"


UNKNOWN = Unknown()


class ModuleContents(NamedTuple):
    """What the cache holds of a module. The defaults are those of a file that cannot be read."""

    doc: str = ""
    symbols: Sequence[tuple[Any, ...]] = ()  # the fields of each Symbol from `local_name` on
    imports: Sequence[tuple[Any, ...]] = ()
    exports: tuple[str, ...] | None = None  # `__all__`, where it is spelled out
    is_open: bool = True  # it may have names that its statements do not show


class Module:
    """A file, or a folder without `__init__.py` (then `path` ends in `/`). Its contents are unpacked on first use."""

    def __init__(self, name: str, path: str, definitions: Mapping[str, Any]) -> None:
        self.name = name
        self.path = path
        self.is_package = path.rpartition("/")[2] in ("__init__.py", "")
        self._definitions = definitions

    def __repr__(self) -> str:
        return f"<Module {self.name}>"

    @cached_property
    def _contents(self) -> ModuleContents:
        return ModuleContents(*self._definitions.get(self.path, ()))

    @cached_property
    def symbols(self) -> tuple[Symbol, ...]:
        """In source order."""
        prefix, path = self.name + ".", self.path
        return tuple([Symbol(prefix + row[0], path, *row) for row in self._contents.symbols])

    @cached_property
    def imports(self) -> tuple[Import, ...]:
        return tuple(map(Import._make, self._contents.imports))

    @property
    def doc(self) -> str:
        return self._contents.doc

    @property
    def exports(self) -> tuple[str, ...] | None:
        return self._contents.exports

    @property
    def is_open(self) -> bool:
        return self._contents.is_open

    @cached_property
    def bindings(self) -> dict[str, dict[str, list[Symbol | Import]]]:
        """For each scope ("" is the module's), all that binds each name."""
        scopes: dict[str, dict[str, list[Symbol | Import]]] = {"": {}}
        for entry in self.imports:
            scopes.setdefault(entry.scope, {}).setdefault(entry.bound, []).append(entry)
        for symbol in self.symbols:
            scope, _, name = symbol.local_name.rpartition(".")
            scopes.setdefault(scope, {}).setdefault(name, []).append(symbol)
        return scopes

    @cached_property
    def scopes(self) -> dict[str, Symbol]:
        """Its classes and functions by local name; of several with one name, the last."""
        return {symbol.local_name: symbol for symbol in self.symbols if symbol.kind in SCOPE_KINDS}

    def as_symbol(self) -> Symbol:
        return Symbol(self.name, self.path, "", "module", 1, 1, doc=self.doc)

    def symbol_at(self, line: int) -> Symbol | None:
        """The innermost class or function that holds the line."""
        around = (s for s in reversed(self.symbols) if s.line <= line <= s.end_line and s.kind in SCOPE_KINDS)
        return next(around, None)


Target = Symbol | Module | External | Unknown
