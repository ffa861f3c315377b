"""Wrong numbers and strings, and boundaries that are off by one."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import last_name
from faultlens.repair.mutations.site import EditSite, Mutation, change
from faultlens.repair.mutations.texts import PLACEHOLDER
from faultlens.repair.parsed_source import ATOM, SUM

_MIRRORS = str.maketrans("()[]{}<>+-/\\", ")(][}{><-+\\/")
_SIMILAR_CHARACTERS = ("([{<", ")]}>", " _-", ",.;:")
_SHORT = 12
_MAX_BORROWED = 8
_FEW_SIBLINGS, _FOR_ONE_OF_MANY = 3, 0.3  # in a list, changing an element mostly just hides that it has to go
_PATTERN_SLIPS = (
    (r"(?<!\\)\+", "*"),
    (r"(?<!\\)\*", "+"),
    (r"(?<!\\)[*+](?!\?)", r"\g<0>?"),
    (r"(?<![\\(])\?", ""),
    (r"(?<!\\)\$", r"\\Z"),
    (r"(?<!\\)\.(?![*+])", r"\\."),
    (r"\\[dsw](?![*+?{])", r"\g<0>+"),
    (r" (?![*+?{])", r"\\s+"),
)


def mutations(site: EditSite) -> Iterator[Mutation]:
    for node in site.values:
        value = _literal(node)
        if isinstance(value, bool) or (isinstance(node, ast.Constant) and value is None):
            yield from _truths(site, node, value)
        elif isinstance(value, int | float | str):
            others = _strings(site, node, value) if isinstance(value, str) else _numbers(site, node, value)
            factor = _FOR_ONE_OF_MANY if len(site.siblings(node)) > _FEW_SIBLINGS else 1
            yield from (replace(one, weight=one.weight * factor) for one in others)
        else:
            yield from _off_by_one(site, node)
    for node in site.expressions:
        if isinstance(node, ast.Slice):
            yield from _slices(site, node)


def _literal(node: ast.AST) -> object:
    match node:
        case ast.Constant():
            return node.value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value)):
            return -value
    return None


def _truths(site: EditSite, node: ast.AST, value: bool | None) -> Iterator[Mutation]:
    text = site.text
    if value is None:
        if not isinstance(site.parent(node), ast.Compare):
            for code in ("0", "False", "[]", '""', "True", "-1"):
                yield change("Change a constant", 0.08, text.put(node, code))
        return
    yield change("Change a constant", 0.8, text.put(node, str(not value)))
    yield change("Change a constant", 0.05, text.put(node, "None"))
    alike = [n for n in site.context.nodes if isinstance(_literal(n), bool) and type(site.parent(n)) is type(site.node)]
    if node in alike and len(alike) > 1:
        yield change("Swap True and False", 0.5, *(text.put(other, str(not _literal(other))) for other in alike))


def _numbers(site: EditSite, node: ast.AST, value: float) -> Iterator[Mutation]:
    nearby = [other for other in map(_literal, site.context.nodes) if type(other) in (int, float)]
    options: dict[object, float] = dict.fromkeys(list(dict.fromkeys(nearby))[:_MAX_BORROWED], 0.1)
    usual = [(2, 0.1), (10, 0.05), (-1, 0.1), (value + 2, 0.1), (value - 2, 0.1), (-value, 0.2), (0, 0.3), (1, 0.3)]
    if abs(value) > 4 or isinstance(value, float):
        tenth, half = (value // 10, value // 2) if isinstance(value, int) else (value / 10, value / 2)
        usual += [(value * 10, 0.1), (tenth, 0.1), (value * 2, 0.1), (half, 0.1)]
    for other, weight in [*usual, (value + 1, 0.7), (value - 1, 0.7 if value else 0.4)]:
        other = round(other, 12)
        options[other] = max(weight, options.get(other, 0))
    parent = site.parent(node)
    is_term = isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Add | ast.Sub)
    is_factor = isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Mult | ast.Pow | ast.FloorDiv)
    siblings = site.siblings(node)
    for option, weight in options.items():
        does_nothing = (is_term and option == 0) or (is_factor and option == 1)  # dropping the term says it better
        does_nothing = does_nothing or (option == 0 and _is_start_of_a_range(site, node))
        if option != value and not does_nothing:
            weight *= 0.1 if len(siblings) > _FEW_SIBLINGS and repr(option) in siblings else 1
            yield change("Change a constant", weight, site.text.put(node, repr(option)))


def _is_start_of_a_range(site: EditSite, node: ast.AST) -> bool:
    call = site.parent(node)
    return isinstance(call, ast.Call) and last_name(call) == "range" and call.args[:-1] == [node]


def _strings(site: EditSite, node: ast.AST, value: str) -> Iterator[Mutation]:
    text, code = site.text, site.text.of(node)
    nearby = [other for other in map(_literal, site.context.nodes) if isinstance(other, str) and len(other) <= _SHORT]
    options = dict.fromkeys(list(dict.fromkeys(nearby))[:_MAX_BORROWED], 0.15)
    options |= dict.fromkeys((value.lower(), value.upper(), value.capitalize(), value.strip()), 0.1)
    options |= dict.fromkeys((f"{value} ", f" {value}", f"{value}\n"), 0.05)
    if len(value) <= _SHORT:
        options |= {word: 0.08 for word in site.clues.words if len(word) <= _SHORT}
        options |= {value[:cut] + value[cut + 1 :]: 0.4 / len(value) for cut in range(len(value))}
        options |= {
            other: 0.15 for group in _SIMILAR_CHARACTERS if len(value) == 1 and value in group for other in group
        }
        options |= {value[::-1]: 0.02 if value.isalpha() else 0.1, value.translate(_MIRRORS): 0.4}
        options |= dict.fromkeys(("", " "), 0.4 if len(value) < 2 else 0.05)
    options |= dict.fromkeys(get_close_matches(value, [*site.clues.words, *site.clues.strings], n=3, cutoff=0.7), 0.6)
    for option, weight in options.items():
        if option != value and (PLACEHOLDER.search(option) or not _is_formatted(site, node)):
            quoted = repr(option)
            if code.endswith('"') and '"' not in option and quoted[0] == "'":
                quoted = f'"{quoted[1:-1]}"'
            yield change("Change a string", weight, text.put(node, quoted))
    if code[0] in "rR":
        for pattern, replacement in _PATTERN_SLIPS:
            for found in list(re.finditer(pattern, code))[:_MAX_BORROWED]:
                start = text.start(node) + found.start()
                yield change("Change a pattern", 0.15, Edit(start, start + len(found[0]), found.expand(replacement)))


def _is_formatted(site: EditSite, node: ast.AST) -> bool:
    """With no placeholder left, it would give the test's text whatever the values are."""
    match site.parent(node):
        case ast.Attribute(attr="format"):
            return True
        case ast.BinOp(left, ast.Mod()):
            return left is node
    return False


