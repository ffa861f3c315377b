"""A call graph for other programs: JSON, Graphviz's DOT and Mermaid."""

import functools
import json
import re
from collections.abc import Sequence
from dataclasses import asdict

from faultlens.base.secrets import mask_secrets
from faultlens.base.text import printable
from faultlens.engine.lookups import Neighbourhood
from faultlens.results.graphs import Edge


def render_json(edges: Sequence[Edge], focus: Neighbourhood | None, warnings: Sequence[str]) -> str:
    head: dict[str, object] = {"schema": 1, "warnings": list(warnings)}
    if focus:
        texts = {name: mask_secrets(getattr(focus.definition, name)) for name in ("signature", "doc")}
        head["symbol"] = asdict(focus.definition) | texts
        if focus.references is not None:
            head["references"] = [reference._asdict() for reference in focus.references]
    # An edge a line reads and diffs well, and takes a tenth of the time of json's own indentation.
    quote = functools.cache(json.dumps)
    rows = ",".join(
        f'\n    {{"caller": {quote(caller)}, "callee": {quote(callee)}, "path": {quote(path)}, '
        f'"line": {line}, "guessed": {"true" if guessed else "false"}, "kind": "{kind}"}}'
        for caller, callee, path, line, guessed, kind in edges
    )
    return json.dumps(head, indent=2).removesuffix("\n}") + f',\n  "edges": [{rows}\n  ]\n}}\n'


def render_dot(edges: Sequence[Edge], focus: Neighbourhood | None) -> str:
    def quote(name: str) -> str:
        return '"' + printable(name).replace("\\", "\\\\").replace('"', '\\"') + '"'

    lines = ["digraph calls {", "  rankdir=LR;", "  node [shape=box];"]
    if focus:
        lines.append(f"  {quote(focus.definition.name)} [style=bold];")
    for (caller, callee), guessed in _arrows(edges).items():
        lines.append(f"  {quote(caller)} -> {quote(callee)}{' [style=dashed]' if guessed else ''};")
    return "\n".join([*lines, "}\n"])


def render_mermaid(edges: Sequence[Edge], focus: Neighbourhood | None) -> str:
    arrows = _arrows(edges)
    names = [focus.definition.name] if focus else []
    ids = {name: f"n{n}" for n, name in enumerate(dict.fromkeys(names + [end for pair in arrows for end in pair]))}
    lines = ["flowchart LR", *(f'  {node}["{mermaid_text(name)}"]' for name, node in ids.items())]
    lines += [f"  {ids[a]} {'-.->' if guessed else '-->'} {ids[b]}" for (a, b), guessed in arrows.items()]
    if focus:
        lines.append("  style n0 stroke-width:3px")
    return "\n".join(lines) + "\n"


def mermaid_text(name: str) -> str:
    """Labels are read as HTML and Markdown, in which `<lambda1>` would vanish and `__init__` turn bold."""
    return re.sub(r"(?<![^\W_])_|_(?![^\W_])|[^\w. ]", lambda found: f"#{ord(found[0])};", printable(name))


def _arrows(edges: Sequence[Edge]) -> dict[tuple[str, str], bool]:
    """One for each pair of ends; it is a guess if all of its sites are."""
    arrows: dict[tuple[str, str], bool] = {}
    for edge in edges:
        arrows[edge.caller, edge.callee] = edge.guessed and arrows.get((edge.caller, edge.callee), True)
    return arrows
