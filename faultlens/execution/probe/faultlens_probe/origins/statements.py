"""The statements of the functions that a test runs: what each reads and writes. Each is read when it first runs."""

from __future__ import annotations

import ast
import contextlib
import gc
import warnings
from collections.abc import Iterator
from dis import findlinestarts
from functools import cached_property
from importlib.util import decode_source
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, CO_VARARGS, CO_VARKEYWORDS
from types import CodeType
from typing import Any, NamedTuple

from ..system import os, read_file
from .inputs import Expression, InputReader, Term, position, taking

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
RAISE, RETURN, OUTPUT_CALL = "<raise>", "<return>", "<output>"  # among the names that a block writes
OUTPUT_FUNCTIONS = frozenset(
    "print write writelines write_text write_bytes echo secho dump info warning warn error exception critical "  # noqa: SIM905
    "log copy copy2 copyfile copytree makedirs mkdir rmtree unlink rename chmod execute executemany".split()
)
_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")


class Target(NamedTuple):
    """What a statement assigns to or deletes."""

    node: ast.AST
    place: int
    is_exact: bool  # otherwise it is somewhere inside that place
    source: Expression


class TracedStatement:
    """A simple statement, or the header of a compound one, with whatever shares its line."""

    def __init__(self, node: Any, parent: TracedStatement | None, block: list[Any], path: str) -> None:
        self.node, self.parent, self.block, self.path = node, parent, block, path
        self.line: int = getattr(node, "pattern", node).lineno
        self.end_line: int = getattr(node, "end_lineno", None) or node.body[-1].end_lineno
        self.same_line: list[Any] = []  # as in `if done: return`
        self.is_for = isinstance(node, (ast.For, ast.AsyncFor))
        self.is_with = isinstance(node, (ast.With, ast.AsyncWith))
        self.is_branch = isinstance(node, (ast.If, *LOOPS)) or type(node).__name__ == "match_case"
        self.visits = 0
        self.exits_early = isinstance(node, ast.If) and isinstance(node.body[-1], _EXITS)

    def read(self, variables: frozenset[str], asked: str | None) -> None:
        """`asked` is a name whose value is wanted here, whether or not the statement uses it."""
        reader = self._reader = InputReader(variables)
        self.asked = None if asked is None else reader.read(ast.parse(asked, mode="eval").body)
        self.targets: list[Target] = []
        self.returned: Expression | None = None
        self.inputs = self._read_node(self.node)
        for node in self.same_line:
            self.inputs = Expression(self.inputs.node, self.inputs.terms + self._read_node(node).terms)
        for name, source in reader.named:
            self._assign(name, source)
        self.places, self.calls, self.changed = reader.places, reader.calls, reader.changed
        self.yielded = reader.yielded

    def part(self, node: ast.AST) -> Expression:
        return self._reader.read(node)

    def holds(self, other: TracedStatement) -> bool:
        return self.line < other.line <= self.end_line

    def _read_node(self, node: Any) -> Expression:
        read = self._reader.read
        if isinstance(node, (ast.With, ast.AsyncWith)):
            sources = [read(item.context_expr) for item in node.items]
            for item, source in zip(node.items, sources):
                self._assign(item.optional_vars, source)
            return Expression(sources[0].node, [term for source in sources for term in source.terms])
        if isinstance(node, ast.Delete):
            for target in node.targets:
                self._assign(target, read(getattr(target, "slice", None)))
            return read(None)
        if isinstance(node, ast.AugAssign):
            source = read(ast.BinOp(node.target, node.op, node.value))
        elif type(node).__name__ == "match_case":
            assert self.parent is not None
            source = Expression(node.pattern, read(self.parent.node.subject).terms + read(node.guard).terms)
            for name in filter(None, (getattr(part, "name", None) for part in ast.walk(node.pattern))):
                self._assign(ast.Name(name, ast.Load()), source)
        else:
            fields = ("value", "test", "iter", "exc", "subject")
            source = read(next(filter(None, (getattr(node, field, None) for field in fields)), None))
        if source.node is not None:
            for target in getattr(node, "targets", None) or [getattr(node, "target", None)]:
                self._assign(target, source)
        if isinstance(node, ast.Return):
            self.returned = source
        elif isinstance(node, ast.Expr) and source.terms and source.terms[0].call and not self._reader.yielded:
            self._reader.may_change(source.terms[0].call)
        return source

    def _assign(self, node: Any, source: Expression) -> None:
        reader = self._reader
        if isinstance(node, (ast.Tuple, ast.List)):
            values = source.node.elts if isinstance(source.node, ast.Tuple) and not self.is_for else []
            for number, inner in enumerate(node.elts):
                item = Expression(source.node, taking(position(number), source.terms))
                self._assign(inner, reader.read(values[number]) if len(values) == len(node.elts) else item)
        elif isinstance(node, ast.Starred):
            self._assign(node.value, source)
        elif node is not None and (place := reader.innermost_place(node)) is not None:
            keys = reader.read(getattr(node, "slice", None)).terms
            terms: list[Term] = source.terms + [term._replace(only_chooses=True) for term in keys]
            self.targets.append(Target(node, place, reader.place(node) == place, Expression(source.node, terms)))

    @cached_property
    def compared_texts(self) -> list[tuple[int, list[str]]]:
        """The places that a condition compares with literal texts, and those texts."""
        found = []
        for node in ast.walk(self.inputs.node) if self.is_branch and self.inputs.node else ():
            if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.Eq, ast.NotEq, ast.In, ast.NotIn)):
                is_equality = isinstance(node.ops[0], (ast.Eq, ast.NotEq))
                others = getattr(node.comparators[0], "elts", node.comparators[:1] if is_equality else [])
                texts = [one.value for one in others if isinstance(one, ast.Constant) and isinstance(one.value, str)]
                places = [number for number, place in enumerate(self.places) if _is_alike(place.node, node.left)]
                found += [(place, texts) for place in places if texts]
        return found

    @cached_property
    def catches_for_test(self) -> bool:
        """It calls `pytest.raises`, `assertRaises` or their like."""
        return any(site.name.lower().startswith(("raises", "assertraises")) for site in self.calls)

    @cached_property
    def expects_exception(self) -> bool:
        parent = self.parent
        return (self.visits > 0 and self.catches_for_test) or (parent is not None and parent.expects_exception)

    @cached_property
    def catches_all(self) -> bool:
        """For an `except` clause."""
        return self.node.type is None or getattr(self.node.type, "id", "") in ("Exception", "BaseException")

    @cached_property
    def skipped_names(self) -> dict[bool, set[str]]:
        """For a branch whose body was entered, or was not: what the statements that were left out would write."""
        body, other = self.node.body, getattr(self.node, "orelse", [])
        if isinstance(self.node, LOOPS):
            return {True: set(), False: _written(body)}
        return {True: _written(other) | self._left_out_by(body), False: _written(body) | self._left_out_by(other)}

    def _left_out_by(self, block: list[Any]) -> set[str]:
        if not block or not isinstance(block[-1], _EXITS):
            return set()
        names: set[str] = set()
        statement: TracedStatement | None = self
        while statement is not None:
            names |= _written(statement.block[statement.block.index(statement.node) + 1 :])
            statement = statement.parent
            if statement and isinstance(statement.node, LOOPS) and isinstance(block[-1], (ast.Continue, ast.Break)):
                break
        return names


