"""Looking a symbol up by its name: its definition, its callers and callees, and the places that name it."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING

from faultlens.base.errors import FaultlensError
from faultlens.engine.code_graph import CodeGraph
from faultlens.engine.index.references import references_to
from faultlens.engine.index.resolution import Index
from faultlens.engine.index.symbols import SCOPE_KINDS, Module, Symbol
from faultlens.results.graphs import Definition, Edge, Reference

if TYPE_CHECKING:
    import networkx

MAX_DEPTH = 100
_MAX_CHOICES = 10


class CallGraph:
    """A project's calls, as `call_graph` returns them.

    A symbol is a dotted name, or an end of one that only one definition has.
    """

    def __init__(self, code: CodeGraph, edges: Sequence[Edge], warnings: Sequence[str]) -> None:
        self._index, self._foreign = code.index, code.foreign
        self.edges: tuple[Edge, ...] = tuple(edges)
        self.warnings: tuple[str, ...] = tuple(warnings)

    def definition(self, symbol: str) -> Definition:
        found = self._find(symbol)
        doc = inspect.cleandoc(found.doc)
        return Definition(
            name=found.name, kind=found.kind, path=found.path, line=found.line, signature=found.signature, doc=doc
        )

    def callers(self, symbol: str, *, depth: int = 1) -> tuple[Edge, ...]:
        """The calls that lead to the symbol in at most `depth` steps, nearest first."""
        return self._within(symbol, depth, backwards=True)

    def callees(self, symbol: str, *, depth: int = 1) -> tuple[Edge, ...]:
        """The calls that the symbol leads to in at most `depth` steps, nearest first."""
        return self._within(symbol, depth, backwards=False)

    def references(self, symbol: str) -> tuple[Reference, ...]:
        """The places that import or name the symbol, whether or not they call it. Outside Python, its callers."""
        found = self._find(symbol)
        if found.path in self._foreign.files:
            return tuple(Reference(edge.path, edge.line, edge.caller) for edge in self.callers(symbol))
        return tuple(references_to(self._index, found))

    def to_networkx(self) -> "networkx.DiGraph[str]":
        """A new graph, whose edges have `sites`, a list of (path, line), `kind`, and `guessed` if every site is."""
        import networkx

        graph: networkx.DiGraph[str] = networkx.DiGraph()
        for caller, callee, path, line, guessed, kind in self.edges:
            if not graph.has_edge(caller, callee):
                graph.add_edge(caller, callee, sites=[], guessed=True, kind=kind)
            graph.edges[caller, callee]["sites"].append((path, line))
            graph.edges[caller, callee]["guessed"] &= guessed
        return graph

    def _find(self, name: str) -> Symbol:
        in_python = self._index.find(name) or _by_other_name(self._index, name)
        found = [one.as_symbol() if isinstance(one, Module) else one for one in in_python] + self._foreign.find(name)
        found = [symbol for symbol in found if symbol.name == name] or found
        choices = sorted({symbol.name for symbol in found})
        if not choices:
            problem = f"Nothing in {self._index.root} is named {name[:200]!r}."
            raise FaultlensError(problem, _advice(self._index, name))
        if len(choices) > 1:
            more = f", and {len(choices) - _MAX_CHOICES} more" if len(choices) > _MAX_CHOICES else ""
            next_step = f"Choose one: {', '.join(choices[:_MAX_CHOICES])}{more}."
            raise FaultlensError(f"{len(choices)} symbols are named {name!r}.", next_step)
        return next(filter(_is_main_definition, reversed(found)), found[0])

    def _nodes(self, name: str) -> tuple[str, ...]:
        """What stands for a symbol in the graph. A class stands for its body and its methods."""
        symbol, members = self._find(name), []
        if symbol.path in self._foreign.files and symbol.kind in ("module", "class"):
            members = [one for one in self._foreign.parts[symbol.path] if one.name.startswith(f"{symbol.name}.")]
        elif symbol.kind == "class":
            everything = self._index.modules[symbol.path].symbols
            members = [one for one in everything if one.kind == "method" and one.scope == symbol.local_name]
        return (symbol.name, *dict.fromkeys(member.name for member in members))

    def _within(self, name: str, depth: int, *, backwards: bool) -> tuple[Edge, ...]:
        frontier = list(self._nodes(name))
        if isinstance(depth, bool) or not isinstance(depth, int) or not 1 <= depth <= MAX_DEPTH:
            raise FaultlensError(f"The depth is {depth!r}.", f"Give a whole number from 1 to {MAX_DEPTH}.")
        leaving: dict[str, list[Edge]] = {}
        for edge in self.edges:
            leaving.setdefault(edge.callee if backwards else edge.caller, []).append(edge)
        found: list[Edge] = []
        for _ in range(depth):
            level = [edge for node in frontier for edge in leaving.pop(node, ())]
            found += level
            frontier = [edge.caller if backwards else edge.callee for edge in level]
        return tuple(found)


@dataclass(frozen=True, kw_only=True)
class Neighbourhood:
    """All that the `graph` command shows of one symbol. A list is None where it was not asked for or has no sense."""

    definition: Definition
    nodes: tuple[str, ...]  # what stands for the symbol in the graph
    callers: tuple[Edge, ...] | None
    callees: tuple[Edge, ...] | None
    references: tuple[Reference, ...] | None


def neighbourhood(graph: CallGraph, symbol: str, depth: int, direction: str) -> Neighbourhood:
    """What cannot be called has references in place of callers, and a class has both."""
    definition = graph.definition(symbol)
    is_foreign = definition.path in graph._foreign.files
    is_started = any(edge.kind != "calls" and edge.callee == definition.name for edge in graph.edges)
    is_called = definition.kind in SCOPE_KINDS or is_foreign or is_started
    runs_code = definition.kind in SCOPE_KINDS or definition.kind == "module"
    is_named = definition.kind not in ("function", "method") and not is_foreign
    return Neighbourhood(
        definition=definition,
        nodes=graph._nodes(symbol),
        callers=graph.callers(symbol, depth=depth) if is_called and direction != "callees" else None,
        callees=graph.callees(symbol, depth=depth) if runs_code and direction != "callers" else None,
        references=graph.references(symbol) if is_named and direction != "callees" else None,
    )


def _is_main_definition(symbol: Symbol) -> bool:
    is_companion = any(name.endswith((".setter", ".deleter", "overload")) for name in symbol.decorators)
    return symbol.kind != "field" and not is_companion


def _by_other_name(index: Index, name: str) -> list[Symbol | Module]:
    """An inherited member, or a name that a module imports."""
    parts = name.split(".")
    for split in range(min(len(parts) - 1, 10), 0, -1):
        targets = index.find(".".join(parts[:split]))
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
