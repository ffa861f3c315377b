"""The built-in type of an expression, where the code alone shows it."""

import ast
import functools
from typing import Any

from faultlens.engine.syntax.scopes import Scope
from faultlens.rules.source.module import SourceModule

_OF_DISPLAYS: dict[type, type] = {
    ast.JoinedStr: str,
    ast.List: list,
    ast.ListComp: list,
    ast.Tuple: tuple,
    ast.Dict: dict,
    ast.DictComp: dict,
    ast.Set: set,
    ast.SetComp: set,
}
_OF_CALLS: dict[str, type] = {
    **{f"builtins.{kind.__name__}": kind for kind in (list, tuple, dict, set, frozenset, bytes, int, float, bool)},
    **dict.fromkeys(("builtins.str", "builtins.repr", "builtins.chr", "builtins.hex", "json.dumps", "os.getcwd"), str),
    **dict.fromkeys(("builtins.len", "builtins.ord"), int),
    **dict.fromkeys(("builtins.sorted", "os.listdir", "glob.glob", "re.findall", "re.split"), list),
    **dict.fromkeys(("base64.b64encode", "base64.b64decode", "binascii.hexlify", "os.urandom", "struct.pack"), bytes),
    "time.time": float,
}
TEXT_TO_TEXT = frozenset(
    """
    capitalize casefold center expandtabs format join ljust lower lstrip removeprefix removesuffix replace rjust rstrip
    strip swapcase title translate upper zfill
    """.split()  # noqa: SIM905
)
_OF_METHODS: dict[tuple[type, str], type] = {
    **{(text, name): text for text in (str, bytes) for name in TEXT_TO_TEXT},
    **{(text, name): list for text in (str, bytes) for name in ("split", "rsplit", "splitlines")},
    **{(kind, "copy"): kind for kind in (list, dict, set)},
    (str, "encode"): bytes,
    (bytes, "decode"): str,
    (dict, "keys"): type({}.keys()),
    (dict, "values"): type({}.values()),
    (dict, "items"): type({}.items()),
}
_MAX_DEPTH = 8


class ExactTypes:
    """For the expressions of one file. A variable has a type if all that its function assigns to it has that type."""

    def __init__(self, module: SourceModule) -> None:
        self._module = module
        self._variables: dict[tuple[Scope, str], type | None] = {}

    def of(self, node: Any, depth: int = 0) -> type | None:
        kind = type(node)
        if kind is ast.Name:
            owner = self._module.scope(node).owner_of(node.id)
            return self._of_variable(owner, node.id, depth) if owner and owner.kind == "function" else None
        if kind is ast.Constant:
            return None if node.value is None or node.value is ... else type(node.value)
        if depth > _MAX_DEPTH:
            return None
        if kind is ast.Call:
            return self._of_call(node, depth)
        if kind is ast.BinOp and isinstance(node.op, ast.Add | ast.Mod):
            left = self.of(node.left, depth + 1)
            is_kept = isinstance(node.op, ast.Mod) or left is self.of(node.right, depth + 1)
            return left if is_kept and left in (str, bytes, list, tuple) else None
        return _OF_DISPLAYS.get(kind)

    def _of_call(self, call: ast.Call, depth: int) -> type | None:
        if (name := self._module.named_calls.get(call)) is not None:
            return _OF_CALLS[name] if name in _OF_CALLS and self._module.sole_meaning(call.func) else None
        if isinstance(call.func, ast.Attribute) and (owner := self.of(call.func.value, depth + 1)):
            return _OF_METHODS.get((owner, call.func.attr))
        return None

    def _of_variable(self, owner: Scope, name: str, depth: int) -> type | None:
        if (owner, name) not in self._variables:
            self._variables[owner, name] = None  # for a variable that is assigned from itself
            found = set()
            for kind, node in owner.bindings[name]:
                value = self._module.assigned_value(node) if kind == "variable" else None
                found.add(self.of(value, depth + 1))
                if None in found:
                    break
            self._variables[owner, name] = found.pop() if len(found) == 1 else None
        return self._variables[owner, name]


@functools.lru_cache(maxsize=1)  # several rules ask about each file in turn
def exact_types(module: SourceModule) -> ExactTypes:
    return ExactTypes(module)
