"""The rule for a collection that loses items while a loop walks it."""

import ast
from collections.abc import Iterator
from typing import Any

from faultlens.engine.syntax.nodes import dotted, last_name
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.certainty import statements_in
from faultlens.rules.source.exact_types import exact_types
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule, begins


def check(module: SourceModule) -> Iterator[Problem]:
    removals: list[tuple[Any, Any, Any]] = [
        (call, call.func.value, call.args[0])
        for call in module.nodes(ast.Call)
        if isinstance(call.func, ast.Attribute) and call.func.attr in ("remove", "pop", "discard") and call.args
    ]
    for statement in module.nodes(ast.Delete):
        removals += [(statement, one.value, one.slice) for one in statement.targets if isinstance(one, ast.Subscript)]
    for node, collection, item in removals:
        if isinstance(item, ast.Name) and (name := dotted(collection)):
            loop = next((one for one in module.ancestors(node) if _walks(module, one, name, item.id)), None)
            if loop and _goes_on(module, loop, node) and node.lineno not in guarded_lines(module, "RuntimeError"):
                yield Problem(node, f"`{name}` loses an item while line {loop.lineno} loops over it; loop over a copy")


def _walks(module: SourceModule, loop: ast.AST, collection: str, item: str) -> bool:
    if not isinstance(loop, ast.For):
        return False
    walked, first = loop.iter, getattr(loop.target, "elts", [loop.target])[:1]
    if isinstance(walked, ast.Call) and module.named_calls.get(walked) == "builtins.enumerate" and walked.args:
        walked, first = walked.args[0], getattr(loop.target, "elts", [])
    elif isinstance(walked, ast.Call) and isinstance(walked.func, ast.Attribute):
        # The views of a class of the project's own may well be copies.
        is_view = walked.func.attr == "items" and collection != "self" and not walked.args
        return is_view and dotted(walked.func.value) == collection and item in map(dotted, first)
    # Other objects may walk a copy of themselves. A class's own attribute is nearly always a plain collection.
    is_plain = collection.rpartition(".")[0] == "self" or exact_types(module).of(walked) in (dict, set)
    return is_plain and dotted(walked) == collection and item in map(dotted, first)


def _goes_on(module: SourceModule, loop: ast.For, removal: ast.AST) -> bool:
    later = [
        one
        for one in statements_in(loop.body)
        if hasattr(one, "lineno") and begins(one) >= begins(module.statement(removal))
    ]
    is_left = any(isinstance(one, ast.Break | ast.Return | ast.Raise) for one in later)
    is_refilled = any(last_name(getattr(one, "value", None)) == "insert" for one in later)
    return not (is_left or is_refilled) and module.scope(removal) is module.scope(loop)


RULE = Rule(
    name="changed-while-looping",
    severity="error",
    summary="A loop removes items from the collection that it walks.",
    explanation="""
        A list then skips the item after each one that is removed, and a dictionary or a set raises `RuntimeError`.
        Loop over `list(items)`, or build a new collection. A loop that ends after the removal is left alone.

        It is off by default, since about half of its findings do no harm: often only one item is ever removed.
    """,
    check=check,
    default=False,
    twins=("B909", "PLE4703"),
    examples=[
        Example("""
            def drop_empty(stock):
                for name, count in stock.items():
                    if count == 0:
                        del stock[name]  # flagged
        """),
        Example("""
            def drop_first_empty(shelves):
                for shelf in shelves:
                    if not shelf:
                        shelves.remove(shelf)
                        break
        """),
    ],
)
