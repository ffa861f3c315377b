"""A project's definitions and calls, in one shape for all languages."""

import inspect
from collections.abc import Sequence
from functools import cached_property

from faultlens.engine.calls.graph import Edge
from faultlens.engine.index.resolution import Index
from faultlens.engine.index.symbols import SCOPE_KINDS, Symbol
from faultlens.engine.languages.linking import ForeignCode


class CodeGraph:
    def __init__(self, index: Index, foreign: ForeignCode, edges: Sequence[Edge]) -> None:
        self.edges = edges
        self.parts: dict[str, list[Symbol]] = dict(foreign.parts)  # for each file, itself and then its definitions
        for path, module in index.modules.items():
            whole = Symbol(module.name, path, "", "module", 1, 1, doc=inspect.cleandoc(module.doc))
            self.parts[path] = [whole] + [
                s._replace(doc=inspect.cleandoc(s.doc)) for s in module.symbols if s.kind in SCOPE_KINDS
            ]

    @cached_property
    def named(self) -> dict[str, Symbol]:
        return {part.name: part for parts in self.parts.values() for part in parts}

    def callees(self, name: str) -> list[Edge]:
        """Sure ones first, with one edge for each."""
        return list(self._around[0].get(name, {}).values())

    def callers(self, name: str) -> list[Edge]:
        return list(self._around[1].get(name, {}).values())

    @cached_property
    def dependencies(self) -> list[tuple[str, str, str]]:
        """A file, another that it relies on, and the kind of edge. Guessed calls are left out."""
        sure = (
            edge for edge in self.edges if edge.callee in self.named and not (edge.guessed and edge.kind == "calls")
        )
        return sorted({(e.path, other, e.kind) for e in sure if (other := self.named[e.callee].path) != e.path})

    @cached_property
    def _around(self) -> tuple[dict[str, dict[str, Edge]], dict[str, dict[str, Edge]]]:
        down: dict[str, dict[str, Edge]] = {}
        up: dict[str, dict[str, Edge]] = {}
        for edge in sorted(self.edges, key=lambda edge: edge.guessed):
            down.setdefault(edge.caller, {}).setdefault(edge.callee, edge)
            up.setdefault(edge.callee, {}).setdefault(edge.caller, edge)
        return down, up
