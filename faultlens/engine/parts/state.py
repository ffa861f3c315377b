"""How a function's body keeps state beyond one call: what it caches, and which shared values it changes."""

import ast
from collections.abc import Iterator, Sequence

from faultlens.engine.syntax.nodes import FunctionNode, last_name, text_of

# The lines that ask whether a cache is filled, fill it, and end the work for it; whether it has keys; and whether it
# belongs to an object that the function was given, such as `self`.
CacheWrite = tuple[int, int, int, bool, bool]

_MUTATORS = frozenset(
    {"add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove", "setdefault", "update"}
)
_CONTAINERS = (ast.Dict, ast.List, ast.DictComp, ast.ListComp)
_NEW_CONTAINERS = frozenset({"dict", "list", "defaultdict", "OrderedDict", "Counter", "copy", "deepcopy"})


def cache_writes(function: FunctionNode, nodes: Sequence[ast.AST]) -> tuple[CacheWrite, ...]:
    """The assignments to a place that outlives the call, where the body first asks whether it is filled."""
    assignments = [(target, node) for node in nodes if isinstance(node, ast.Assign) for target in node.targets]
    asked = {name: getattr(node, "lineno", 0) for node in reversed(nodes) for name in _asked_about(node)}
    made_here: set[str] = set()
    for target, node in assignments:
        if isinstance(target, ast.Name):
            if target.id in asked:
                asked.setdefault(_place_name(node.value), asked[target.id])
            if isinstance(node.value, _CONTAINERS) or _is_call_of(node.value, _NEW_CONTAINERS):
                made_here.add(target.id)
    declared = _declared_outside(nodes)
    own = _local_names(function, nodes) - declared
    read = {_place_name(node) for node in nodes if _reads_an_entry(node)}
    writes = []
    for target, node in assignments:
        name, has_keys = _place_name(target), isinstance(target, ast.Subscript)
        if isinstance(target, ast.Name):
            outlives = name in declared
        else:
            outlives = name not in made_here - declared and not isinstance(node.value, ast.Constant)
        if name and outlives and asked.get(name, node.lineno + 1) <= node.lineno and (name in read or not has_keys):
            # A flag or an empty container may be stored first, and the work done afterwards.
            blocks = (one for one in nodes if isinstance(one, ast.If) and one.lineno == asked[name])
            last = max(one.end_lineno or 0 for one in (node, *blocks))
            writes.append((asked[name], node.lineno, last, has_keys, not own.isdisjoint(_steps(target)[:1])))
    return tuple(writes)


def _reads_an_entry(node: ast.AST) -> bool:
    return (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load)) or _is_call_of(node, frozenset({"get"}))


def _asked_about(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Compare(left, [ast.Is() | ast.IsNot()], _):
            yield _place_name(left)
        case ast.Compare(_, [ast.In() | ast.NotIn()], [container]):
            yield _place_name(container)
        case ast.If(test) | ast.UnaryOp(ast.Not(), test) | ast.BoolOp(_, [test, *_]):
            yield _place_name(test)
        case ast.Call(ast.Attribute(container, "get")):
            yield _place_name(container)
        case ast.Call(ast.Name("hasattr" | "getattr"), [_, attribute, *_]):
            yield f".{text_of(attribute)}"
        case ast.Try([ast.Return(value) | ast.Assign(_, value), *_]):
            yield _place_name(value)


def _place_name(node: ast.AST | None) -> str:
    """`cache` for `cache[key]` and `cache.get(key)`, and `.cache` for `self.cache`."""
    while isinstance(node, ast.Subscript):
        node = node.value
    if isinstance(node, ast.Call):
        return _place_name(node.func.value) if isinstance(node.func, ast.Attribute) and node.func.attr == "get" else ""
    return f".{node.attr}" if isinstance(node, ast.Attribute) else last_name(node)


def _is_call_of(node: ast.AST, names: frozenset[str]) -> bool:
    return isinstance(node, ast.Call) and last_name(node) in names


def shared_writes(function: FunctionNode, nodes: Sequence[ast.AST]) -> frozenset[str]:
    """The values of modules and classes that it assigns or changes, as in `RATES`, `cls.count` or `os.environ`."""
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    own = _local_names(function, nodes) - declared
    aliases = {
        target.id: _steps(node.value)
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Name | ast.Attribute)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    written = set(declared)
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            steps = _steps(node)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _MUTATORS:
            steps = _steps(node.func.value)
        else:
            continue
        steps[:1] = aliases.get(steps[0], steps[:1]) if steps else []
        if steps and steps[0] not in own and steps != ["os"]:  # `os.remove` is no method of a collection
            written.add(".".join(steps[:2]))
    return frozenset(written)


def _local_names(function: FunctionNode, nodes: Sequence[ast.AST]) -> set[str]:
    """Without `cls`, which is shared."""
    names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return (names | {node.arg for node in (*ast.walk(function.args), *nodes) if isinstance(node, ast.arg)}) - {"cls"}


def _steps(node: ast.AST) -> list[str]:
    """`["a", "b"]` for `a.b[key]`. Empty unless it starts at a name."""
    steps: list[str] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        steps[:0] = [node.attr] if isinstance(node, ast.Attribute) else []
        node = node.value
    return [node.id, *steps] if isinstance(node, ast.Name) else []


def _declared_outside(nodes: Sequence[ast.AST]) -> set[str]:
    return {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
