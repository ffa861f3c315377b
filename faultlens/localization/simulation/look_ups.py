"""Answers the model's requests for more code. They are looked up in the index, and never used as paths or patterns."""

from collections.abc import Sequence
from itertools import islice
from typing import Literal

from pydantic import BaseModel

from faultlens.engine.index.symbols import Symbol
from faultlens.llm.code import MaskedCode
from faultlens.llm.excerpts import Excerpt
from faultlens.llm.replies import Name
from faultlens.localization.simulation.context import BugContext

_MAX_SYMBOLS, _MAX_CALLERS, _MAX_HITS = 3, 5, 8
_LONGEST_DEFINITION, _LONGEST_CALLER, _LONGEST_HIT = 80, 16, 4
_SHORTEST_SEARCH = 3


class LookUp(BaseModel):
    """The model's request for code that it was not shown."""

    kind: Literal["symbol", "callers", "search"]
    text: Name


def look_up(bug: BugContext, requests: Sequence[LookUp], tokens: int) -> str:
    """The latest requests are served first."""
    excerpt, rows = Excerpt(bug.code, tokens * 4 // 5), []
    for request in reversed(requests):
        found = _add_answer(bug.code, request.kind, request.text.strip(), excerpt)
        rows.append(f"{request.kind} {request.text!r}: {found or 'nothing'} found")
    return "\n".join(["## Your look-ups", *rows, bug.show(excerpt)])


def _add_answer(code: MaskedCode, kind: str, text: str, excerpt: Excerpt) -> int:
    """Returns how many places were found. Those in tests come last."""

    def is_a_test(path: str) -> bool:
        return path not in code.source_paths

    if kind == "search":  # in the masked lines, or a secret could be guessed piece by piece
        paths = sorted(code.graph.index.modules, key=is_a_test) if len(text) >= _SHORTEST_SEARCH else []
        places = ((path, n) for path in paths for n, line in enumerate(code.lines(path), 1) if text in line)
        hits = list(islice(places, _MAX_HITS))
        for path, line in hits:
            excerpt.add_around(path, [line], _LONGEST_HIT)
        return len(hits)
    named = code.graph.index.find(text.removesuffix("()").removeprefix("self."))
    symbols = sorted((one for one in named if isinstance(one, Symbol)), key=lambda one: is_a_test(one.path))
    symbols = symbols[:_MAX_SYMBOLS]
    if kind == "symbol":
        for symbol in symbols:
            excerpt.add_definition(symbol, _LONGEST_DEFINITION)
        return len(symbols)
    callees = (f"{one.name}.__init__" if one.kind == "class" else one.name for one in symbols)
    edges = [edge for callee in callees for edge in code.graph.callers(callee)]
    for edge in sorted(edges, key=lambda edge: is_a_test(edge.path))[:_MAX_CALLERS]:
        excerpt.add_around(edge.path, [edge.line], _LONGEST_CALLER)
    return len(edges)
