"""Answers the model's requests for more code. They are looked up in the index, and never used as paths or patterns."""

from collections.abc import Sequence
from itertools import islice

from faultlens.engine.index.symbols import Symbol
from faultlens.llm.code import Code
from faultlens.llm.dossier import Dossier
from faultlens.llm.listing import Listing
from faultlens.llm.replies import LookUp

_MAX_SYMBOLS, _MAX_CALLERS, _MAX_HITS = 3, 5, 8
_LONGEST_DEFINITION, _LONGEST_CALLER = 80, 16
_SHORTEST_SEARCH = 3


def look_up(dossier: Dossier, requests: Sequence[LookUp], tokens: int) -> str:
    """The latest requests are served first."""
    listing, rows = Listing(dossier.code, tokens * 4 // 5), []
    for request in reversed(requests):
        found = _ANSWERS[request.kind](dossier.code, request.text.strip(), listing)
        rows.append(f"{request.kind} {request.text[:80]!r}: {found or 'nothing'} found")
    return "\n".join(["## Your look-ups", *rows, dossier.show(listing)])


def _named(code: Code, name: str) -> list[Symbol]:
    found = [one for one in code.index.find(name.removesuffix("()").removeprefix("self.")) if isinstance(one, Symbol)]
    return sorted(found, key=lambda symbol: symbol.path not in code.source_paths)[:_MAX_SYMBOLS]


def _symbol(code: Code, name: str, listing: Listing) -> int:
    symbols = _named(code, name)
    for symbol in symbols:
        listing.add_definition(symbol, _LONGEST_DEFINITION)
    return len(symbols)


def _callers(code: Code, name: str, listing: Listing) -> int:
    callees = [one.name + ".__init__" * (one.kind == "class") for one in _named(code, name)]
    edges = [edge for callee in callees for edge in code.callers(callee)]
    for edge in sorted(edges, key=lambda edge: edge.path not in code.source_paths)[:_MAX_CALLERS]:
        listing.add_around(edge.path, [edge.line], _LONGEST_CALLER)
    return len(edges)


def _search(code: Code, text: str, listing: Listing) -> int:
    """In the masked lines, or a secret could be guessed piece by piece."""
    paths = sorted(code.index.modules, key=lambda path: path not in code.source_paths)
    rows = ((path, number, line) for path in paths for number, line in enumerate(code.lines(path), 1))
    hits = list(islice((row for row in rows if text in row[2]), _MAX_HITS)) if len(text) >= _SHORTEST_SEARCH else []
    for path, number, _ in hits:
        listing.add_around(path, [number], 4)
    return len(hits)


_ANSWERS = {"symbol": _symbol, "callers": _callers, "search": _search}
