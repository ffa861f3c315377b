"""The project as the model may see it: its source files alone, with secrets masked."""

import ast
import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from faultlens.base.credentials import masked_source
from faultlens.engine.calls.graph import FLOW, call_edges
from faultlens.engine.index.loading import load_index
from faultlens.engine.index.resolution import Index
from faultlens.engine.index.symbols import Symbol
from faultlens.engine.syntax.nodes import dotted
from faultlens.engine.syntax.outline import Outline, Statement, build_outline, outline_of
from faultlens.engine.syntax.parsing import parse
from faultlens.llm.notes import load_notes
from faultlens.project.discovery import discover
from faultlens.project.languages.language import language_of
from faultlens.project.root import Project
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import Source, UnusableSource, decode_source, read_bytes
from faultlens.results.graphs import Edge

_MAX_CALL_PATH = 8


class LineRange(NamedTuple):
    path: str
    line: int
    end_line: int


def _nodes_near(tree: ast.Module, span: LineRange) -> Iterator[ast.AST]:
    """Breadth first, without the statements that lie wholly outside the span."""
    nodes: list[ast.AST] = [tree]
    for node in nodes:
        if isinstance(node, ast.stmt):
            first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
            if first > span.end_line or (node.end_lineno or first) < span.line:
                continue
        nodes += ast.iter_child_nodes(node)
        yield node


