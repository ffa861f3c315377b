"""Documents files: first with what reading the code can tell, then with a model's explanations, if there is one."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.base.trace import open_trace
from faultlens.documentation.docstrings import with_docstrings
from faultlens.engine.code_graph import CodeGraph
from faultlens.engine.index.symbols import Symbol
from faultlens.engine.syntax.nodes import dotted
from faultlens.engine.syntax.parsing import parse
from faultlens.llm.code import MaskedCode
from faultlens.llm.connection import connect
from faultlens.llm.options import AnyModel
from faultlens.project.languages.language import language_name, language_of
from faultlens.project.root import StrPath
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import Source, UnusableSource
from faultlens.project.targets import find_targets, without_tests
from faultlens.results.documents import Component, Documentation, Entry

_THROW = re.compile(r"^[^/\n\"]*?\bthrow\s+(?:new\s+)?([A-Z][\w.]*|std::\w+)", re.M)


def document_paths(
    paths: Sequence[Path],
    *,
    model: AnyModel | None,
    write: bool,
    dry_run: bool,
    trace: StrPath | None,
    show: Callable[[str], None] = lambda _progress: None,
    announce: Callable[[str], None] = lambda _cost: None,
) -> Documentation:
    """The work of `faultlens.document`, which describes the arguments."""
    connection, targets = connect(model), find_targets(paths)
    code = MaskedCode(Snapshot(targets.project), [*targets.context, *targets.foreign])
    sources, components, warnings = {}, {}, list(targets.warnings)
    for path in without_tests(targets, paths):
        try:
            sources[path] = code.snapshot.source(path)
            components[path] = _describe_file(code.graph, sources[path])
        except (UnusableSource, SyntaxError) as reason:
            warnings.append(f"{path} was skipped: {reason}.")
    if not components:
        raise FaultlensError(" ".join(warnings), "Nothing else was given to document.")
    dependencies = [one for one in code.graph.dependencies if one[0] in components]
    if any(path.is_dir() for path in paths):
        dependencies = [one for one in dependencies if one[1] in components]
    result = Documentation(
        root=code.project.root,
        components=tuple(components.values()),
        dependencies=tuple(dependencies),
        warnings=tuple(dict.fromkeys(warnings)),
    )
    with open_trace(trace) as tracer:
        if connection:
            from faultlens.documentation.explaining import with_explanations

            result = with_explanations(result, connection.client(tracer), code, show, announce)
    return with_docstrings(result, sources, code.graph, dry_run=dry_run) if write else result


def _describe_file(graph: CodeGraph, source: Source) -> Component:
    """Raises SyntaxError or UnusableSource."""
    if source.path not in graph.parts:
        raise UnusableSource("it is too large, minified or nested too deeply")
    whole, *parts = graph.parts[source.path]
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
            signature=mask_secrets(part.signature),
            doc=mask_secrets(part.doc),
            calls=tuple(edge.callee for edge in graph.callees(part.name) if not edge.guessed),
            called_by=tuple(edge.caller for edge in graph.callers(part.name) if not edge.guessed),
            raises=tuple(sorted(raised.get(part, ()))),
        )
        for part in parts
        if part.scope not in functions
    )
    doc = mask_secrets(whole.doc)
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
