"""Uses of a value that fail if it is None."""

import ast

from faultlens.rules.source.module import SourceModule, begins

_OF_NONE = frozenset(dir(None))
_NEED_A_VALUE = frozenset(
    f"builtins.{name}" for name in ("len", "iter", "list", "tuple", "set", "sorted", "sum", "enumerate", "int", "float")
)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv)


def use_that_none_fails(module: SourceModule, node: ast.expr) -> str:
    """What is done with the expression's value, as a clause. Empty if None would do."""
    parent = module.parent(node)
    kind = type(parent)
    if kind is ast.Attribute:
        return "" if parent.attr in _OF_NONE else f"its `.{parent.attr}` is used"
    if kind is ast.Subscript:
        return "it is indexed" if parent.value is node else ""
    if kind is ast.Call:
        if parent.func is node:
            return "it is called"
        name = module.named_calls.get(parent, "")
        is_first = name in _NEED_A_VALUE and parent.args[:1] == [node]
        return f"it is given to `{name.removeprefix('builtins.')}`" if is_first else ""
    if getattr(parent, "iter", None) is node:
        return "it is looped over"
    if kind is ast.Starred or (kind is ast.keyword and parent.arg is None):
        return "it is unpacked"
    if kind is ast.Assign and isinstance(parent.targets[0], ast.Tuple | ast.List):
        return "it is unpacked"
    if kind is ast.BinOp and isinstance(parent.op, _ARITHMETIC) and isinstance(_other_side(parent, node), ast.Constant):
        return "it is calculated with"
    if kind is ast.Compare and parent.comparators[0] is node and isinstance(parent.ops[0], ast.In | ast.NotIn):
        return "it is searched with `in`"
    return ""


def _other_side(operation: ast.BinOp, node: ast.expr) -> ast.expr:
    return operation.right if operation.left is node else operation.left


def first_read_after(module: SourceModule, name: str, place: ast.AST, position: tuple[int, int]) -> ast.Name | None:
    """Of the variable that `name` means at `place`."""
    return min((read for read in module.reads(name, place) if begins(read) >= position), key=begins, default=None)
