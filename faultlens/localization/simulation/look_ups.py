"""Answers the model's requests for more code. They are looked up in the index, and never used as paths or patterns."""

from collections.abc import Sequence
from itertools import islice

from faultlens.engine.index.symbols import Symbol
from faultlens.llm.code import MaskedCode
from faultlens.llm.excerpts import Excerpt
from faultlens.localization.simulation.context import BugContext
from faultlens.localization.simulation.replies import LookUp

_MAX_SYMBOLS, _MAX_CALLERS, _MAX_HITS = 3, 5, 8
_LONGEST_DEFINITION, _LONGEST_CALLER = 80, 16
_SHORTEST_SEARCH = 3


def look_up(bug: BugContext, requests: Sequence[LookUp], tokens: int) -> str:
    """The latest requests are served first."""
    excerpt, rows = Excerpt(bug.code, tokens * 4 // 5), []
    for request in reversed(requests):
        found = _ANSWERS[request.kind](bug.code, request.text.strip(), excerpt)
        rows.append(f"{request.kind} {request.text[:80]!r}: {found or 'nothing'} found")
    return "\n".join(["## Your look-ups", *rows, bug.show(excerpt)])


def _named(code: MaskedCode, name: str) -> list[Symbol]:
    found = [one for one in code.index.find(name.removesuffix("()").removeprefix("self.")) if isinstance(one, Symbol)]
    return sorted(found, key=lambda symbol: symbol.path not in code.source_paths)[:_MAX_SYMBOLS]


def _symbol(code: MaskedCode, name: str, excerpt: Excerpt) -> int:
    symbols = _named(code, name)
    for symbol in symbols:
        excerpt.add_definition(symbol, _LONGEST_DEFINITION)
    return len(symbols)


def _callers(code: MaskedCode, name: str, excerpt: Excerpt) -> int:
    callees = [one.name + ".__init__" * (one.kind == "class") for one in _named(code, name)]
    edges = [edge for callee in callees for edge in code.callers(callee)]
    for edge in sorted(edges, key=lambda edge: edge.path not in code.source_paths)[:_MAX_CALLERS]:
        excerpt.add_around(edge.path, [edge.line], _LONGEST_CALLER)
    return len(edges)


def _search(code: MaskedCode, text: str, excerpt: Excerpt) -> int:
    """In the masked lines, or a secret could be guessed piece by piece."""
    paths = sorted(code.index.modules, key=lambda path: path not in code.source_paths)
    rows = ((path, number, line) for path in paths for number, line in enumerate(code.lines(path), 1))
    hits = list(islice((row for row in rows if text in row[2]), _MAX_HITS)) if len(text) >= _SHORTEST_SEARCH else []
    for path, number, _ in hits:
        excerpt.add_around(path, [number], 4)
    return len(hits)


_ANSWERS = {"symbol": _symbol, "callers": _callers, "search": _search}
