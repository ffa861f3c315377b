"""One symbol, and the calls around it."""

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from faultlens.base.errors import FaultlensError
from faultlens.engine.calls.graph import Edge
from faultlens.engine.index.references import Reference
from faultlens.engine.index.resolution import Index
from faultlens.engine.index.symbols import Module, Symbol

MAX_DEPTH = 100
_MAX_CHOICES = 10


@dataclass(frozen=True, kw_only=True)
class Definition:
    name: str
    kind: str  # module, class, function, method, variable, attribute or field
    path: str
    line: int
    signature: str
    doc: str


@dataclass(frozen=True, kw_only=True)
class Neighbourhood:
    definition: Definition
    nodes: tuple[str, ...]  # what stands for the symbol in the graph
    callers: tuple[Edge, ...] | None  # None where they were not asked for
    callees: tuple[Edge, ...] | None
    references: tuple[Reference, ...] | None


def find_symbol(index: Index, name: str, foreign: Sequence[Symbol] = ()) -> Symbol | Module:
    """The one definition that a full name, or the end of one, means. `foreign` are its matches in other languages."""
    found: list[Symbol | Module] = [*(index.find(name) or _by_other_name(index, name)), *foreign]
    found = [entry for entry in found if entry.name == name] or found
    choices = sorted({entry.name for entry in found})
    if len(choices) > 1:
        more = f", and {len(choices) - _MAX_CHOICES} more" if len(choices) > _MAX_CHOICES else ""
        next_step = f"Choose one: {', '.join(choices[:_MAX_CHOICES])}{more}."
        raise FaultlensError(f"{len(choices)} symbols are named {name!r}.", next_step)
    if not found:
        raise FaultlensError(f"Nothing in {index.root} is named {name[:200]!r}.", _advice(index, name))
    real = [
        entry
        for entry in found
        if not any(d.endswith((".setter", ".deleter", "overload")) for d in getattr(entry, "decorators", ()))
    ]
    return next((entry for entry in reversed(real) if getattr(entry, "kind", "") != "field"), found[0])


def _by_other_name(index: Index, name: str) -> list[Symbol | Module]:
    """An inherited member, or a name that a module imports."""
    parts = name.split(".")
    for split in range(min(len(parts) - 1, 10), 0, -1):
        targets: list[Symbol | Module] = index.find(".".join(parts[:split]))
        for part in parts[split:]:
            members = (member for target in targets for member in index.attribute(target, part))
            targets = [member for member in members if isinstance(member, Symbol | Module)]
        if targets:
            return targets
    return []


def _advice(index: Index, name: str) -> str:
    if module := index.modules.get(name.removeprefix("./")):
        return f"That file's module is {module.name!r}."
    names = {symbol.short_name: symbol.name for symbol in index.symbols()}
    if close := get_close_matches(name.rpartition(".")[2][:200], names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    return "Give a dotted name such as package.module.Class.method, or the end of one."


def describe(symbol: Symbol | Module) -> Definition:
    kind, line, signature = (
        ("module", 1, "") if isinstance(symbol, Module) else (symbol.kind, symbol.line, symbol.signature)
    )
    doc = inspect.cleandoc(symbol.doc)
    return Definition(name=symbol.name, kind=kind, path=symbol.path, line=line, signature=signature, doc=doc)


def nodes_of(index: Index, symbol: Symbol | Module) -> tuple[str, ...]:
    """A class stands for its body and its methods."""
    if isinstance(symbol, Module) or symbol.kind != "class":
        return (symbol.name,)
    members = index.modules[symbol.path].symbols
    return (symbol.name, *dict.fromkeys(m.name for m in members if m.kind == "method" and m.scope == symbol.local_name))


def reach(edges: Iterable[Edge], nodes: tuple[str, ...], depth: int, *, backwards: bool) -> tuple[Edge, ...]:
    """The edges within `depth` calls of the nodes, nearest first."""
    if isinstance(depth, bool) or not isinstance(depth, int) or not 1 <= depth <= MAX_DEPTH:
        raise FaultlensError(f"The depth is {depth!r}.", f"Give a whole number from 1 to {MAX_DEPTH}.")
    leaving: dict[str, list[Edge]] = {}
    for edge in edges:
        leaving.setdefault(edge.callee if backwards else edge.caller, []).append(edge)
    found: list[Edge] = []
    frontier = list(nodes)
    for _ in range(depth):
        level = [edge for node in frontier for edge in leaving.pop(node, ())]
        found += level
        frontier = [edge.caller if backwards else edge.callee for edge in level]
    return tuple(found)
