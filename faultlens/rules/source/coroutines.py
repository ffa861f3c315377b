"""What a caller does with the result of a call."""

import ast

from faultlens.rules.source.module import SourceModule

_OF_A_COROUTINE = ("send", "throw", "close", "cr_", "__")
_NEED_A_VALUE = frozenset(
    f"builtins.{name}" for name in ["len", "int", "float", "sum", "sorted", "list", "tuple", "set", "dict"]
)
_PLAIN_TYPES = frozenset({"str", "bytes", "int", "float", "bool", "list", "dict", "set", "tuple", "None"})


def misuse_if_coroutine(module: SourceModule, call: ast.Call) -> str:
    """A clause that says what would be wrong if the call made a coroutine; empty if nothing is sure to be."""
    parent = module.walk.parents[call]
    if type(parent) is ast.Expr:
        return "" if "unused-coroutine" in module.source.lines[call.lineno - 1] else "thrown away"  # mypy was told
    if type(parent) is not ast.Assign or len(parent.targets) > 1:
        return _misuse(module, call)
    target = parent.targets[0]
    if isinstance(target, ast.Tuple | ast.List):
        return "unpacked"
    if not isinstance(target, ast.Name) or len(module.bindings(target)) > 1:
        return ""
    scope = module.scope(target)
    if scope.kind != "function" or target.id not in scope.bindings:
        return ""
    reads = scope.reads.get(target.id, ())
    if not reads:
        return "" if target.id.startswith("_") else "never used"
    for read in reads:
        if not (misuse := _misuse(module, read)):
            return ""
    return misuse


def _misuse(module: SourceModule, node: ast.expr) -> str:
    parent = module.walk.parents[node]
    kind = type(parent)
    if kind is ast.Attribute:
        return "" if parent.attr.startswith(_OF_A_COROUTINE) else "used as if it were the result"
    if kind is ast.Call:
        return "used as if it were the result" if module.named_calls.get(parent) in _NEED_A_VALUE else ""
    if kind is ast.Return:
        function = module.scope(node).node
        declared = function.returns if isinstance(function, ast.AsyncFunctionDef) else None  # others cannot await
        name = module.segment(declared).partition("[")[0] if declared else ""
        return f"returned where {name} is declared" if name in _PLAIN_TYPES else ""
    if getattr(parent, "test", None) is node or (kind is ast.UnaryOp and type(parent.op) is ast.Not):
        return "used as a condition, which is always true"
    if kind is ast.BoolOp:
        return _misuse(module, parent)
    if getattr(parent, "iter", None) is node:
        return "looped over"
    if kind is ast.Compare:
        return "" if type(parent.ops[0]) in (ast.Is, ast.IsNot) else "used as if it were the result"
    is_operand = kind in (ast.BinOp, ast.AugAssign, ast.FormattedValue, ast.withitem)
    return "used as if it were the result" if is_operand or (kind is ast.Subscript and parent.value is node) else ""
