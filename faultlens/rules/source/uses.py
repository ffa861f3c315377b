"""What is done with a value, as plain data, and whether that fails for a value of some built-in type."""

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

from faultlens.engine.index.symbols import Symbol
from faultlens.rules.source.exact_types import SAMPLES, exact_types
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.stubs import union_members

# A kind, and what it needs: an attribute's name; an operator, the other operand's type and whether that is on the
# right; a function and the types that it takes there.
Use = tuple[Any, ...]
NONE = "NoneType"

_OF_LATER_PYTHONS = frozenset({"is_integer", "from_number"})
_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "+=": operator.iadd,
    **dict.fromkeys(("<", "<=", ">", ">="), operator.lt),
}
_METHODS_NEEDED = {
    "indexed": "__getitem__",
    "assigned an item": "__setitem__",
    "called": "__call__",
    "looped over": "__iter__",
    "unpacked": "__iter__",
    "unpacked with `**`": "keys",
    "searched with `in`": "__iter__",
    "entered by `with`": "__enter__",
}
# Other modules often take more than their stubs declare.
_STRICT_MODULES = (
    "builtins.",
    "os.",
    "re.",
    "time.",
    "math.",
    "hashlib.",
    "base64.",
    "binascii.",
    "json.loads",
    "zlib.",
)
_SIZED, _ITERABLE = (
    " ".join(name for name, sample in SAMPLES.items() if hasattr(sample, method)) for method in ("__len__", "__iter__")
)
# The words of stubs, and which of our types each of them stands for.
_MEANINGS = {
    "None": NONE,
    "str LiteralString StrPath": "str",
    "bytes ReadableBuffer BytesPath": "bytes",
    "AnyStr StrOrBytesPath GenericPath AnyOrLiteralStr": "str bytes",
    "int SupportsIndex": "int bool",
    "float SupportsFloat _SupportsFloatOrIndex": "int bool float",
    "ConvertibleToInt ConvertibleToFloat": "int bool float str bytes",
    "FileDescriptorOrPath": "int bool str bytes",
    "tuple": "tuple",
    "Sized": _SIZED,
    "Iterable SupportsKeysAndGetItem": _ITERABLE,
    "Pattern PathLike bytearray": "",
}
_ACCEPTED = {word: frozenset(types.split()) for words, types in _MEANINGS.items() for word in words.split()}


def use_of(module: SourceModule, node: ast.AST) -> Use | None:
    """None if any value would do, as far as is known."""
    parent = module.walk.parents[node]
    kind = type(parent)
    if kind is ast.Attribute:
        return "attribute", parent.attr
    if kind is ast.Subscript and parent.value is node:
        return ("indexed",) if type(parent.ctx) is ast.Load else ("assigned an item",)
    if kind is ast.Call:
        return ("called",) if parent.func is node else _as_argument(module, parent, node)
    if kind in (ast.BinOp, ast.AugAssign, ast.Compare):
        return _as_operand(module, parent, node)
    if kind in (ast.For, ast.comprehension) and parent.iter is node:
        return ("looped over",)
    if kind is ast.Starred or (kind is ast.Assign and isinstance(parent.targets[0], ast.Tuple | ast.List)):
        return ("unpacked",)
    if kind is ast.keyword and parent.arg is None:
        return ("unpacked with `**`",)
    return ("entered by `with`",) if kind is ast.withitem and parent.context_expr is node else None


def _as_operand(module: SourceModule, parent: Any, node: ast.AST) -> Use | None:
    kind: type
    if isinstance(parent, ast.Compare):
        left, right, kind = parent.left, parent.comparators[0], type(parent.ops[0])
        if kind in (ast.In, ast.NotIn):
            return ("searched with `in`",) if node is right else None
    else:
        left, right = (parent.left, parent.right) if isinstance(parent, ast.BinOp) else (parent.target, parent.value)
        kind = type(parent.op)
    if kind not in _OPERATORS or node not in (left, right) or (kind is ast.Mod and node is right):
        return None
    sign = "+=" if kind is ast.Add and isinstance(parent, ast.AugAssign) else _OPERATORS[kind]
    other = exact_types(module).of(right if node is left else left)
    return "operand", sign, other.__name__ if other else "", node is left


def _as_argument(module: SourceModule, call: ast.Call, node: ast.AST) -> Use | None:
    name = exact_types(module).declared_callee(call)
    if not name or not name.startswith(_STRICT_MODULES) or any(type(one) is ast.Starred for one in call.args):
        return None
    accepted = _accepted_at(tuple(module.stubs.overloads(name)), call.args.index(node))  # type: ignore[arg-type]
    return None if accepted is None else ("argument", name.removeprefix("builtins."), accepted)


@functools.cache
def _accepted_at(overloads: tuple[Symbol, ...], position: int) -> frozenset[str] | None:
    members: list[str] = []
    for function in overloads:
        positional = [one for one in function.parameters if one[1].startswith("positional") or one[1] == "*"]
        if position < len(positional) or (positional and positional[-1][1] == "*"):
            members += union_members(positional[min(position, len(positional) - 1)][3])
    is_known = members and all(member in _ACCEPTED for member in members)
    return frozenset().union(*(_ACCEPTED[member] for member in members)) if is_known else None


@functools.cache
def fails(use: Use, type_name: str) -> bool:
    sample = SAMPLES[type_name]
    if use[0] == "attribute":
        return not hasattr(sample, use[1]) and use[1] not in _OF_LATER_PYTHONS and not use[1].startswith("__")
    if use[0] == "argument":
        return type_name not in use[2]
    if use[0] != "operand":
        return not hasattr(sample, _METHODS_NEEDED[use[0]])
    _, sign, other, is_left = use
    if sign == "%":  # whether a format fits its values is another rule's question
        return not hasattr(sample, "__mod__")
    if not other:
        return sample is None and (is_left or sign != "+=")
    operands = (sample, SAMPLES[other]) if is_left else (SAMPLES[other], sample)
    try:
        _FUNCTIONS[sign](operands[0][:] if isinstance(operands[0], list) else operands[0], operands[1])
    except TypeError:
        return True
    return False


def described(use: Use) -> str:
    """As a clause."""
    if use[0] == "attribute":
        return f"its `.{use[1]}` is used"
    if use[0] == "argument":
        return f"it is given to `{use[1]}`"
    if use[0] == "operand":
        return f"it is used with `{use[1]}`" + (f" and {with_article(use[2])}" if use[2] else "")
    return f"it is {use[0]}"


def with_article(type_name: str) -> str:
    return "None" if type_name == NONE else f"{'an' if type_name[0] in 'aeiou' else 'a'} `{type_name}`"
