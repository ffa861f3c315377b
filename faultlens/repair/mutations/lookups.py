"""Defaults and look-ups that mistake an empty value for a missing one, or the reverse, and missing keys."""

import ast
from collections.abc import Iterator

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import dotted, is_none, text_of
from faultlens.repair.mutations.site import EditSite, Mutation, change
from faultlens.repair.parsed_source import ATOM, BIT_OR, OR, TEST

_MAX_KEYS = 3


def mutations(site: EditSite) -> Iterator[Mutation]:
    text = site.text
    for node in site.expressions:
        match node:
            case ast.BoolOp(ast.Or(), [value, default]) if (
                dotted(value) and not is_none(default) and not _is_tested(site, node)
            ):
                code = f"{text.of(value)} if {text.of(value)} is not None else {text.operand(default, TEST)}"
                yield change("Test for None, not emptiness", 0.6, text.put(node, code))
            case ast.Call(ast.Attribute(whole, "get"), [key], []) if node in site.conditions:
                code = f"{text.operand(key, BIT_OR)} in {text.operand(whole, BIT_OR)}"
                yield change("Test for a key, not its value", 0.6, text.put(node, code))
            case ast.Call(ast.Attribute(_, "get"), [key, default], []):
                code = f"{text.of(node.func)}({text.of(key)}) or {text.operand(default, OR)}"
                yield change("Use a default for empty values too", 0.4, text.put(node, code))
            case ast.Subscript(whole, key, ast.Load()) if "KeyError" in site.clues.errors and not isinstance(
                key, ast.Slice
            ):
                for fallback in ("", ", 0"):
                    code = f"{text.operand(whole, ATOM)}.get({text.operand(key, TEST)}{fallback})"
                    yield change("Allow for a missing key", 0.4, text.put(node, code))
            case ast.Dict(keys=[_, *_]):
                yield from _more_keys(site, node)
    match site.node:
        case ast.Assign([ast.Subscript(whole, ast.Name() | ast.Constant() as key)], value):
            code = f"{text.operand(whole, ATOM)}.setdefault({text.of(key)}, {text.operand(value, TEST)})"
            yield change("Keep a value that is there", 0.25, text.overwrite(site.node, code))


def _is_tested(site: EditSite, node: ast.AST) -> bool:
    return node is getattr(site.parent(node), "test", None)


def _more_keys(site: EditSite, node: ast.Dict) -> Iterator[Mutation]:
    """One that a failure names, with the variable or attribute of that name."""
    text, present = site.text, set(map(text_of, node.keys))
    known = {name: name for name in site.at_hand} | {
        one.attr.lstrip("_"): text.of(one) for one in text.attributes if dotted(one.value) in site.at_hand
    }
    end, first = text.end_with_brackets(node.values[-1], node), node.keys[0]
    has_a_line_each = first is not None and first.lineno > node.lineno
    gap = f"\n{text.indent(first)}" if has_a_line_each else " "
    for word in [word for word in site.clues.words if word in known and word not in present][:_MAX_KEYS]:
        yield change("Add an element", 0.8, Edit(end, end, f',{gap}"{word}": {known[word]}'))
