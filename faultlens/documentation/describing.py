"""The documentation that the engine can give by itself."""

import ast
import re
from collections.abc import Iterator

from faultlens.base.credentials import masked_source
from faultlens.engine.code_graph import CodeGraph
from faultlens.engine.index.symbols import Symbol
from faultlens.engine.syntax.nodes import dotted
from faultlens.engine.syntax.parsing import parse
from faultlens.project.languages.language import language_name, language_of
from faultlens.project.sources import Source
from faultlens.results.documents import Component, Entry

_THROW = re.compile(r"^[^/\n\"]*?\bthrow\s+(?:new\s+)?([A-Z][\w.]*|std::\w+)", re.M)


def describe_file(atlas: CodeGraph, source: Source) -> Component:
    """Raises SyntaxError or UnusableSource."""
    whole, *parts = atlas.parts[source.path]
    raised: dict[Symbol, set[str]] = {}
    for line, name in _raised(source):
        if owner := next((part for part in reversed(parts) if part.line <= line <= part.end_line), None):
            raised.setdefault(owner, set()).add(name)
    functions = {part.local_name for part in parts if part.kind != "class"}
    entries = (
        Entry(
            name=part.local_name,
            kind=part.kind,
            line=part.line,
            end_line=part.end_line,
            signature=masked_source(part.signature),
            doc=masked_source(part.doc),
            calls=tuple(edge.callee for edge in atlas.callees(part.name) if not edge.guessed),
            called_by=tuple(edge.caller for edge in atlas.callers(part.name) if not edge.guessed),
            raises=tuple(sorted(raised.get(part, ()))),
        )
        for part in parts
        if part.scope not in functions
    )
    doc = masked_source(whole.doc)
    return Component(path=source.path, language=language_name(source.path), doc=doc, entries=tuple(entries))


def _raised(source: Source) -> Iterator[tuple[int, str]]:
    if language_of(source.path):
        for number, line in enumerate(source.lines, 1):
            yield from ((number, name) for name in _THROW.findall(line))
        return
    for node in ast.walk(parse(source)):
        if isinstance(node, ast.Raise) and node.exc:
            name = dotted(node.exc.func if isinstance(node.exc, ast.Call) else node.exc) or ""
            if name.rpartition(".")[2][:1].isupper():  # not a variable that holds an exception
                yield node.lineno, name