class TracedFunction:
    """The statements of one function, or of a script, by line."""

    def __init__(self, code: CodeType, node: Any, path: str) -> None:
        self.code, self.node, self.path = code, node, path
        self.variables = frozenset((*code.co_varnames, *code.co_cellvars, *code.co_freevars))
        self.shared = frozenset((*code.co_cellvars, *code.co_freevars))
        count = (
            code.co_argcount
            + code.co_kwonlyargcount
            + sum(bool(code.co_flags & one) for one in (CO_VARARGS, CO_VARKEYWORDS))
        )
        self.parameters = code.co_varnames[:count]
        self.at_line: dict[int, TracedStatement] = {}
        self.is_resumable = bool(code.co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR))
        self.calls = self.steps = 0
        self._add(node.body, None)

    def _add(self, block: list[Any], parent: TracedStatement | None) -> None:
        for node in block:
            statement = TracedStatement(node, parent, block, self.path)
            if (first := self.at_line.get(statement.line)) and statement.line <= _header_end(first):
                first.same_line.append(node)
                continue
            for line in range(statement.line, _header_end(statement) + 1):
                self.at_line[line] = statement
            if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
                for name in _BLOCKS:
                    self._add(getattr(node, name, []), statement)


class Sources:
    """The project's source. Functions are parsed one by one, since whole files would cost more than most tests."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._lines: dict[str, list[str]] = {}
        self._modules: dict[str, ast.Module | None] = {}

    def function(self, code: CodeType, path: str) -> TracedFunction | None:
        if code.co_name == "<module>":
            module = self.module(path)
            return None if module is None else TracedFunction(code, module, path)
        tree = _parsed(self._text_of(code, path)) or self.module(path)
        for node in ast.walk(tree) if tree else ():
            if isinstance(node, FUNCTIONS) and (node.name, _first_line(node)) == (code.co_name, code.co_firstlineno):
                return TracedFunction(code, node, path)
        return None

    def module(self, path: str) -> ast.Module | None:
        if path not in self._modules:
            self._modules[path] = _parsed("\n".join(self.lines(path)))
        return self._modules[path]

    def lines(self, path: str) -> list[str]:
        if path not in self._lines:
            self._lines[path] = decode_source(read_file(os.path.join(self._root, path))).split("\n")
        return self._lines[path]

    def _text_of(self, code: CodeType, path: str) -> str:
        """The function alone, on its own lines."""
        lines, first = self.lines(path), code.co_firstlineno
        indent = _indent(lines[first - 1])
        end = max(first, *(line or 0 for _, line in findlinestarts(code)))
        while end < len(lines) and (_indent(lines[end]) > indent or lines[end].lstrip()[:1] in "#)]}"):
            end += 1
        return "if 1:" * (indent > 0) + "\n" * (first - 1) + "\n".join(lines[first - 1 : end])


def _is_alike(one: ast.AST, other: ast.AST) -> bool:
    return type(one) is type(other) and ast.dump(one) == ast.dump(other)


def _first_line(function: Any) -> int:
    return int((function.decorator_list or [function])[0].lineno)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


@contextlib.contextmanager
def without_collections() -> Iterator[None]:
    """For work that makes many objects and no garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(), without_collections():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError):
        return None


