"""The origins of text and paths that are made from other values."""

import ast
import re
from collections.abc import Sequence
from typing import Any

from faultlens.engine.syntax.nodes import key_of, last_name, text_of
from faultlens.rules.source.module import SourceModule
from faultlens.rules.taint import library, marks
from faultlens.rules.taint.origins import Origins, marked, merged, picked, stored_under

_CLEANED_BY_REPLACING = {"'": marks.SQL | marks.COMMAND, '"': marks.SQL, "/": marks.PATH, "..": marks.PATH}


def joined(module: SourceModule, parts: Sequence[Any], origins: Sequence[Origins], *, is_path: bool = False) -> Origins:
    """For what is put together from these parts, in this order."""
    if not any(origins):
        return ()
    if any(isinstance(part, ast.List | ast.Tuple) for part in parts):
        return merged([origins[0], *(stored_under(later, None) for later in origins[1:])])
    around = marks.of_surroundings(" ".join(filter(None, map(text_of, parts))))
    is_under_folder = _starts_a_name(parts, is_path) and _is_fixed(module, parts[0], 0)
    first = around | (marks.AS_A_SETTING if is_path else 0)
    later = around | marks.SPLICED | (marks.UNDER_A_FOLDER if is_under_folder else 0)
    return merged([marked(origins[0], first), *(marked(part, later) for part in origins[1:])])


def _starts_a_name(parts: Sequence[Any], is_path: bool) -> bool:
    """In `notes/release-{x}`, a `..` in x is only part of a file's name."""
    start = text_of(parts[0])
    return is_path or start is None or re.search(r"/(?:$|[%{])", start) is not None


def _is_fixed(module: SourceModule, node: ast.AST | None, depth: int) -> bool:
    """Whether it is a literal, a constant, or a path that starts with one."""
    if text_of(node) is not None or last_name(node).isupper():
        return True
    if isinstance(node, ast.Name) and len(bindings := module.bindings(node)) == 1:
        node = module.assigned_value(bindings[0].node)
    elif isinstance(node, ast.Call) and module.named_calls.get(node) in library.PATH_JOINERS and node.args:
        node = node.args[0]
    else:
        node = node.left if isinstance(node, ast.BinOp) else None
    return node is not None and depth < 5 and _is_fixed(module, node, depth + 1)


def formatted(module: SourceModule, template: ast.expr, own: Origins, values: Sequence[Origins]) -> Origins:
    """For `template % values` and `template.format(values)`."""
    if not any(values):
        return marked(own, 0)
    if isinstance(template, ast.Name) and len(bindings := module.bindings(template)) == 1:
        template = module.assigned_value(bindings[0].node) or template
    text = text_of(template)
    if text is not None and not any(slot in text for slot in ("%s", ")s", "%r", "{")):
        return ()  # only numbers fit
    is_at_start = text is not None and text.startswith(("%", "{")) and text.count(text[0]) == 1
    return joined(module, [template], [merged(values)] if is_at_start else [own, *values])


def of_method(
    module: SourceModule, call: Any, receiver: Origins, positional: list[Origins], keywords: dict[Any, Origins]
) -> Origins:
    """What the result of a method of a string, a path or a container holds."""
    owner, method = call.func.value, call.func.attr
    if method == "format":
        return formatted(module, owner, receiver, [*positional, *keywords.values()])
    if method == "join" and len(positional) == 1:
        return merged([marked(receiver, 0), marked(positional[0], marks.SPLICED)])
    if method == "joinpath":
        return joined(module, [owner, *call.args], [receiver, *positional], is_path=True)
    if method in ("get", "pop") and call.args:
        return merged([picked(receiver, key_of(call.args[0])), *positional[1:2]])
    if method == "replace" and len(positional) >= 2:
        cleaned = _CLEANED_BY_REPLACING.get(text_of(call.args[0]) or "", 0)
        return merged([marked(receiver, cleaned), marked(positional[1], marks.SPLICED)])
    return stored_under(receiver, None) if method in library.CARRYING_METHODS else ()
