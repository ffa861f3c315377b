"""Whether one piece of code surely runs once another has. Any doubt means no."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from faultlens.engine.syntax.nodes import child_statements, dotted
from faultlens.engine.syntax.scopes import parameters
from faultlens.rules.source.module import SourceModule, begins

LOGGER = r"(?i:(?:\w+\.)*_*log(?:ger|ging)?)"  # a pattern for the usual names of one

# For the nodes that run only some of their parts, those that always run.
_ALWAYS_RUN: dict[type, tuple[str, ...]] = {
    ast.If: ("test",),
    ast.IfExp: ("test",),
    ast.While: ("test",),
    ast.Assert: ("test",),
    ast.For: ("iter",),
    ast.AsyncFor: ("iter",),
    ast.Match: ("subject",),
    ast.Try: ("body", "finalbody"),
    ast.TryStar: ("body", "finalbody"),
}
_LEAVING = (ast.Return, ast.Raise, ast.Break, ast.Continue, ast.Assert)
_ONLY_REPORTS = re.compile(
    r"print|(?:warnings\.)?warn|traceback\.print_exc|sys\.std(?:err|out)\.write"
    rf"|{LOGGER}\.(?:debug|info|warn|warning|error|exception)"
)


def surely_reached(module: SourceModule, node: ast.AST, block: Sequence[ast.stmt], start: int = 0) -> bool:
    """Whether `node` is evaluated whenever control comes to `block[start]`, unless something raises by itself."""
    if start >= len(block) or module.scope(node) is not module.scope(block[start]):
        return False
    child: Any = node
    for parent in module.ancestors(node):
        if isinstance(child, ast.stmt):
            siblings, position = module.place(child)
            is_there = siblings is block
            if (is_there and position < start) or any(map(may_leave, siblings[start if is_there else 0 : position])):
                return False
            if is_there:
                return True
        if not _always_runs(parent, child):
            return False
        child = parent
    return False


def first_use_of_argument(module: SourceModule, method: ast.FunctionDef) -> ast.AST | None:
    """For a method with one argument, the expression that always uses it first, outside any `try` or `with`."""
    names = [parameter.arg for parameter in parameters(method)]
    reads = module.walk.opened[method].reads.get(names[1], ()) if len(names) == 2 else ()
    read = min(reads, key=begins, default=None)
    if read is None or any(isinstance(parent, ast.Try | ast.With) for parent in module.ancestors(read)):
        return None
    return module.parent(read) if surely_reached(module, read, method.body) else None


def _always_runs(parent: ast.AST, child: ast.AST) -> bool:
    if isinstance(parent, ast.BoolOp):
        return child is parent.values[0]
    if type(parent) not in _ALWAYS_RUN:
        return not isinstance(parent, ast.ExceptHandler | ast.match_case)
    parts = (getattr(parent, name) for name in _ALWAYS_RUN[type(parent)])
    return any(child is part or (isinstance(part, list) and child in part) for part in parts)


def may_leave(statement: ast.stmt) -> bool:
    """It holds a jump, or in some branch a call that may be there to raise or to end the program."""
    is_branching = type(statement) in _ALWAYS_RUN
    return any(
        isinstance(inner, _LEAVING) or (is_branching and is_call_for_effect(inner))
        for inner in statements_in([statement])
    )


def is_call_for_effect(statement: ast.AST) -> bool:
    if not isinstance(statement, ast.Expr) or isinstance(statement.value, ast.Constant):
        return False
    return not is_report(statement)


def is_report(statement: ast.AST) -> bool:
    """It prints, warns or logs."""
    call = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(call, ast.Call) and _ONLY_REPORTS.fullmatch(dotted(call.func) or "") is not None


def statements_in(block: Iterable[ast.AST]) -> Iterator[Any]:
    """At any depth, but not those of inner functions and classes."""
    pending = list(block)
    for node in pending:
        yield node
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            pending += child_statements(node)


def same_code(one: ast.AST, other: ast.AST) -> bool:
    return type(one) is type(other) and ast.dump(one) == ast.dump(other)
