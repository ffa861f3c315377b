"""The wrong variable, attribute or expression, where the right one is close at hand."""

import ast
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import combinations
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import dotted
from faultlens.repair.mutations.context import WORD
from faultlens.repair.mutations.site import EditSite, Mutation, change
from faultlens.repair.parsed_source import ATOM, PRODUCT, SUM

_MAX_VARIABLES = 12
_MAX_BORROWED = 10
_MAX_BORROWED_LENGTH = 40


def mutations(site: EditSite) -> Iterator[Mutation]:
    names = [node for node in site.expressions if isinstance(node, ast.Name) and node.id not in ("self", "cls")]
    undefined = site.clues.words if "NameError" in site.clues.errors else ()
    variables = [node for node in names if node.id in site.context.locals or node.id in undefined]
    for node in variables:
        yield from _other_variables(site, node, variables)
    yield from _exchanged(site, variables)
    for node in site.expressions:
        is_variable = isinstance(node, ast.Name) and (node.id in site.at_hand or node in variables)
        if is_variable and isinstance(node.ctx, ast.Load):
            yield from _mistaken_for_self(site, node)
    for node in site.expressions:
        if isinstance(node, ast.Attribute):
            yield from _other_attributes(site, node)
        elif isinstance(node, ast.Name) and node.id not in site.context.locals:
            yield from _other_globals(site, node)
    for node in site.values:
        yield from _other_values(site, node)


def _likeness(one: str, other: str) -> float:
    return 0.7 + SequenceMatcher(None, one, other).ratio()


def _other_variables(site: EditSite, node: ast.Name, variables: list[ast.Name]) -> Iterator[Mutation]:
    context, text = site.context, site.text
    others = [name for name in context.variables(node) if name != node.id][:_MAX_VARIABLES]
    uses = [other for other in variables if other.id == node.id]
    is_target = isinstance(node.ctx, ast.Store) and not isinstance(site.node, ast.AugAssign)
    member = getattr(site.parent(node), "attr", None)
    owners = {getattr(other.value, "id", None) for other in text.attributes if other.attr == member}
    for position, name in enumerate(others):
        has_no_such_member = member and name not in owners and not context.kind_of_name(name)
        weight = (
            (0.2 if has_no_such_member else 0.7)
            * context.fit(context.kind(node), context.kind_of_name(name))
            * _likeness(node.id, name)
        )
        weight *= (0.3 if is_target else 1) * (0.1 if name in site.siblings(node) else 1) / (1 + position / 4)
        yield change("Use another variable", weight, text.overwrite(node, name))
        if len(uses) > 1 and node is uses[0]:
            yield change("Use another variable", weight * 0.6, *(text.overwrite(use, name) for use in uses))


def _mistaken_for_self(site: EditSite, node: ast.Name) -> Iterator[Mutation]:
    """Or `self` for another variable. That is likely where the file never reads the attribute on what is there."""
    text, own = site.text, site.at_hand.intersection(("self", "cls"))
    member = getattr(site.parent(node), "attr", None)
    reads = [one.value for one in text.attributes if one.attr == member and one.value is not node]
    owners = set(map(dotted, reads))
    for position, name in enumerate(site.context.variables(node)[:_MAX_VARIABLES] if node.id in own else sorted(own)):
        if member is None:
            weight = 0.4 if node.id in own else 0.15
        elif name in owners:
            weight = 0.2 if node.id in owners else 1.0
        else:
            weight = 0.02 if node.id in owners else 0.25
        yield change("Use another variable", weight / (1 + position / 4), text.overwrite(node, name))


def _exchanged(site: EditSite, variables: list[ast.Name]) -> Iterator[Mutation]:
    names = list(dict.fromkeys(node.id for node in variables))[:6]
    for one, other in combinations(names, 2):
        partner = {one: other, other: one}
        weight = 0.25 * site.context.fit(site.context.kind_of_name(one), site.context.kind_of_name(other))
        edits = [site.text.overwrite(node, partner[node.id]) for node in variables if node.id in partner]
        yield change("Swap two variables", weight, *edits)


def _other_attributes(site: EditSite, node: ast.Attribute) -> Iterator[Mutation]:
    """Those that the file uses on the same object, and in the same way: called or not."""
    text, owner = site.text, site.text.of(node.value)

    def is_called(attribute: ast.AST) -> bool:
        return attribute is getattr(site.parent(attribute), "func", None)

    others = {
        other.attr
        for other in text.attributes
        if other.attr != node.attr and is_called(other) == is_called(node) and text.of(other.value) == owner
    }
    end = text.end(node)
    for position, name in enumerate(sorted(others, key=lambda name: (-_likeness(node.attr, name), name))[:8]):
        weight = 0.25 * _likeness(node.attr, name) / (1 + position / 2)
        yield change("Use another attribute", weight, Edit(end - len(node.attr), end, name))
    if isinstance(node.value, ast.Attribute):
        yield change("Drop an attribute", 0.12, text.put(node.value, text.of(node.value.value)))
    if owner in ("self", "cls") and node.attr.lstrip("_") in site.context.locals and isinstance(node.ctx, ast.Load):
        yield change("Use another variable", 0.5, text.put(node, node.attr.lstrip("_")))


