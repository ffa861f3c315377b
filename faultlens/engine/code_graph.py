"""A project's definitions and calls, in one shape for all languages."""

import inspect
from collections.abc import Iterable, Sequence
from functools import cached_property

from faultlens.engine.calls.graph import call_edges
from faultlens.engine.flow.reading import FLOW
from faultlens.engine.index.resolution import Index, load_index
from faultlens.engine.index.symbols import SCOPE_KINDS, Symbol
from faultlens.engine.languages.cross_language import CrossLanguageLinks
from faultlens.engine.languages.effects import EFFECTS
from faultlens.engine.languages.foreign_code import ForeignCode
from faultlens.project.snapshot import Snapshot
from faultlens.results.graphs import Edge

_EdgesByEnds = dict[str, dict[str, Edge]]


class CodeGraph:
    """The files, classes and functions of a project, and the edges between them."""

    def __init__(self, index: Index, foreign: ForeignCode, edges: Sequence[Edge], warnings: Sequence[str]) -> None:
        self.index = index
        self.foreign = foreign
        self.edges = edges
        self.warnings = warnings

    @cached_property
    def parts(self) -> dict[str, list[Symbol]]:
        """For each file, itself and then its classes and functions."""
        parts = dict(self.foreign.parts)
        for path, module in self.index.modules.items():
            symbols = [module.as_symbol(), *(symbol for symbol in module.symbols if symbol.kind in SCOPE_KINDS)]
            parts[path] = [symbol._replace(doc=inspect.cleandoc(symbol.doc)) for symbol in symbols]
        return parts

    @cached_property
    def named(self) -> dict[str, Symbol]:
        return {part.name: part for parts in self.parts.values() for part in parts}

    def callees(self, name: str) -> list[Edge]:
        """Sure ones first, with one edge for each."""
        return list(self._down_and_up[0].get(name, {}).values())

    def callers(self, name: str) -> list[Edge]:
        return list(self._down_and_up[1].get(name, {}).values())

    @cached_property
    def dependencies(self) -> list[tuple[str, str, str]]:
        """A file, another that it relies on, and the kind of edge. Guessed calls are left out."""
        sure = (e for e in self.edges if e.callee in self.named and not (e.guessed and e.kind == "calls"))
        return sorted({(e.path, other, e.kind) for e in sure if (other := self.named[e.callee].path) != e.path})

    @cached_property
    def _down_and_up(self) -> tuple[_EdgesByEnds, _EdgesByEnds]:
        down: _EdgesByEnds = {}
        up: _EdgesByEnds = {}
        for edge in sorted(self.edges, key=lambda edge: edge.guessed):
            down.setdefault(edge.caller, {}).setdefault(edge.callee, edge)
            up.setdefault(edge.callee, {}).setdefault(edge.caller, edge)
        return down, up


def build_code_graph(
    snapshot: Snapshot, files: Iterable[str], foreign_files: Sequence[str], *, with_pyan: bool = False
) -> CodeGraph:
    """`files` are in Python, and `foreign_files` are not."""
    analyses = [] if with_pyan else [FLOW]
    if foreign_files:
        analyses.append(EFFECTS)
    index, foreign = load_index(snapshot, also=analyses, paths=files), ForeignCode(snapshot, foreign_files)
    if with_pyan:
        from faultlens.engine.calls.pyan import pyan_edges

        edges, notes = pyan_edges(index)
    else:
        edges, notes = call_edges(index), []
    if foreign.files:
        edges = sorted(
            [*edges, *foreign.edges(), *CrossLanguageLinks(index, index.results_of(EFFECTS), foreign).edges()]
        )
    return CodeGraph(index, foreign, edges, [*index.warnings, *foreign.analysed.warnings, *notes])
