"""Finds the lines whose result may depend on the order of a set, or on the hash of a string."""

import ast
import re
from collections.abc import Set

from faultlens.engine.syntax.outline import header_nodes, python_outline
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource

# Most files are ruled out by these two, without being parsed.
_MAY_MAKE_A_SET = re.compile(r"(?<![\w.])(?:set|frozenset|hash)\(|\.keys\(\) [-&|^]|(?:[=(]|in|return) ?\{[^:{}]+\}")
_MAY_SHOW_ORDER = re.compile(
    r"\b(?:for|list|tuple|iter|enumerate|zip|map|str|repr|join|extend|pop|key|hash)\b|[*{]|,.*="
)
_SET_METHODS = frozenset({"union", "intersection", "difference", "symmetric_difference", "copy"})
_KEEP_ORDER = frozenset({"list", "tuple", "iter", "enumerate", "zip", "map", "str", "repr", "join", "extend"})
_BUILD_IN_ORDER = frozenset({"append", "extend", "insert", "write", "print"})
_LOSE_ORDER = frozenset({"sorted", "set", "frozenset", "sum", "any", "all", "min", "max", "len"})


def lines_that_show_set_order(snapshot: Snapshot, path: str, among: Set[int]) -> set[int]:
    """Within the file, sets are followed through the names of variables, attributes and functions."""
    try:
        source = snapshot.source(path)
        lines = {number for number in among if _MAY_SHOW_ORDER.search("".join(source.lines[number - 1 : number]))}
        if not lines or not _MAY_MAKE_A_SET.search(source.text):
            return set()
        outline = python_outline(source)
    except (UnusableSource, SyntaxError):
        return set()
    sets: set[str] = set()
    # A function may use a name that is set further down, at the top level.
    for statement in sorted(outline.statements, key=lambda statement: statement.function is not None):
        match statement.node:
            case (
                ast.Assign(targets=[target, *_], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value)
            ):
                if _is_set(value, sets):
                    sets.add(_last_name(target))
            case ast.FunctionDef(name=name, body=[*_, ast.Return(value=result)]) if _is_set(result, sets):
                sets.add(name)
    sets.discard("")
    statements = {outline.at_line[line] for line in lines if line in outline.at_line}
    holders = {statement.parent for statement in statements if statement.parent and statement.parent.end_line in lines}
    nodes = [node for statement in statements | holders for node in header_nodes(statement.node)]
    calls = (node for node in nodes if isinstance(node, ast.Call) and _last_name(node.func) in _LOSE_ORDER)
    harmless: set[ast.AST] = {argument for call in calls for argument in call.args}
    in_reach = [(line, node) for node in nodes if (line := getattr(node, "lineno", 0)) in lines]
    return {line for line, node in in_reach if node not in harmless and _shows_order(node, sets)}


def _shows_order(node: ast.AST, sets: set[str]) -> bool:
    match node:
        case ast.For(iter=value):
            return _is_set(value, sets) and any(map(_depends_on_turn, ast.walk(node)))
        case ast.Starred(value=value) | ast.FormattedValue(value=value):
            return _is_set(value, sets)
        case ast.ListComp(generators=loops) | ast.GeneratorExp(generators=loops):
            return any(_is_set(loop.iter, sets) for loop in loops)
        case ast.Assign(targets=[ast.Tuple() | ast.List()], value=value):
            return _is_set(value, sets)
        case ast.BinOp(left=ast.Call(func=ast.Name(id="hash")), op=ast.Mod() | ast.BitAnd()):
            return True
        case ast.Call(func=ast.Attribute(value=value, attr="pop"), args=[]):
            return _is_set(value, sets)
        case ast.Call(func=function, args=arguments, keywords=keywords):
            breaks_ties = _last_name(function) in ("sorted", "min", "max") and any(k.arg == "key" for k in keywords)
            return (breaks_ties or _last_name(function) in _KEEP_ORDER) and any(_is_set(a, sets) for a in arguments)
    return False


def _depends_on_turn(node: ast.AST) -> bool:
    """Whether this part of a loop may give another result if the items come in another order."""
    if isinstance(node, ast.Call):
        return _last_name(node.func) in _BUILD_IN_ORDER
    return isinstance(node, ast.Return | ast.Break | ast.Yield | ast.AugAssign)


def _is_set(node: ast.expr | None, sets: set[str]) -> bool:
    match node:
        case ast.Set() | ast.SetComp() | ast.Call(func=ast.Name(id="set" | "frozenset")):
            return True
        case ast.Call(func=ast.Attribute(value=value, attr=method)) if method in _SET_METHODS:
            return _is_set(value, sets)
        case ast.BinOp(left=left, right=right):
            has_keys = any(isinstance(side, ast.Call) and _last_name(side.func) == "keys" for side in (left, right))
            return has_keys or _is_set(right, sets) or (not isinstance(left, ast.BinOp) and _is_set(left, sets))
        case ast.Call(func=function):
            return _last_name(function) in sets
    return node is not None and _last_name(node) in sets


def _last_name(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""
