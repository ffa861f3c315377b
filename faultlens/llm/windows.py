"""Cuts a file into the pieces that a model is asked about, and gives each its surroundings."""

import ast
from collections.abc import Iterator

from faultlens.engine.code_graph import CodeGraph
from faultlens.engine.index.symbols import Symbol
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.llm.excerpts import Excerpt
from faultlens.llm.prompting import clipped, count_tokens
from faultlens.results.graphs import Edge

WINDOW_LINES = 50
_MAX_NEIGHBOURS, _MAX_DEFINITIONS, _MAX_CHAIN = 8, 8, 12
_LONGEST_DEFINITION, _LONGEST_IMPORTS = 12, 15
_VERBS = {"calls": "calls", "starts": "starts", "reads": "reads a file that is written by"}


def windows_of(code: MaskedCode, path: str, size: int = WINDOW_LINES) -> Iterator[LineRange]:
    """A cut falls between functions if it can, and else between statements."""
    lines, outline, start = code.lines(path), code.outline(path), 1
    between_units = {one.first_line for one in outline.statements if one.function is None}
    between_statements = {one.first_line for one in outline.statements}
    while start <= len(lines):
        end = min(start + size - 1, len(lines))
        if end < len(lines):
            cuts = range(end + 1, start + size // 4, -1)
            end = next((n for places in (between_units, between_statements) for n in cuts if n in places), end + 1) - 1
        own = [outline.at_line.get(n) for n in range(start, end + 1) if lines[n - 1].strip()]
        is_inert = outline.statements and all(
            not one or isinstance(one.node, ast.Import | ast.ImportFrom) for one in own
        )
        if own and not is_inert:
            yield LineRange(path, start, end)
        start = end + 1


def parts_in(atlas: CodeGraph, window: LineRange) -> list[Symbol]:
    parts = atlas.parts.get(window.path, [])[1:]
    return [one for one in parts if one.kind != "class" and one.line <= window.end_line and window.line <= one.end_line]


def window_text(code: MaskedCode, atlas: CodeGraph, window: LineRange, tokens: int) -> str:
    """The window, then as much as fits of what it declares and uses, and its neighbours in the call graph."""
    path, parts = window.path, parts_in(atlas, window)
    edges = [edge for part in parts for edge in (*atlas.callees(part.name), *atlas.callers(part.name))]
    outside = (e for e in dict.fromkeys(edges) if not {e.caller, e.callee} <= {part.name for part in parts})
    rows = [_described(edge, atlas) for edge in outside][:_MAX_NEIGHBOURS]
    neighbours = "\n## Calls\n" + clipped("\n".join(rows), tokens // 6) if rows else ""
    excerpt = Excerpt(code, tokens - count_tokens(neighbours))
    for number in range(window.line, window.end_line + 1):
        excerpt.add(path, [number])
    excerpt.add_headers(path, window.line)
    for symbol in code.definitions_used(window)[:_MAX_DEFINITIONS]:
        excerpt.add_definition(symbol, _LONGEST_DEFINITION)
    above = (one for one in code.outline(path).statements if one.line < window.line)
    if parts and parts[0].line < window.line:  # it starts inside a function, whose variables were set further up
        excerpt.add(path, [one.line for one in above if one.line > parts[0].line and one.parent is one.function][-15:])
    excerpt.add_imports(path, _LONGEST_IMPORTS)
    return excerpt.text() + neighbours


def chain_to(atlas: CodeGraph, window: LineRange) -> str:
    """One way from an entry point to the window, across programs too."""
    chain = [part.name for part in parts_in(atlas, window) if atlas.callers(part.name)][:1]
    while chain and len(chain) < _MAX_CHAIN:
        callers = [edge.caller for edge in atlas.callers(chain[0]) if edge.caller not in chain and edge.kind != "reads"]
        if not callers:
            break
        chain.insert(0, callers[0])
    return "## A way from an entry point\n" + " → ".join(chain) if len(chain) > 1 else ""


def dependencies_text(atlas: CodeGraph, path: str | None = None) -> str:
    rows = [f"{a} {_VERBS[kind]} {b}" for a, b, kind in atlas.dependencies if path in (a, b, None)]
    return "\n".join(["## Dependencies", *rows]) if rows else ""


def _described(edge: Edge, atlas: CodeGraph) -> str:
    signature = atlas.named[edge.callee].signature if edge.callee in atlas.named else ""
    return f"{edge.caller} {_VERBS[edge.kind]} {edge.callee}" + f": {signature}" * bool(signature)
