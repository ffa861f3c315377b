"""A suspect statement, and one small edit to it."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import BLOCK_FIELDS
from faultlens.engine.syntax.outline import Statement
from faultlens.repair.mutations.context import LocalContext, code_nodes
from faultlens.repair.parsed_source import ParsedSource

_MAX_EXPRESSIONS = 80  # a long table would otherwise take the whole search
_DOTTED = re.compile(r"(?<![\w.])(?:self\.)?[^\W\d]\w*")


@dataclass(frozen=True)
class Mutation:
    """One small edit to a statement."""

    title: str
    weight: float  # 1 is as likely as `<` written for `<=`
    edits: tuple[Edit, ...]
    removes: bool = False  # it takes behaviour away, which is the easiest way to satisfy a weak test
    line: int | None = None  # of the statement that it mends, if that is another one
    subject: str | None = None  # the value whose special case it handles


def change(title: str, weight: float, *edits: Edit) -> Mutation:
    return Mutation(title, weight, edits)


def special_case(title: str, weight: float, subject: str | None, edit: Edit) -> Mutation:
    return Mutation(title, weight, (edit,), subject=subject)


def removal(title: str, weight: float, *edits: Edit) -> Mutation:
    return Mutation(title, weight, edits, removes=True)


class AwaitedError(NamedTuple):
    """An exception that a test has waited for in vain."""

    name: str
    message: str | None = None


@dataclass(frozen=True)
class Clues:
    """What the failing tests' exceptions say."""

    errors: frozenset[str] = frozenset()  # the exceptions' names
    words: Sequence[str] = ()  # quoted in their messages
    strings: Sequence[str] = ()  # of the failing tests' own code
    type_names: frozenset[str] = frozenset()  # words of their messages that may name a type
    awaited: Sequence[AwaitedError] = ()
    compared: Sequence[tuple[str, str]] = ()  # texts that were to be equal


@dataclass(frozen=True, eq=False)
class EditSite:
    """A suspect statement, with all that the edits to it are made from."""

    text: ParsedSource
    statement: Statement
    clues: Clues

    @property
    def node(self) -> Any:
        return self.statement.node

    @cached_property
    def context(self) -> LocalContext:
        return LocalContext(self.text, self.statement)

    @cached_property
    def expressions(self) -> list[Any]:
        nodes = code_nodes(self.text, self.node, skipped=BLOCK_FIELDS)
        return [node for node in nodes if isinstance(node, ast.expr)][:_MAX_EXPRESSIONS]

    @cached_property
    def values(self) -> list[Any]:
        """The expressions that are read for their value: not targets, callees, slices or the digits of `-1`."""
        return [node for node in self.expressions if self._is_value(node)]

    @cached_property
    def conditions(self) -> list[Any]:
        tests = [getattr(node, "test", None) for node in (self.node, *self.expressions)]
        filters = [test for node in self.expressions for loop in getattr(node, "generators", ()) for test in loop.ifs]
        result = getattr(self.node, "value", None)
        return [*filter(None, tests), *filters, *([result] if isinstance(result, ast.Compare | ast.BoolOp) else [])]

    @cached_property
    def at_hand(self) -> set[str]:
        return {*self.context.variables(self.node), *self.context.locals.intersection(("self", "cls"))}

    def subject_of(self, condition: str) -> str | None:
        """The first variable or attribute that it asks about."""
        return next((name for name in _DOTTED.findall(condition) if name.partition(".")[0] in self.at_hand), None)

    def parent(self, node: ast.AST) -> Any:
        return self.text.parents[node]

    def siblings(self, node: ast.AST) -> set[str]:
        """The code beside it in a sum, comparison or display. To repeat that, as in `x - x`, is rarely meant."""
        parent = self.parent(node)
        if not isinstance(parent, ast.BinOp | ast.BoolOp | ast.Compare | ast.Tuple | ast.List | ast.Set):
            return set()
        if isinstance(getattr(parent, "op", None), ast.Mult):
            return set()
        return {self.text.of(other) for other in ast.iter_child_nodes(parent) if isinstance(other, ast.expr)}

    def _is_value(self, node: ast.expr) -> bool:
        parent = self.parent(node)
        return (
            isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
            and not isinstance(node, ast.Slice | ast.Starred | ast.Lambda | ast.Yield | ast.YieldFrom)
            and not isinstance(parent, ast.Expr | ast.Raise | ast.ExceptHandler | ast.FormattedValue)
            and node is not getattr(parent, "func", None)
            and not (isinstance(node, ast.Constant) and isinstance(parent, ast.UnaryOp))
            and getattr(node, "id", "") not in ("self", "cls")
        )
