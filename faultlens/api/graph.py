"""A project's call graph, and look-ups in it."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from faultlens.engine.calls.graph import FLOW, Edge, call_edges, to_networkx
from faultlens.engine.calls.neighbourhood import Definition, Neighbourhood, describe, find_symbol, nodes_of, reach
from faultlens.engine.errors import FaultlensError, suggestion
from faultlens.engine.index.loading import load_index
from faultlens.engine.index.references import Reference, references_to
from faultlens.engine.index.resolution import Index
from faultlens.engine.project import find_project

if TYPE_CHECKING:
    import networkx

__all__ = ["CallGraph", "Definition", "Edge", "Reference", "call_graph"]

_BACKENDS = ("builtin", "pyan")


class CallGraph:
    """What `call_graph` returns. A symbol is a dotted name, or an end of one that only one definition has."""

    def __init__(self, index: Index, edges: Sequence[Edge], warnings: Sequence[str]) -> None:
        self._index = index
        self.edges: tuple[Edge, ...] = tuple(edges)
        self.warnings: tuple[str, ...] = tuple(warnings)

    def definition(self, symbol: str) -> Definition:
        return describe(find_symbol(self._index, symbol))

    def callers(self, symbol: str, *, depth: int = 1) -> tuple[Edge, ...]:
        """The calls that lead to the symbol in at most `depth` steps, nearest first."""
        return reach(self.edges, self._nodes(symbol), depth, backwards=True)

    def callees(self, symbol: str, *, depth: int = 1) -> tuple[Edge, ...]:
        """The calls that the symbol leads to in at most `depth` steps, nearest first."""
        return reach(self.edges, self._nodes(symbol), depth, backwards=False)

    def references(self, symbol: str) -> tuple[Reference, ...]:
        """The places that import or name the symbol, whether or not they call it."""
        return tuple(references_to(self._index, find_symbol(self._index, symbol)))

    def to_networkx(self) -> "networkx.DiGraph[str]":
        """A new graph, whose edges have `sites`, a list of (path, line), and `guessed`."""
        return to_networkx(self.edges)

    def _nodes(self, symbol: str) -> tuple[str, ...]:
        return nodes_of(self._index, find_symbol(self._index, symbol))


def call_graph(path: str | os.PathLike[str] = ".", *, backend: str = "builtin", guesses: bool = True) -> CallGraph:
    """The call graph of the project that holds `path`. None of its code is run.

    `backend` is "builtin" or "pyan". With `guesses=False`, guessed edges are left out.
    """
    if backend not in _BACKENDS:
        raise FaultlensError(f"There is no call graph backend named {backend!r}.", suggestion(str(backend), _BACKENDS))
    if backend == "pyan" and not guesses:
        raise FaultlensError("All of pyan3's edges are guesses.", "Keep the guesses, or use the built-in call graph.")
    project = find_project(path)
    index = load_index(project, also=[FLOW] if backend == "builtin" else [])
    if not index.modules:
        raise FaultlensError(
            f"There are no Python files in {project.root}.",
            "Go to the project's folder, or check .gitignore and `exclude` in [tool.faultlens].",
        )
    if backend == "pyan":
        from faultlens.engine.calls.pyan import pyan_edges

        edges, notes = pyan_edges(index)
    else:
        edges, notes = call_edges(index), []
    return CallGraph(index, [edge for edge in edges if guesses or not edge.guessed], [*index.warnings, *notes])


def neighbourhood(graph: CallGraph, symbol: str, depth: int, direction: str) -> Neighbourhood:
    """All that the command shows of a symbol. What cannot be called has references, and a class has both."""
    index = graph._index
    found = find_symbol(index, symbol)
    definition, nodes = describe(found), nodes_of(index, found)
    runs_code = definition.kind in ("module", "class", "function", "method")
    has_callers = runs_code and definition.kind != "module" and direction != "callees"
    has_references = definition.kind not in ("function", "method") and direction != "callees"
    return Neighbourhood(
        definition=definition,
        nodes=nodes,
        callers=reach(graph.edges, nodes, depth, backwards=True) if has_callers else None,
        callees=reach(graph.edges, nodes, depth, backwards=False) if runs_code and direction != "callers" else None,
        references=tuple(references_to(index, found)) if has_references else None,
    )
