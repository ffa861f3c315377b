"""Splits a file into parts: each function's header, its body, and each statement that runs on import."""

import ast
import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from faultlens.engine.cache.analyses import Analysis, ParsedFile, analyse
from faultlens.engine.parts.state import CacheWrite, cache_writes, shared_writes
from faultlens.engine.syntax.nodes import BLOCK_FIELDS, FunctionNode, dotted, is_docstring, last_name, text_of
from faultlens.engine.syntax.outline import bound_names, header_nodes
from faultlens.project.snapshot import Snapshot

PartKind = Literal["body", "function", "class", "import", "assignment", "statement"]

_LONGEST_NAMING_STRING = 200
_WORD = re.compile(r"\w+")
_DOTTED_NAME = re.compile(r"\w*(?:\.\w+)+")
_IMPORT_STATEMENT = re.compile(r"(?:^|; ?)(?:from [\w.]+ )?import \w", re.MULTILINE)
_TEAR_DOWN = re.compile(r"(?:async)?tear_?down", re.IGNORECASE)


class Part(NamedTuple):
    """Some code of a file. The kinds "function" and "class" are only the header, with decorators and docstring."""

    path: str
    kind: PartKind
    binds: tuple[str, ...]  # for a body, its function's name
    owner: str  # the innermost class around it, if any
    digest: bytes  # comments, blank lines and its position do not count
    lines: tuple[int, ...]  # on which its nodes start or end, ascending
    names: frozenset[str]  # the plain names that it reads
    words: frozenset[str]  # its attributes, parameters, imported names, and the words of its strings
    calls: frozenset[str] = frozenset()  # the last name of all that it calls
    decorators: tuple[str, ...] = ()  # dotted, for a function, its body or a class
    module: str = ""  # for an import, the top-level package; empty if it is relative
    imported_name: str = ""  # and the last name in what it imports
    bases: tuple[str, ...] = ()  # of a class, with its metaclass; the last name of each
    handed_on: frozenset[str] = (
        frozenset()
    )  # names used as a whole value; and `'name` for a string that may name a module
    cleans_up: bool = False  # it is the body of a fixture that yields, or of a tear-down method
    cache_writes: tuple[CacheWrite, ...] = ()
    shared_writes: frozenset[str] = frozenset()

    def __hash__(self) -> int:
        return hash((self.digest, self.lines[0]))

    @property
    def name(self) -> str:
        return self.binds[0] if self.binds else ""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.lines[0]}"

    @property
    def is_fixture(self) -> bool:
        return any("fixture" in decorator for decorator in self.decorators)

    def mentions(self, name: str) -> bool:
        return name in self.names or name in self.words


def parts_of(snapshot: Snapshot, paths: Iterable[str]) -> dict[str, list[Part]]:
    """A file that is missing or cannot be parsed is left out."""
    return {path: [Part(*row) for row in rows] for path, rows in analyse(snapshot, paths, [PARTS])[PARTS].items()}


def _build(file: ParsedFile, _options: None) -> list[tuple[Any, ...]]:
    return [tuple(part) for part in _Splitter(file.source.path).split(file.tree.body, "", b"")]


PARTS = Analysis(_build)


