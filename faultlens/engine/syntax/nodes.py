"""Small questions about the nodes of Python's syntax trees."""

import ast
from collections.abc import Iterator

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
BLOCK_FIELDS = ("body", "handlers", "orelse", "finalbody", "cases")
Key = str | int | None  # of an item in a container; None stands for any key


def dotted(node: ast.AST | None) -> str | None:
    """`a.b.c` for an expression of just that shape."""
    suffix = ""
    while isinstance(node, ast.Attribute):
        suffix = f".{node.attr}{suffix}"
        node = node.value
    return node.id + suffix if isinstance(node, ast.Name) else None


def root_of(node: ast.AST | None) -> ast.AST | None:
    """`a` for `a.b.c`."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return node


def last_name(node: ast.AST | None) -> str:
    """`c` for `a.b.c`, `c` and `c(...)`."""
    if isinstance(node, ast.Call):
        node = node.func
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def text_of(node: ast.AST | None) -> str | None:
    """The value of a string literal."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def is_none(node: ast.AST | None) -> bool:
    """The literal, or the missing value of a bare `return`."""
    return node is None or (isinstance(node, ast.Constant) and node.value is None)


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and text_of(statement.value) is not None


def key_of(node: ast.AST | None) -> Key:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str | int) else None


def child_statements(node: ast.AST) -> Iterator[ast.AST]:
    for name in BLOCK_FIELDS:
        yield from getattr(node, name, ())
