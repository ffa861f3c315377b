"""Edits that a test's exception asks for: raising or catching one, and setting what was missing."""

import ast
import builtins
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from faultlens.engine.syntax.nodes import FunctionNode, dotted, is_docstring, last_name
from faultlens.repair.mutations.context import Kind
from faultlens.repair.mutations.site import AwaitedError, EditSite, Mutation, change
from faultlens.repair.mutations.statements import can_be_indented, in_a_block, insert_after, insert_before

EMPTY: dict[Kind, str] = {"number": "0", "text": '""', "collection": "[]", "truth": "False"}
_SIMPLE = (ast.Expr, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Return, ast.Delete)


def mutations(site: EditSite) -> Iterator[Mutation]:
    yield from _wider_handlers(site)
    if isinstance(site.node, ast.Raise) and site.node.exc:
        yield from _other_errors(site, getattr(site.node.exc, "func", site.node.exc))
    if site.statement.function and isinstance(site.node, _SIMPLE) and site.text.has_own_lines(site.node):
        yield from _translated(site)
    for node in site.expressions:
        if isinstance(node, ast.Name) and node.id in site.clues.words and "UnboundLocalError" in site.clues.errors:
            yield from _first_values(site, node.id)
        elif isinstance(node, ast.Attribute) and node.attr in site.clues.words and dotted(node.value) == "self":
            yield from _new_attributes(site, node.attr)


def raising(site: EditSite, subject: str | None) -> Iterator[str]:
    """Statements that raise what a test waits for. Unless the test gives the message, it is about the `subject`."""
    for error in site.clues.awaited:
        if name := _spelled(site, error):
            if error.message:
                yield f"raise {name}({json.dumps(error.message, ensure_ascii=False)})"
            else:
                yield f'raise {name}(f"Invalid {subject}: {{{subject}!r}}")' if subject else f"raise {name}"


def _spelled(site: EditSite, error: AwaitedError) -> str | None:
    """As this file can name it."""
    if error.name in site.text.definitions or hasattr(builtins, error.name):
        return error.name
    return next((site.text.of(one) for one in site.text.attributes if one.attr == error.name), None)


def _built_in_errors(site: EditSite) -> list[str]:
    return sorted(name for name in site.clues.errors if hasattr(builtins, name) and name != "AssertionError")


def _wider_handlers(site: EditSite) -> Iterator[Mutation]:
    """A `try` around the statement that lets the failure's exception through."""
    for above in site.context.ancestors(site.node):
        for handler in getattr(above, "handlers", ()):
            if handler.type:
                caught = ", ".join(map(site.text.of, getattr(handler.type, "elts", [handler.type])))
                for name in _built_in_errors(site):
                    edit = site.text.overwrite(handler.type, f"({caught}, {name})")
                    yield change("Catch another exception", 0.6, edit)


def _other_errors(site: EditSite, raised: ast.expr) -> Iterator[Mutation]:
    for error in site.clues.awaited:
        if last_name(raised) in site.clues.errors and (name := _spelled(site, error)):
            yield change("Raise another exception", 1.5, site.text.overwrite(raised, name))


def _translated(site: EditSite) -> Iterator[Mutation]:
    """The statement lets one exception out, and a test waits for another."""
    if not can_be_indented(site.node) or "error" in site.context.locals:
        return
    subject = next((node.id for node in site.values if getattr(node, "id", None) in site.at_hand), None)
    for name in _built_in_errors(site):
        for statement in raising(site, subject):
            handler = [f"except {name} as error:", f"{site.text.indent_step}{statement} from error"]
            yield change("Turn one exception into another", 0.25, in_a_block(site, site.node, "try:", handler))


def _first_values(site: EditSite, name: str) -> Iterator[Mutation]:
    function: Any = site.statement.function and site.statement.function.node
    first = next((one for one in function.body if not is_docstring(one)), None) if function else None
    if first and site.text.has_own_lines(first):
        kind = site.context.kind_of_name(name)
        for value, weight in {"None": 0.5, **({EMPTY[kind]: 0.8} if kind else {})}.items():
            yield change("Give a variable a first value", weight, insert_before(site, first, [f"{name} = {value}"]))


def _new_attributes(site: EditSite, name: str) -> Iterator[Mutation]:
    methods = getattr(site.text.parents.get(site.context.node), "body", ())
    start = next((one for one in methods if isinstance(one, FunctionNode) and one.name == "__init__"), None)
    if "AttributeError" not in site.clues.errors or not start or not site.text.has_own_lines(last := start.body[-1]):
        return
    given = [one.arg for one in (*start.args.args, *start.args.kwonlyargs) if one.arg == name.lstrip("_")]
    for value, weight in ({"None": 0.3, "False": 0.1, "[]": 0.1, "{}": 0.1} | dict.fromkeys(given, 2.0)).items():
        edit = insert_after(site, last, [f"self.{name} = {value}"])
        yield replace(change("Set an attribute in __init__", weight, edit), line=last.lineno)
