"""Documentation as Markdown, and as JSON."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from faultlens.reports.graph_data import mermaid_text
from faultlens.reports.markdown import code, escaped
from faultlens.results.documents import Component, Documentation, Entry

_MAX_NODES = 40
_MAX_NAMES = 12
_ARROWS = {"calls": "-->", "starts": "-- starts -->", "reads": "-. reads a file of .->"}


def as_json(result: Documentation) -> str:
    fields = {name: value for name, value in asdict(result).items() if name not in ("root", "_changes")}
    return json.dumps({"schema": 1, **fields}, indent=2) + "\n"


def as_markdown(result: Documentation) -> str:
    parts = [f"# {escaped(result.root.name)}"]
    if result.usage:
        parts.append(f"Text in *italics* is by the model {code(result.usage.model)}, and nothing has checked it.")
    parts += ["## Architecture", _said(result.overview), _said(result.data_flow)]
    parts.append("\n".join(f"- {_said(one)}" for one in result.invariants))
    parts.append(_diagram(result.dependencies) or "No file here calls, starts or reads from another.")
    parts += ["## Components", *(part for component in result.components for part in _component(component))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _diagram(dependencies: Sequence[tuple[str, str, str]]) -> str:
    """Of files, or of the deepest folders that keep it readable."""
    depth = max((path.count("/") + 1 for one in dependencies for path in one[:2]), default=0)
    while True:
        ends = ((*("/".join(path.split("/")[:depth]) for path in (a, b)), kind) for a, b, kind in dependencies)
        arrows = sorted({(a, b, kind) for a, b, kind in ends if a != b})
        ids = {name: f"n{number}" for number, name in enumerate(sorted({end for one in arrows for end in one[:2]}))}
        if len(ids) <= _MAX_NODES or depth <= 2:
            break
        depth -= 1
    rows = [f'  {node}["{mermaid_text(name)}"]' for name, node in ids.items()]
    rows += [f"  {ids[a]} {_ARROWS[kind]} {ids[b]}" for a, b, kind in arrows]
    return "\n".join(["```mermaid", "flowchart LR", *rows, "```"]) if arrows else ""


def _component(component: Component) -> Iterator[str]:
    yield f"### {code(component.path)} ({component.language})"
    yield from (_first_paragraph(component.doc), _said(component.responsibility), _said(component.state))
    notes = dict(component.notes)
    for entry in component.entries:
        own = [line for line in notes if entry.kind != "class" and entry.line <= line <= entry.end_line]
        yield from _entry(entry)
        yield "\n".join([*_facts(entry), *(f"- Line {line}: {_said(notes.pop(line))}" for line in own)])
    if notes:
        yield "#### Other lines"
        yield "\n".join(f"- Line {line}: {_said(note)}" for line, note in notes.items())


def _entry(entry: Entry) -> Iterator[str]:
    yield f"#### {code(entry.name)}"
    yield f"{code(entry.signature)}, at line {entry.line}"
    yield from (_first_paragraph(entry.doc), _said(entry.summary))


def _facts(entry: Entry) -> Iterator[str]:
    for label, text in (("Before", entry.precondition), ("After", entry.postcondition)):
        if text:
            yield f"- {label}: {_said(text)}"
    for label, names in (("Raises", entry.raises), ("Calls", entry.calls), ("Called by", entry.called_by)):
        if names:
            more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
            yield f"- {label}: {', '.join(map(code, names[:_MAX_NAMES]))}{more}"


def _first_paragraph(doc: str) -> str:
    return escaped(" ".join(doc.partition("\n\n")[0].split()))


def _said(text: str) -> str:
    return f"*{escaped(text)}*" if text else ""