def _other_globals(site: EditSite, node: ast.Name) -> Iterator[Mutation]:
    defined = site.text.definitions
    if node.id in defined:
        others = [name for name, kind in defined.items() if kind is defined[node.id] and name != node.id]
        for position, name in enumerate(sorted(others, key=lambda name: (-_likeness(node.id, name), name))[:6]):
            weight = 0.25 * _likeness(node.id, name) / (1 + position / 2)
            yield change("Use another name of the module", weight, site.text.overwrite(node, name))


def _other_values(site: EditSite, node: Any) -> Iterator[Mutation]:
    context, text = site.context, site.text
    kind, parent = context.kind(node), site.parent(node)
    if kind == "truth" or (isinstance(node, ast.Name) and node.id not in context.locals):
        return
    variables = context.variables(node)
    is_small = isinstance(node, ast.Name | ast.Constant)
    for position, name in enumerate(variables[:_MAX_VARIABLES]):
        other, nearness = context.kind_of_name(name), 1 / (1 + position / 4)
        if not isinstance(node, ast.Name):
            weight = (0.15 if is_small else 0.1) * context.fit(kind, other) * nearness
            yield Mutation("Use a variable", weight, (text.put(node, name),), removes=not (is_small or dotted(node)))
        if kind in ("number", None) and other in ("collection", "text"):
            yield change("Use a length", (0.1 if kind else 0.03) * nearness, text.put(node, f"len({name})"))
        if other in ("number", None) and kind in ("collection", "text") and isinstance(node, ast.Name):
            for part in (f"{name}:", f":{name}", name):
                yield change("Take a part", 0.04 * nearness, text.put(node, f"{node.id}[{part}]"))
        if other in ("collection", "text") and kind == "number" and isinstance(node, ast.Name):
            yield change("Take a part", 0.05 * nearness, text.put(node, f"{name}[{node.id}]"))
        if kind in ("number", None) and other in ("number", None) and not isinstance(parent, ast.BinOp | ast.Attribute):
            for symbol, level in (("+", SUM), ("-", SUM), ("*", PRODUCT), ("%", PRODUCT), ("/", PRODUCT)):
                weight = (0.025 if level == SUM else 0.012) * context.fit(kind, other) * nearness
                yield change("Add a term", weight, text.put(node, f"{text.operand(node, level)} {symbol} {name}"))
    for code, borrowed in _borrowed(site, node, variables):
        yield change("Use another expression", 0.07 * context.fit(kind, context.kind(borrowed)), text.put(node, code))
    if isinstance(node, ast.Name):
        for name in {other.attr for other in text.attributes if getattr(other.value, "id", "") == "self"}:
            if name.lstrip("_") == node.id:
                yield change("Use another variable", 0.3, text.put(node, f"self.{name}"))
    elif kind in ("number", None) and not is_small and isinstance(parent, ast.Assign | ast.Return):
        for code in ("0", "1", "None"):
            yield Mutation("Use a constant", 0.02, (text.put(node, code),), removes=True)
    if kind == "collection" and isinstance(parent, ast.Return | ast.Assign):
        for index in ("0", "-1"):
            yield change("Take a part", 0.04, text.put(node, f"{text.operand(node, ATOM)}[{index}]"))


def _borrowed(site: EditSite, node: Any, variables: list[str]) -> list[tuple[str, ast.AST]]:
    """Short expressions from elsewhere in the function, those most like the node first."""
    context, own = site.context, site.text.of(node)
    unset = context.locals.difference(variables, ("self", "cls"))
    found: dict[str, ast.AST] = {}
    for other in context.nodes:
        is_value = isinstance(other, ast.Call | ast.BinOp | ast.Subscript | ast.Attribute)
        if is_value and not isinstance(site.parent(other), ast.Expr | ast.Raise):
            code = site.text.of(other)
            is_usable = len(code) <= _MAX_BORROWED_LENGTH and unset.isdisjoint(WORD.findall(code))
            if is_usable and other is not getattr(site.parent(other), "func", None) and code != own:
                found.setdefault(code, other)
    words = set(WORD.findall(own))
    return sorted(found.items(), key=lambda item: -len(words.intersection(WORD.findall(item[0]))))[:_MAX_BORROWED]
