"""Cuts files into windows, the pieces that a model is asked about one at a time, and gives each its surroundings."""

import ast
from collections.abc import Iterator

from faultlens.llm.code import LineRange, MaskedCode
from faultlens.llm.excerpts import Excerpt
from faultlens.llm.prompting import clipped, count_tokens

WINDOW_LINES = 50
_MAX_NEIGHBOURS, _MAX_DEFINITIONS, _MAX_LINES_ABOVE = 8, 8, 15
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


def window_text(code: MaskedCode, window: LineRange, tokens: int) -> str:
    """The window, then as much as fits of what it declares and uses, and its neighbours in the call graph."""
    path, functions = window.path, code.definitions_in(window)
    calls = _calls_across(code, [function.name for function in functions])
    neighbours = "\n## Calls\n" + clipped(calls, tokens // 6) if calls else ""
    excerpt = Excerpt(code, tokens - count_tokens(neighbours))
    for number in window.numbers:
        excerpt.add(path, [number])
    excerpt.add(path, excerpt.headers(path, window.line))
    for symbol in code.definitions_used(window)[:_MAX_DEFINITIONS]:
        excerpt.add_definition(symbol, _LONGEST_DEFINITION)
    if functions:  # a window that starts inside one needs the variables that were set further up
        above = (one for one in code.outline(path).statements if functions[0].line < one.line < window.line)
        excerpt.add(path, [one.line for one in above if one.parent is one.function][-_MAX_LINES_ABOVE:])
    excerpt.add_imports(path, _LONGEST_IMPORTS)
    return excerpt.text() + neighbours


def dependencies_text(code: MaskedCode, path: str | None = None) -> str:
    rows = [f"{a} {_VERBS[kind]} {b}" for a, b, kind in code.graph.dependencies if path in (a, b, None)]
    return "\n".join(["## Dependencies", *rows]) if rows else ""


def _calls_across(code: MaskedCode, names: list[str]) -> str:
    """The calls between these functions and others, each with the signature of what is called."""
    graph, rows = code.graph, []
    for edge in dict.fromkeys(edge for name in names for edge in (*graph.callees(name), *graph.callers(name))):
        if edge.caller not in names or edge.callee not in names:
            row, callee = f"{edge.caller} {_VERBS[edge.kind]} {edge.callee}", graph.named.get(edge.callee)
            rows.append(f"{row}: {callee.signature}" if callee and callee.signature else row)
    return "\n".join(rows[:_MAX_NEIGHBOURS])