class MaskedCode:
    """`overlay` gives contents that stand in for those on disk, and `paths` the files, if not those of discovery."""

    def __init__(
        self,
        project: Project,
        overlay: Mapping[str, bytes] | None = None,
        *,
        paths: Sequence[str] | None = None,
        with_notes: bool = False,
    ) -> None:
        self.project = project
        self._overlay = overlay or {}
        self._given = paths
        self._with_notes = with_notes
        self._notes: dict[str, dict[int, str]] = {}
        self._lines: dict[str, list[str]] = {}
        self._parsed: dict[str, tuple[ast.Module, Outline]] = {}

    @cached_property
    def index(self) -> Index:
        python = sorted(path for path in self._paths if not language_of(path))
        snapshot = Snapshot(self.project).with_edits(self._overlay)
        return load_index(snapshot, also=[FLOW], paths=[*python, *self._overlay])

    @cached_property
    def _paths(self) -> frozenset[str]:
        if self._given is not None:
            return frozenset(self._given)
        found = discover(self.project)
        return frozenset([*found.files, *found.foreign, *self._overlay])

    @cached_property
    def source_paths(self) -> frozenset[str]:
        return frozenset(self.project.source_files(self._paths))

    def lines(self, path: str) -> list[str]:
        """Empty for anything but a readable source file that really lies inside the project."""
        if path not in self._lines:
            source = self._source(path)
            self._lines[path] = masked_source(source.text).removesuffix("\n").split("\n") if source else []
        return self._lines[path]

    def notes(self, path: str) -> dict[int, str]:
        """What `document` has said about the file as it is now, by line."""
        if path not in self._notes:
            self._notes[path] = load_notes("documentation", self.lines(path)) if self._with_notes else {}
        return self._notes[path]

    def outline(self, path: str) -> Outline:
        return self._parse(path)[1]

    def statement(self, path: str, line: int) -> Statement | None:
        return self.outline(path).at_line.get(line)

    def definitions_used(self, span: LineRange) -> list[Symbol]:
        """What the lines name or call, in the order of their use."""
        module, used = self.index.modules.get(span.path), []
        for node in _nodes_near(self._parse(span.path)[0], span) if module else ():
            if isinstance(node, ast.Name | ast.Attribute) and span.line <= node.lineno <= span.end_line:
                used += [(node.lineno, symbol) for symbol in self._meanings(span.path, dotted(node), node.lineno)]
        for edge in self._calls_in.get(span.path, ()):
            if span.line <= edge.line <= span.end_line and not edge.guessed and edge.callee in self._functions:
                used.append((edge.line, self._functions[edge.callee]))
        return list(dict.fromkeys(symbol for _, symbol in sorted(used, key=lambda use: use[0])))

    def fixtures_of(self, path: str, line: int) -> list[Symbol]:
        """Those of the test there, and theirs: from its file, or from the nearest `conftest.py` that has them."""
        files = [path, *(str(folder / "conftest.py") for folder in PurePosixPath(path).parents)]
        symbols = (
            one for file in reversed(files) if file in self.index.modules for one in self.index.modules[file].symbols
        )
        offered = {one.short_name: one for one in symbols if any(name.endswith("fixture") for name in one.decorators)}
        users = [test] if (test := self._function_at(path, line)) else []
        for user in users:
            users += [offered.pop(name) for name, *_ in user.parameters if name in offered]
        return users[1:]

    def callers(self, name: str) -> list[Edge]:
        return sorted(self._calls_of.get(name, ()), key=lambda edge: edge.guessed)

    def call_path(self, path: str, line: int, entry: tuple[str, int] | None) -> list[Symbol]:
        """The shortest chain of calls to a line: from `entry`, or else from a function that the source never calls."""
        target, wanted = self._function_at(path, line), entry and self._function_at(*entry)
        if target is None:
            return []
        chains, seen, fallback = [[target]], {target.name}, None
        for chain in chains:
            if chain[0] == wanted:
                return chain
            callers = [
                self._functions[edge.caller]
                for edge in self.callers(chain[0].name)
                if edge.caller in self._functions and (edge.path in self.source_paths or edge.path == (entry or "?")[0])
            ]
            if not callers and chain[0].path in self.source_paths:
                fallback = fallback or chain
            for caller in callers if len(chain) < _MAX_CALL_PATH else ():
                if caller.name not in seen:
                    seen.add(caller.name)
                    chains.append([caller, *chain])
        return fallback or chains[-1]

    def _function_at(self, path: str, line: int) -> Symbol | None:
        module, statement = self.index.modules.get(path), self.statement(path, line)
        symbol = module.symbol_at(statement.line) if module and statement else None
        return symbol if symbol and symbol.kind != "class" else None

    def _meanings(self, path: str, name: str | None, line: int) -> list[Symbol]:
        module = self.index.modules[path]
        around = module.symbol_at(line)
        first, _, member = (name or "").partition(".")
        if first in ("self", "cls") and around and around.kind == "method" and around.scope in module.scopes:
            return list(self.index.hierarchy.member(module.scopes[around.scope], member))
        targets = self.index.resolve(module, name, around.local_name if around else "") if name else ()
        return [target for target in targets if isinstance(target, Symbol)]

    @cached_property
    def _functions(self) -> dict[str, Symbol]:
        return {symbol.name: symbol for symbol in self.index.symbols() if symbol.kind in ("function", "method")}

    @cached_property
    def _calls_of(self) -> dict[str, list[Edge]]:
        found = defaultdict(list)
        for edge in call_edges(self.index):
            found[edge.callee].append(edge)
        return found

    @cached_property
    def _calls_in(self) -> dict[str, list[Edge]]:
        found = defaultdict(list)
        for edges in self._calls_of.values():
            for edge in edges:
                found[edge.path].append(edge)
        return found

    def _source(self, path: str) -> Source | None:
        root = self.project.root
        if path not in self._paths or not Path(os.path.realpath(root / path)).is_relative_to(root):
            return None
        if not os.path.realpath(root / path).endswith(Path(path).suffix):  # a link to, say, `.env`
            return None
        try:
            return decode_source(path, self._overlay[path] if path in self._overlay else read_bytes(root, path))
        except UnusableSource:
            return None

    def _parse(self, path: str) -> tuple[ast.Module, Outline]:
        if path not in self._parsed:
            self._parsed[path] = ast.Module([], []), Outline()
            with contextlib.suppress(SyntaxError, UnusableSource):
                if (source := self._source(path)) and language_of(path):
                    self._parsed[path] = ast.Module([], []), outline_of(source)
                elif source:
                    self._parsed[path] = (tree := parse(source)), build_outline(path, tree)
        return self._parsed[path]
