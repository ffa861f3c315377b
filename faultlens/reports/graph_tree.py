"""A call graph as indented text."""

from collections.abc import Iterator, Sequence

from faultlens.base.secrets import mask_secrets
from faultlens.base.text import printable
from faultlens.engine.lookups import Neighbourhood
from faultlens.results.graphs import Edge

_Links = dict[str, dict[str, list[Edge]]]  # from a node to each neighbour, with the sites between them
_KINDS = {"calls": "", "starts": "  (as a program)", "reads": "  (through a file)"}


def render_tree(edges: Sequence[Edge], focus: Neighbourhood | None) -> str:
    lines = _around(focus) if focus else _whole(edges)
    return "".join(printable(line) + "\n" for line in lines)


def _whole(edges: Sequence[Edge]) -> Iterator[str]:
    if not edges:
        yield "No calls between the project's own functions were found."
    for caller, callees in _links(edges, backwards=False).items():
        yield caller
        for number, (callee, sites) in enumerate(callees.items(), 1):
            yield ("└─ " if number == len(callees) else "├─ ") + _label(callee, sites)


def _around(focus: Neighbourhood) -> Iterator[str]:
    definition = focus.definition
    yield f"{definition.name}  ({definition.kind}, {definition.path}:{definition.line})"
    for line in (definition.signature, definition.doc.partition("\n")[0]):
        if line:
            yield "  " + mask_secrets(line)
    for title, edges, backwards in (("Called by", focus.callers, True), ("Calls", focus.callees, False)):
        if edges is not None:
            yield ""
            yield title if edges else f"{title} nothing that was found in this project"
            yield from _branches(_links(edges, backwards), focus.nodes)
    if focus.references is not None:
        yield ""
        yield "Named in" if focus.references else "Named nowhere else that was found in this project"
        for number, (path, line_number, scope) in enumerate(focus.references, 1):
            yield f"{'└─' if number == len(focus.references) else '├─'} {scope}  {path}:{line_number}"


def _links(edges: Sequence[Edge], backwards: bool) -> _Links:
    links: _Links = {}
    for edge in edges:
        near, far = (edge.callee, edge.caller) if backwards else (edge.caller, edge.callee)
        links.setdefault(near, {}).setdefault(far, []).append(edge)
    return links


def _branches(links: _Links, roots: tuple[str, ...]) -> Iterator[str]:
    """Each node is unfolded once, where it is nearest to the roots. `links` has the nearest nodes first."""
    parents: dict[str, str | None] = dict.fromkeys(roots)
    for near, neighbours in links.items():
        for far in neighbours:
            parents.setdefault(far, near)

    def unfold(node: str, indent: str) -> Iterator[str]:
        neighbours = links.get(node, {})
        for number, (far, sites) in enumerate(neighbours.items(), 1):
            is_last, is_here = number == len(neighbours), parents[far] == node
            note = "  (unfolded elsewhere)" if far in links and not is_here and far not in roots else ""
            yield f"{indent}{'└─' if is_last else '├─'} {_label(far, sites)}{note}"
            if is_here:
                yield from unfold(far, indent + ("   " if is_last else "│  "))

    for root in roots:
        if root in links and len(roots) > 1:
            yield f"  {root}"
        yield from unfold(root, "  " if len(roots) > 1 else "")


def _label(name: str, sites: list[Edge]) -> str:
    place = f"{sites[0].path}:{', '.join(str(site.line) for site in sites)}"
    note = "  (guessed)" if all(site.guessed for site in sites) else ""
    return f"{name}  {place}{_KINDS[sites[0].kind]}{note}"
