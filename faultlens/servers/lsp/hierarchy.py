"""The call hierarchy, from the call graph of the files as the editor has them."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator

from lsprotocol import types

from faultlens.engine.code_graph import CodeGraph, build_code_graph
from faultlens.engine.index.symbols import Symbol
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.results.graphs import Edge
from faultlens.servers.lsp.documents import Document
from faultlens.servers.lsp.jobs import in_background
from faultlens.servers.lsp.projects import OpenProject

_KINDS = {"module": types.SymbolKind.Module, "class": types.SymbolKind.Class, "method": types.SymbolKind.Method}


async def items_at(document: Document, position: types.Position, project: OpenProject) -> list[types.CallHierarchyItem]:
    """The function that is defined or called at the cursor, or else the one around it."""
    graph, line = await _graph_of(project), position.line + 1
    word = next(
        (one[0] for one in re.finditer(r"\w+", document.line(line)) if _holds(document, line, one, position)), ""
    )
    own = graph.parts.get(document.path, [])
    called = (graph.named.get(edge.callee) for edge in graph.edges if (edge.path, edge.line) == (document.path, line))
    named = [one for one in (*(one for one in own if one.line == line), *called) if one and word == _spelled(one)]
    around = [one for one in own if one.kind != "module" and one.line <= line <= one.end_line]
    return [_item(symbol, project) for symbol in dict.fromkeys(named) or around[-1:]]


async def incoming(name: str, project: OpenProject) -> list[types.CallHierarchyIncomingCall]:
    graph = await _graph_of(project)
    edges = [edge for edge in graph.edges if edge.callee in (name, f"{name}.__init__")]
    return [types.CallHierarchyIncomingCall(*call) for call in _calls(edges, "caller", graph, project)]


async def outgoing(name: str, project: OpenProject) -> list[types.CallHierarchyOutgoingCall]:
    graph = await _graph_of(project)
    edges = [edge for edge in graph.edges if edge.caller == name]
    return [types.CallHierarchyOutgoingCall(*call) for call in _calls(edges, "callee", graph, project)]


def _calls(
    edges: list[Edge], end: str, graph: CodeGraph, project: OpenProject
) -> Iterator[tuple[types.CallHierarchyItem, list[types.Range]]]:
    """Each function at that `end` of the edges, with the places of the calls."""
    by_name: defaultdict[str, list[Edge]] = defaultdict(list)
    for edge in edges:
        if edge.caller in graph.named and edge.callee in graph.named:
            by_name[getattr(edge, end)].append(edge)
    for name, own in by_name.items():
        document = project.document(own[0].path)
        places = [document.range_of_name(_spelled(graph.named[edge.callee]), edge.line) for edge in own]
        yield _item(graph.named[name], project, is_guessed=all(edge.guessed for edge in own)), places


def _item(symbol: Symbol, project: OpenProject, *, is_guessed: bool = False) -> types.CallHierarchyItem:
    document = project.document(symbol.path)
    return types.CallHierarchyItem(
        name=symbol.local_name or symbol.name,
        kind=_KINDS.get(symbol.kind, types.SymbolKind.Function),
        uri=document.uri,
        range=document.range_of_lines(symbol.line, symbol.end_line),
        selection_range=document.range_of_name(symbol.short_name or symbol.name, symbol.line),
        detail=f"{symbol.path} (a guess)" if is_guessed else symbol.path,
        data=symbol.name,
    )


def _spelled(symbol: Symbol) -> str:
    """As a call names it."""
    return symbol.local_name.removesuffix(".__init__").rpartition(".")[2]


def _holds(document: Document, line: int, word: re.Match[str], position: types.Position) -> bool:
    place = document.range((line, word.start() + 1, line, word.end() + 1))
    return place.start.character <= position.character <= place.end.character


async def _graph_of(project: OpenProject) -> CodeGraph:
    """Kept until the next edit. A cancelled request leaves it to be finished for the next."""
    if project.graph is None:
        buffers = project.buffers()

        def build() -> CodeGraph:
            snapshot = Snapshot(find_project(project.root)).with_edits(buffers)
            return build_code_graph(snapshot, snapshot.files(), snapshot.discovery.foreign)

        project.graph = in_background(build)
    return await asyncio.shield(project.graph)
