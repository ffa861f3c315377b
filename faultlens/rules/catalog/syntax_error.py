"""The rule for a file that is not valid in its language."""

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from faultlens.engine.syntax.nodes import is_docstring
from faultlens.results.findings import Span
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.module import SourceModule

if TYPE_CHECKING:
    from faultlens.engine.syntax.foreign import ForeignFile

_LOOPS = (ast.For, ast.AsyncFor, ast.While)


def check(module: SourceModule) -> Iterator[Problem]:
    """The errors that only the compiler finds. Looking for them costs far less than compiling."""
    yield from _misplaced(module)
    yield from _repeated(module)
    yield from _declarations(module)
    for statement in module.nodes(ast.ImportFrom):
        if statement.module == "__future__" and not _is_at_the_top(module, statement):
            yield Problem(statement, "An import from `__future__` must come first in the file")
        elif statement.names[0].name == "*" and module.scope(statement).parent:
            yield Problem(statement, "`import *` is allowed only at module level")
    for attempt in module.nodes(ast.Try):
        for handler in attempt.handlers[:-1]:
            if handler.type is None:
                yield Problem(handler, "A bare `except` must be the last handler")


def _misplaced(module: SourceModule) -> Iterator[Problem]:
    node: Any
    for node in module.nodes(ast.Return, ast.Yield, ast.YieldFrom):
        if module.scope(node).kind not in ("function", "lambda"):
            keyword = "return" if isinstance(node, ast.Return) else "yield"
            yield Problem(node, f"`{keyword}` is not directly inside a function")
    for node in module.nodes(ast.Await, ast.AsyncFor, ast.AsyncWith):
        scope = module.scope(node)
        while scope.kind == "comprehension" and not isinstance(scope.node, ast.GeneratorExp) and scope.parent:
            scope = scope.parent
        is_a_cell = module.is_notebook and scope is module.walk.top
        if not is_a_cell and not isinstance(scope.node, ast.AsyncFunctionDef | ast.GeneratorExp):
            yield Problem(node, f"`{'await' if isinstance(node, ast.Await) else 'async'}` is outside an async function")
    for node in module.nodes(ast.Break, ast.Continue):
        if not _is_in_a_loop(module, node):
            yield Problem(node, f"`{type(node).__name__.lower()}` is outside a loop")


def _is_in_a_loop(module: SourceModule, node: ast.AST) -> bool:
    scope = module.scope(node)
    for parent in module.ancestors(node):
        if parent is scope.node:
            break
        if isinstance(parent, _LOOPS) and node not in parent.orelse:
            return True
        node = parent
    return False


def _repeated(module: SourceModule) -> Iterator[Problem]:
    for parameter in module.nodes(ast.arg):
        first = module.scope(parameter).bindings.get(parameter.arg)
        if first and first[0].node is not parameter:
            yield Problem(parameter, f"The parameter `{parameter.arg}` is repeated")
    met = set()
    for keyword in module.nodes(ast.keyword):
        key = (module.parent(keyword), keyword.arg)
        if keyword.arg and key in met:
            yield Problem(keyword, f"The keyword argument `{keyword.arg}` is repeated")
        met.add(key)


def _declarations(module: SourceModule) -> Iterator[Problem]:
    statement: Any
    for statement in module.nodes(ast.Global, ast.Nonlocal):
        scope, keyword = module.scope(statement), type(statement).__name__.lower()
        earlier = _names_before(module, statement) if scope.parent else set()
        for name in statement.names:
            owner = scope.outer_owner_of(name)
            if keyword == "nonlocal" and name != "__class__" and (owner is None or owner.parent is None):
                yield Problem(statement, f"No enclosing function has a variable `{name}`")
            elif name in earlier:
                yield Problem(statement, f"`{name}` is in use before it is declared {keyword}")


def _names_before(module: SourceModule, statement: ast.stmt) -> set[str]:
    """The parameters, and the names that the statement's own scope mentions above it."""
    scope = module.scope(statement)
    return {
        node.id if isinstance(node, ast.Name) else node.arg
        for node in ast.walk(scope.node)
        if isinstance(node, ast.Name | ast.arg)
        and module.scope(node) is scope
        and node.lineno < statement.lineno
        and not module.is_annotation(node)
    }


def _is_at_the_top(module: SourceModule, statement: ast.ImportFrom) -> bool:
    body = module.tree.body
    start = 1 if is_docstring(body[0]) else 0
    before = body[start : body.index(statement)] if statement in body else body
    return statement.level > 0 or all(getattr(earlier, "module", None) == "__future__" for earlier in before)


def _check_foreign(file: "ForeignFile") -> list[tuple[Span, str]]:
    from faultlens.rules.foreign.syntax import syntax_errors

    return syntax_errors(file)


RULE = Rule(
    name="syntax-error",
    severity="error",
    summary="The file is not valid in its language.",
    explanation="""
        Python refuses to import the file. Besides what does not parse, this covers the common errors that only the
        compiler finds, such as `return` outside a function or a repeated parameter. Syntax from a Python newer than
        the one that runs faultlens is accepted.

        In other languages, only errors that no macro or template can explain are reported.

        This rule is on whatever is selected, because no other rule can check a file that does not parse. Only
        ignoring it by name switches it off.
    """,
    check=check,
    _check_foreign=_check_foreign,
    examples=[
        Example("""
            def total(prices)  # flagged
                return sum(prices)
        """),
        Example("""
            def fetch(client):
                return await client.get()  # flagged
        """),
        Example("""
            async def fetch(client):
                return await client.get()
        """),
    ],
)