def _header_end(statement: TracedStatement) -> int:
    inner = getattr(statement.node, "body", None) or getattr(statement.node, "cases", None)
    if not inner:
        return statement.end_line
    return int(max(statement.line, getattr(inner[0], "pattern", inner[0]).lineno - 1))


def _written(block: list[Any]) -> set[str]:
    """The last names of what a block assigns, or may change by a call."""
    names: set[str] = set()
    for node in _statements_in(block):
        targets = list(getattr(node, "targets", None) or [getattr(node, "target", None)])
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            function = node.value.func
            targets += [getattr(function, "value", None), *node.value.args[:1]]
            if (getattr(function, "attr", None) or getattr(function, "id", None)) in OUTPUT_FUNCTIONS:
                names.add(OUTPUT_CALL)
        elif isinstance(node, ast.Raise):
            names.add(RAISE)
        elif isinstance(node, ast.Return) or isinstance(getattr(node, "value", None), (ast.Yield, ast.YieldFrom)):
            names.add(RETURN)
        for target in targets:
            targets += getattr(target, "elts", [])
            while isinstance(target, ast.Subscript):
                names.add(str(getattr(target.slice, "value", "")))
                target = target.value
            names.add(getattr(target, "attr", None) or getattr(target, "id", ""))
    return names - {""}


def _statements_in(block: list[Any]) -> Iterator[Any]:
    for node in block:
        yield node
        if not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            for name in _BLOCKS:
                yield from _statements_in(getattr(node, name, []))
