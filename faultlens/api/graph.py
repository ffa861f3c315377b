"""A project's call graph, and look-ups in it."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from faultlens.base.errors import FaultlensError, suggestion
from faultlens.engine.calls.graph import FLOW, Edge, call_edges, to_networkx
from faultlens.engine.index.loading import load_index
from faultlens.engine.index.references import Reference, references_to
from faultlens.engine.index.resolution import Index
from faultlens.engine.index.symbols import Module, Symbol
from faultlens.engine.languages.crossings import Crossings
from faultlens.engine.languages.linking import ForeignCode
from faultlens.engine.languages.mentions import MENTIONS
from faultlens.engine.neighbourhood import Definition, Neighbourhood, describe, find_symbol, nodes_of, reach
from faultlens.project.discovery import discover
from faultlens.project.root import Project, find_project

if TYPE_CHECKING:
    import networkx

__all__ = ["CallGraph", "Definition", "Edge", "Reference", "call_graph"]

_BACKENDS = ("builtin", "pyan")


class CallGraph:
    """What `call_graph` returns. A symbol is a dotted name, or an end of one that only one definition has."""

    def __init__(self, index: Index, foreign: ForeignCode, edges: Sequence[Edge], warnings: Sequence[str]) -> None:
        self._index = index
        self._foreign = foreign
        self.edges: tuple[Edge, ...] = tuple(edges)
        self.warnings: tuple[str, ...] = tuple(warnings)

    def definition(self, symbol: str) -> Definition:
        return describe(self._find(symbol))

    def callers(self, symbol: str, *, depth: int = 1) -> tuple[Edge, ...]:
        """The calls that lead to the symbol in at most `depth` steps, nearest first."""
        return reach(self.edges, self._nodes(symbol), depth, backwards=True)

    def callees(self, symbol: str, *, depth: int = 1) -> tuple[Edge, ...]:
        """The calls that the symbol leads to in at most `depth` steps, nearest first."""
        return reach(self.edges, self._nodes(symbol), depth, backwards=False)

    def references(self, symbol: str) -> tuple[Reference, ...]:
        """The places that import or name the symbol, whether or not they call it. Outside Python, its callers."""
        if (found := self._find(symbol)).path in self._foreign.files:
            return tuple(Reference(edge.path, edge.line, edge.caller) for edge in self.callers(symbol))
        return tuple(references_to(self._index, found))

    def to_networkx(self) -> "networkx.DiGraph[str]":
        """A new graph, whose edges have `sites`, a list of (path, line), `kind` and `guessed`."""
        return to_networkx(self.edges)

    def _nodes(self, symbol: str) -> tuple[str, ...]:
        found = self._find(symbol)
        if isinstance(found, Module) or found.path not in self._foreign.files:
            return nodes_of(self._index, found)
        parts = self._foreign.parts[found.path] if found.kind in ("module", "class") else []
        return (found.name, *dict.fromkeys(one.name for one in parts if one.name.startswith(f"{found.name}.")))

    def _find(self, symbol: str) -> Symbol | Module:
        return find_symbol(self._index, symbol, self._foreign.find(symbol))


def call_graph(path: str | os.PathLike[str] = ".", *, backend: str = "builtin", guesses: bool = True) -> CallGraph:
    """The call graph of the project that holds `path`. None of its code is run.

    `backend` is "builtin" or "pyan". With `guesses=False`, guessed edges are left out.
    """
    if backend not in _BACKENDS:
        raise FaultlensError(f"There is no call graph backend named {backend!r}.", suggestion(str(backend), _BACKENDS))
    if backend == "pyan" and not guesses:
        raise FaultlensError("All of pyan3's edges are guesses.", "Keep the guesses, or use the built-in call graph.")
    project = find_project(path)
    found = discover(project)
    if not found.files and not found.foreign:
        raise FaultlensError(
            f"There are no source files in {project.root}.",
            "Go to the project's folder, or check .gitignore and `exclude` in [tool.faultlens].",
        )
    graph = graph_of(project, found.files, found.foreign, backend, guesses)
    graph.warnings = (*found.skipped, *graph.warnings)
    return graph


def graph_of(
    project: Project, files: Sequence[str], others: Sequence[str], backend: str = "builtin", guesses: bool = True
) -> CallGraph:
    """`files` are in Python, and `others` are not."""
    products = [FLOW] * (backend == "builtin") + [MENTIONS] * bool(others)
    index, foreign = load_index(project, also=products, paths=files), ForeignCode(project.root, others)
    if backend == "pyan":
        from faultlens.engine.calls.pyan import pyan_edges

        edges, notes = pyan_edges(index)
    else:
        edges, notes = call_edges(index), []
    if foreign.files:
        edges = sorted([*edges, *foreign.edges(), *Crossings(index, index.results_of(MENTIONS), foreign).edges()])
    warnings = [*index.warnings, *foreign.warnings, *notes]
    return CallGraph(index, foreign, [edge for edge in edges if guesses or not edge.guessed], warnings)


def neighbourhood(graph: CallGraph, symbol: str, depth: int, direction: str) -> Neighbourhood:
    """All that the command shows of a symbol. What cannot be called has references, and a class has both."""
    definition, nodes = graph.definition(symbol), graph._nodes(symbol)
    is_foreign = definition.path in graph._foreign.files
    runs_code = definition.kind in ("module", "class", "function", "method")
    is_started = any(edge.kind != "calls" and edge.callee == definition.name for edge in graph.edges)
    has_callers = runs_code and (definition.kind != "module" or is_foreign or is_started) and direction != "callees"
    has_references = definition.kind not in ("function", "method") and not is_foreign and direction != "callees"
    return Neighbourhood(
        definition=definition,
        nodes=nodes,
        callers=reach(graph.edges, nodes, depth, backwards=True) if has_callers else None,
        callees=reach(graph.edges, nodes, depth, backwards=False) if runs_code and direction != "callers" else None,
        references=graph.references(symbol) if has_references else None,
    )