def _off_by_one(site: EditSite, node: Any) -> Iterator[Mutation]:
    parent, kind = site.parent(node), site.context.kind(node)
    if kind not in ("number", None) or isinstance(parent, ast.Attribute | ast.BoolOp | ast.If | ast.comprehension):
        return
    if isinstance(parent, ast.Subscript) and node is parent.value:
        return
    is_bound = isinstance(parent, ast.Slice) or (isinstance(parent, ast.Call) and last_name(parent) == "range")
    weight = 0.7 if is_bound else 0.4 if isinstance(parent, ast.Subscript) else 0.15 if kind else 0.06
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub) and _literal(node.right) is not None:
        return
    if isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Add | ast.Sub):
        return  # the whole sum gets it
    for offset in ("+ 1", "- 1"):
        yield change("Move a boundary by one", weight, site.text.put(node, f"{site.text.operand(node, SUM)} {offset}"))
    if kind == "number" and not is_bound:
        for factor in ("* 2", "/ 2", "// 2"):
            yield change("Scale a value", 0.02, site.text.put(node, f"{site.text.operand(node, ATOM)} {factor}"))


def _slices(site: EditSite, node: ast.Slice) -> Iterator[Mutation]:
    text = site.text
    lower, upper, step = (text.of(part) if part else "" for part in (node.lower, node.upper, node.step))
    options = [("", upper, step), (lower, "", step), (lower, upper, ""), (upper, lower, step)]
    options += [(lower or "1", upper, step), (lower, upper or "-1", step), (lower, upper, step or "-1")]
    for option in dict.fromkeys(options):
        if option != (lower, upper, step):
            yield change("Change a slice", 0.2, text.overwrite(node, ":".join(option if option[2] else option[:2])))
    if bool(lower) != bool(upper) and not step:
        yield change("Change a slice", 0.1, text.overwrite(node, lower or upper))