class _Splitter:
    """Makes the parts of one file. `context` is the digest of the blocks around a statement."""

    def __init__(self, path: str) -> None:
        self._path = path

    def split(self, block: Sequence[Any], owner: str, context: bytes) -> Iterator[Part]:
        for node in block:
            if isinstance(node, FunctionNode):
                yield from self._function(node, owner, context)
            elif isinstance(node, ast.ClassDef):
                bases = [*node.bases, *(keyword.value for keyword in node.keywords if keyword.arg == "metaclass")]
                names = (last_name(base.value if isinstance(base, ast.Subscript) else base) for base in bases)
                yield self._header("class", node, owner, context)._replace(bases=tuple(names))
                yield from self.split(_without_docstring(node), node.name, context + node.name.encode())
            elif isinstance(node, ast.Import | ast.ImportFrom):
                yield from self._imports(node, owner, context)
            elif _is_main_block(node):  # like a function, it does not run on import
                nodes = [inner for statement in node.body for inner in ast.walk(statement)]
                yield self._part("body", ("__main__",), owner, context, nodes)
            elif is_docstring(node):
                yield self._part("assignment", ("__doc__",), owner, context, list(ast.walk(node)))
            elif not isinstance(node, ast.Pass):
                kind: PartKind = "assignment" if _assigns_only_names(node) else "statement"
                part = self._part(kind, tuple(bound_names(node)), owner, context, list(header_nodes(node)), node)
                yield part
                for field in BLOCK_FIELDS:
                    yield from self.split(getattr(node, field, ()), owner, part.digest + field.encode())

    def _function(self, node: FunctionNode, owner: str, context: bytes) -> Iterator[Part]:
        nodes = [inner for statement in _without_docstring(node) for inner in ast.walk(statement)]
        # A call of a generator or of an empty function runs no line, so only the header can tell of such a change.
        runs_a_line = bool(nodes) and not any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in nodes)
        header = self._header("function", node, owner, context + bytes([runs_a_line]))
        yield header
        if nodes:
            yield self._part("body", (node.name,), owner, context, nodes)._replace(
                decorators=header.decorators,
                cache_writes=cache_writes(node, nodes) if node.name != "__init__" else (),
                cleans_up=(header.is_fixture and not runs_a_line) or _TEAR_DOWN.match(node.name) is not None,
                shared_writes=shared_writes(node, nodes),
            )

    def _header(self, kind: PartKind, node: FunctionNode | ast.ClassDef, owner: str, context: bytes) -> Part:
        nodes = [*header_nodes(node), *(ast.walk(node.body[0]) if is_docstring(node.body[0]) else ())]
        decorators = tuple(map(_decorator_name, node.decorator_list))
        return self._part(kind, (node.name,), owner, context, nodes, node)._replace(decorators=decorators)

    def _imports(self, node: ast.Import | ast.ImportFrom, owner: str, context: bytes) -> Iterator[Part]:
        """One part for each name, so that adding a name leaves the others as they are."""
        level, origin = getattr(node, "level", 0), getattr(node, "module", None) or ""
        folders = self._path.split("/")[-1 - level : -level] if level and not origin else []
        for alias, bound in zip(node.names, bound_names(node), strict=True):
            spelled = f"{origin}.{alias.name}".lstrip(".")
            digest = _digest(context, ascii((level, origin, alias.name, bound)))
            words = frozenset([*folders, *spelled.split(".")])
            part = Part(self._path, "import", (bound,), owner, digest, (node.lineno,), frozenset(), words)
            yield part._replace(
                module="" if level else spelled.partition(".")[0],
                imported_name=(alias.name if origin or alias.asname or level else bound).rpartition(".")[2],
            )

    def _part(
        self,
        kind: PartKind,
        binds: tuple[str, ...],
        owner: str,
        context: bytes,
        nodes: list[ast.AST],
        header_of: ast.AST | None = None,
    ) -> Part:
        """The blocks of `header_of` are other parts."""
        placed: list[Any] = [node for node in nodes if hasattr(node, "lineno")]
        lines = sorted({node.lineno for node in placed} | {node.end_lineno for node in placed if node is not header_of})
        rank = {line: position for position, line in enumerate(lines)}
        shape = [_shape(node, BLOCK_FIELDS if node is header_of else ()) for node in nodes]
        digest = _digest(context, ascii((kind, binds, shape, [rank[node.lineno] for node in placed])))
        names = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store)}
        if isinstance(header_of, ast.AugAssign):
            names.update(binds)
        calls = frozenset(last_name(node) for node in nodes if isinstance(node, ast.Call))
        part = Part(self._path, kind, binds, owner, digest, tuple(lines), frozenset(names), _words(nodes), calls)
        return part._replace(handed_on=_handed_on(nodes))


def _shape(node: ast.AST, left_out: Sequence[str]) -> list[object]:
    """What a node holds itself. With the same of its children, in order, that is the whole tree."""
    shape: list[object] = [type(node).__name__]
    for field in node._fields:
        value = None if field in left_out else getattr(node, field, None)
        if isinstance(value, list):
            shape.append([isinstance(item, ast.AST) or item for item in value])
        else:
            shape.append(isinstance(value, ast.AST) or value)
    return shape


def _words(nodes: list[ast.AST]) -> frozenset[str]:
    words: set[str] = set()
    prose = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Attribute):
            words.add(node.attr)
        elif isinstance(node, ast.arg):  # it may name a fixture
            words.add(node.arg)
        elif isinstance(node, ast.alias):
            words.update(node.name.split("."))
        elif isinstance(node, ast.ImportFrom):
            words.update((node.module or "").split("."))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            is_doctest = ">>>" in node.value
            if is_doctest or (len(node.value) <= _LONGEST_NAMING_STRING and id(node) not in prose):
                words.update(_WORD.findall(node.value))
    return frozenset(words)


def _handed_on(nodes: list[ast.AST]) -> frozenset[str]:
    opened = {id(node.value) for node in nodes if isinstance(node, ast.Attribute) and node.attr != "__dict__"}
    opened |= {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    names = {node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in opened}
    for text in filter(None, map(text_of, nodes)):
        if _DOTTED_NAME.fullmatch(text):
            names.add(f"'{text.rpartition('.')[2]}")
        elif len(text) <= _LONGEST_NAMING_STRING and _IMPORT_STATEMENT.search(text):
            names.update(f"'{word}" for word in _WORD.findall(text))
    return frozenset(names)


def _is_main_block(node: ast.AST) -> bool:
    if not isinstance(node, ast.If) or node.orelse or node.body[0].lineno == node.lineno:
        return False
    return ast.unparse(node.test) == "__name__ == '__main__'"


def _decorator_name(decorator: ast.expr) -> str:
    """A fixture that no test has to ask for is told apart."""
    if not isinstance(decorator, ast.Call):
        return dotted(decorator) or "?"
    if any(keyword.arg in ("autouse", "name") for keyword in decorator.keywords):
        return "an unasked-for fixture?"
    return dotted(decorator.func) or "?"


def _assigns_only_names(node: ast.AST) -> bool:
    if not isinstance(node, ast.Assign | ast.AnnAssign):
        return False
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    return not any(isinstance(inner, ast.Attribute | ast.Subscript) for one in targets for inner in ast.walk(one))


def _without_docstring(node: FunctionNode | ast.ClassDef) -> list[ast.stmt]:
    return node.body[1:] if is_docstring(node.body[0]) else node.body


def _digest(context: bytes, text: str) -> bytes:
    return hashlib.sha256(context + text.encode()).digest()[:12]
