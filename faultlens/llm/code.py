"""The project as a model may see it: its source files alone, with secrets masked."""

import ast
import contextlib
import hashlib
import json
import os
import posixpath
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from faultlens.base.errors import FaultlensError, suggestion
from faultlens.base.secrets import mask_secrets
from faultlens.engine.cache import store
from faultlens.engine.code_graph import CodeGraph, build_code_graph
from faultlens.engine.index.resolution import Index, load_index
from faultlens.engine.index.symbols import Symbol
from faultlens.engine.syntax.nodes import dotted
from faultlens.engine.syntax.outline import Outline, Statement, header_nodes, outline_of
from faultlens.project.languages.language import language_of
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import Source, UnusableSource

# What a model has said about lines: in `document`, for reviewers and debuggers, or in `review`, for `document`.
NoteKind = Literal["documentation", "analyses"]
ABOUT_THE_FILE = 0  # in place of a note's line
_MAX_CALL_PATH = 12


class LineRange(NamedTuple):
    """Consecutive lines of a file."""

    path: str
    line: int
    end_line: int

    @property
    def numbers(self) -> range:
        return range(self.line, self.end_line + 1)


class MaskedCode:
    """A snapshot's source files, or those in `paths`, as masked lines, statements and calls."""

    def __init__(
        self,
        snapshot: Snapshot,
        paths: Iterable[str] | None = None,
        *,
        with_notes: bool = False,
        may_follow_links: bool = False,
    ) -> None:
        self.snapshot = snapshot
        self.project = snapshot.project
        self.paths = frozenset([*snapshot.files(), *snapshot.discovery.foreign] if paths is None else paths)
        self._may_follow_links = may_follow_links  # out of the root, as installers make them for libraries
        self._with_notes = with_notes
        self._lines: dict[str, list[str]] = {}
        self._outlines: dict[str, Outline] = {}
        self._notes: dict[str, dict[int, str]] = {}

    @cached_property
    def graph(self) -> CodeGraph:
        foreign = sorted(filter(language_of, self.paths))
        return build_code_graph(self.snapshot, self.paths.difference(foreign), foreign)

    @cached_property
    def source_paths(self) -> frozenset[str]:
        """The files that are not tests."""
        return frozenset(self.project.source_files(self.paths))

    @cached_property
    def index(self) -> Index:
        """Of the Python files. It costs less than the graph."""
        return load_index(self.snapshot, paths=[path for path in self.paths if not language_of(path)])

    def definitions_named(self, name: str) -> list[Symbol]:
        """Those with this dotted name, or whose name ends in it. Those in tests come last."""
        symbols = (one for one in self.index.find(name) if isinstance(one, Symbol))
        return sorted(symbols, key=lambda one: one.path not in self.source_paths)

    def source_path(self, spelled: str) -> str:
        """The file with this path, or the only one whose path ends in it. Raises FaultlensError."""
        path = posixpath.normpath(spelled.strip())
        found = [path] if path in self.paths else sorted(one for one in self.paths if one.endswith(f"/{path}"))
        if len(found) > 1:
            raise FaultlensError(f"{len(found)} files are named {path}.", f"Choose one: {', '.join(found[:5])}.")
        if not found or not self.lines(found[0]):
            advice = suggestion(path[:200], self.paths - {*found}, "Give its path from the project's root.")
            raise FaultlensError(f"{spelled[:200]} is not a source file of the project that can be read.", advice)
        return found[0]

    def lines(self, path: str) -> list[str]:
        """Empty for anything but a readable source file that really lies inside the project."""
        if path not in self._lines:
            source = self._source(path)
            self._lines[path] = mask_secrets(source.text).removesuffix("\n").split("\n") if source else []
        return self._lines[path]

    def outline(self, path: str) -> Outline:
        if path not in self._outlines:
            self._outlines[path] = Outline()
            with contextlib.suppress(SyntaxError, UnusableSource):
                if source := self._source(path):
                    self._outlines[path] = outline_of(source)
        return self._outlines[path]

    def statement(self, path: str, line: int) -> Statement | None:
        return self.outline(path).at_line.get(line)

    def definitions_in(self, lines: LineRange) -> list[Symbol]:
        """The functions that overlap the lines, outer ones first."""
        functions = (one for one in self.graph.parts.get(lines.path, []) if one.kind not in ("module", "class"))
        return [one for one in functions if one.line <= lines.end_line and lines.line <= one.end_line]

    def definitions_used(self, lines: LineRange) -> list[Symbol]:
        """What the lines name or call, in the order of their use."""
        used = []
        if module := self.graph.index.modules.get(lines.path):
            for statement in filter(None, dict.fromkeys(self.statement(lines.path, n) for n in lines.numbers)):
                around = module.symbol_at(statement.line)
                for node in header_nodes(statement.node):
                    if isinstance(node, ast.Name | ast.Attribute) and (name := dotted(node)):
                        used += [(node.lineno, symbol) for symbol in self._meanings(lines.path, name, around)]
        for function in self.definitions_in(lines):
            for edge in self.graph.callees(function.name):
                callee = self.graph.named.get(edge.callee)
                if callee and callee.kind != "module" and edge.line in lines.numbers and not edge.guessed:
                    used.append((edge.line, callee))
        return list(dict.fromkeys(symbol for _, symbol in sorted(used, key=lambda use: use[0])))

    def call_path(self, function: Symbol) -> list[Symbol]:
        """The shortest chain of possible calls to a function from code that the source never calls."""
        chains, seen = [[function]], {function.name}
        for chain in chains:
            callers = [
                self.graph.named[edge.caller]
                for edge in self.graph.callers(chain[0].name)
                if edge.kind != "reads" and edge.caller in self.graph.named and edge.path in self.source_paths
            ]
            if not callers and chain[0].path in self.source_paths:
                return chain
            for caller in callers:
                if caller.name not in seen and len(chain) < _MAX_CALL_PATH:
                    seen.add(caller.name)
                    chains.append([caller, *chain])
        return chains[-1]

    def documentation(self, path: str) -> dict[int, str]:
        """The notes that are to be shown between the file's lines."""
        if path not in self._notes:
            self._notes[path] = self.load_notes("documentation", path) if self._with_notes else {}
        return self._notes[path]

    def load_notes(self, kind: NoteKind, path: str) -> dict[int, str]:
        """Notes are cached under the file's content, so an edit drops them."""
        key = self._notes_key(kind, path)
        return {int(line): text for line, text in json.loads(store.load([key]).get(key, b"{}")).items()}

    def save_notes(self, kind: NoteKind, path: str, notes: Mapping[int, str]) -> None:
        store.save({self._notes_key(kind, path): json.dumps(notes).encode()})

    def _notes_key(self, kind: NoteKind, path: str) -> bytes:
        return hashlib.sha256(ascii(("notes", 1, kind, self.lines(path))).encode()).digest()

    def _meanings(self, path: str, name: str, around: Symbol | None) -> list[Symbol]:
        index = self.graph.index
        module, (first, _, member) = index.modules[path], name.partition(".")
        if first in ("self", "cls") and around and around.kind == "method" and around.scope in module.scopes:
            return list(index.hierarchy.member(module.scopes[around.scope], member))
        targets = index.resolve(module, name, around.local_name if around else "")
        return [target for target in targets if isinstance(target, Symbol)]

    def _source(self, path: str) -> Source | None:
        if path not in self.paths:
            return None
        real = Path(os.path.realpath(self.project.root / path))
        is_inside = self._may_follow_links or real.is_relative_to(self.project.root)
        if not is_inside or real.suffix != Path(path).suffix:  # a link to, say, `.env`
            return None
        try:
            return self.snapshot.source(path)
        except UnusableSource:
            return None
