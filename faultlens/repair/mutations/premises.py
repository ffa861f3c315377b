"""Conditions and values that could be written at a statement, for recorded values to choose among.

None calls code of the project, except tests such as `is_valid()` that the file makes already.
"""

import ast
import re
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

from faultlens.engine.syntax.nodes import dotted, last_name
from faultlens.execution.probe.faultlens_probe.alternatives import TODAY
from faultlens.repair.mutations.conditions import COMPARING
from faultlens.repair.mutations.context import WORD
from faultlens.repair.mutations.site import EditSite
from faultlens.repair.parsed_source import NOT

_MAX_SUBJECTS, _MAX_MEMBERS, _MAX_BORROWED = 8, 12, 20
_FOR_UNREAD_STATE = 0.25  # an attribute of `self` that the statement does not read
_TYPES = {"str": 0.6, "bytes": 0.3, "list": 0.3, "dict": 0.3, "tuple": 0.2, "int": 0.2, "bool": 0.15, "float": 0.15}
_TESTS = [  # as it is, its opposite, and how usual it is
    ("{} is None", "{} is not None", 1.0),
    ("{}", "not {}", 0.9),
    ("{} < 0", "{} >= 0", 0.25),
    ("{} > 0", "{} <= 0", 0.25),
    ("{} == 0", "{} != 0", 0.2),
    ("{} < 2", "{} >= 2", 0.05),
    ("{} is self", "{} is not self", 0.1),
    ('{} == ""', '{} != ""', 0.15),
    ("len({}) > 1", "len({}) <= 1", 0.12),
    ("callable({})", "not callable({})", 0.08),
    ("isinstance({}, type)", "not isinstance({}, type)", 0.1),
]
_CONVERSIONS = {
    **dict.fromkeys(("{}.lower()", "{}.strip()", "{}.upper()"), 0.6),
    **dict.fromkeys(("{}.rstrip()", "{}.lstrip()", "str({})", "int({})", "list({})", "tuple({})"), 0.3),
    **dict.fromkeys(("{} or 0", '{} or ""', "{} or []", "{} or {{}}", "{} or ()", "max(0, {})", "abs({})"), 0.3),
    **dict.fromkeys(("float({})", "bool({})", "sorted({})", "dict({})", "set({})", "{} or None"), 0.15),
}
_ONLY_ASKS = re.compile(
    r"_*(?:is|has)[_A-Z]\w*|is(?:instance|subclass|digit|alpha|alnum|space|upper|lower|identifier)|hasattr"
    r"|startswith|endswith|len|callable|lower|upper|strip"
)
_HAS_EFFECTS = (ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom)


class Premise(NamedTuple):
    """A condition."""

    code: str
    opposite: str
    weight: float


def subjects(site: EditSite, place: Any) -> dict[str, float]:
    """The values that new code may use. One that the statement does not read mostly singles out a test by chance."""
    variables = site.context.variables(place)
    read = [code for node in site.values if (code := dotted(node)) and code.partition(".")[0] in (*variables, "self")]
    read += [site.text.of(node) for node in site.values if _is_a_lookup(node)]
    in_its_blocks = set(WORD.findall(site.text.of(site.node)))
    found = {name: 0.7 if name in in_its_blocks else 0.35 for name in variables[:_MAX_SUBJECTS]}
    found |= dict.fromkeys(read[:_MAX_SUBJECTS], 1.0)
    if lacking := _lacking_an_attribute(site).intersection(found):
        return {code: 1.5 if code in lacking else 0.4 * weight for code, weight in found.items()}
    return found


def _lacking_an_attribute(site: EditSite) -> set[str | None]:
    """The values on which the statement reads an attribute that a failure has missed."""
    missed = site.clues.words if "AttributeError" in site.clues.errors else ()
    reads = (node for node in site.expressions if isinstance(node, ast.Attribute) and node.attr in missed)
    return {dotted(node.value) for node in reads}


def _is_a_lookup(node: ast.AST) -> bool:
    is_plain = isinstance(node, ast.Subscript) and dotted(node.value) is not None and node.lineno == node.end_lineno
    return is_plain and _only_asks(node)


def _only_asks(node: ast.AST) -> bool:
    """Whether it can be evaluated once more, with nothing changed by that."""
    return all(
        _ONLY_ASKS.fullmatch(last_name(one)) if isinstance(one, ast.Call) else not isinstance(one, _HAS_EFFECTS)
        for one in ast.walk(node)
    )


def premises(site: EditSite, place: Any) -> list[Premise]:
    found: dict[str, Premise] = {}
    for premise in _all_premises(site, place):
        if premise.weight > getattr(found.get(premise.code), "weight", 0):
            found[premise.code] = premise
    return list(found.values())


def _all_premises(site: EditSite, place: Any) -> Iterator[Premise]:
    known, types = subjects(site, place), _types(site)
    missing = (
        [word for word in site.clues.words if word.isidentifier()] if "AttributeError" in site.clues.errors else []
    )
    for code, weight in known.items():
        yield from (
            Premise(test.format(code), opposite.format(code), weight * usual) for test, opposite, usual in _TESTS
        )
        yield from (_plain(f"isinstance({code}, {name})", weight * usual) for name, usual in types.items())
        yield from (_plain(f'hasattr({code}, "{name}")', weight * 0.5) for name in missing[:4])
    for owner in ("self", *known):
        yield from (_plain(code, known.get(owner, _FOR_UNREAD_STATE) * 0.3) for code in _members(site, owner))
    for one, other in combinations([code for code in known if code.isidentifier()][:5], 2):
        yield Premise(f"{one} == {other}", f"{one} != {other}", 0.1)
    for node in filter(_is_a_lookup, site.expressions):
        whole, part = site.text.of(node.value), site.text.of(node.slice)
        if not isinstance(node.slice, ast.Slice):
            yield Premise(
                f"{part} in {whole}", f"{part} not in {whole}", 1.5 if "KeyError" in site.clues.errors else 0.1
            )
            yield Premise(
                f"{part} < len({whole})", f"{part} >= len({whole})", 1.0 if "IndexError" in site.clues.errors else 0.1
            )
    yield from _borrowed(site, place)


def _plain(code: str, weight: float) -> Premise:
    return Premise(code, f"not {code}", weight)


def _types(site: EditSite) -> dict[str, float]:
    """Built-in ones, those that the file tests for, and the class that the code stands in."""
    tests = (call for call in site.text.scopes.by_type[ast.Call] if last_name(call) == "isinstance" and call.args[1:])
    tested = [
        name
        for call in sorted(tests, key=lambda call: abs(call.lineno - site.statement.line))
        if (name := dotted(call.args[1]))
    ]
    owner = site.text.parents.get(site.context.node)
    is_comparing = getattr(site.context.node, "name", "") in COMPARING
    own = {owner.name: 1.5 if is_comparing else 0.7} if isinstance(owner, ast.ClassDef) else {}
    return dict.fromkeys(tested[:6], 0.4) | _TYPES | own


def _members(site: EditSite, owner: str) -> list[str]:
    """The attributes that the file reads on a value of the same name, the nearest first."""
    reads = [
        node
        for node in site.text.attributes
        if dotted(node.value) == owner and node is not getattr(site.parent(node), "func", None)
    ]
    reads.sort(key=lambda node: abs(node.lineno - site.statement.line))
    return list(dict.fromkeys(f"{owner}.{node.attr}" for node in reads))[:_MAX_MEMBERS]


def _borrowed(site: EditSite, place: Any) -> Iterator[Premise]:
    """The conditions that the file asks elsewhere about values of the same names."""
    text, at_hand = site.text, {*site.context.variables(place), "self"}
    tests = [node.test for kind in (ast.If, ast.IfExp, ast.While) for node in text.scopes.by_type[kind]]
    parts = [part for test in tests for part in (test.values if isinstance(test, ast.BoolOp) else [test])]
    found: dict[str, Premise] = {}
    for part in sorted(parts, key=lambda part: abs(part.lineno - site.statement.line)):
        part = part.operand if isinstance(part, ast.UnaryOp) and isinstance(part.op, ast.Not) else part
        code = text.operand(part, NOT)
        if _only_asks(part) and len(found) < _MAX_BORROWED and "\n" not in code and at_hand & set(WORD.findall(code)):
            is_near = site.context.node.lineno <= part.lineno <= site.context.node.end_lineno
            found.setdefault(code, Premise(code, _opposite(site, part), 0.4 if is_near else 0.15))
    return iter(found.values())


def _opposite(site: EditSite, test: Any) -> str:
    signs = {ast.Eq: "!=", ast.NotEq: "==", ast.In: "not in", ast.NotIn: "in", ast.Is: "is not", ast.IsNot: "is"}
    if isinstance(test, ast.Compare) and len(test.ops) == 1 and type(test.ops[0]) in signs:
        edit = site.text.between(test.left, test.comparators[0], signs[type(test.ops[0])])
        whole = site.text.source.text
        return whole[site.text.start(test) : edit.start] + edit.text + whole[edit.end : site.text.end(test)]
    return f"not {site.text.operand(test, NOT)}"


def other_values(site: EditSite, node: Any) -> dict[str, float]:
    """In which TODAY stands for the node's own value."""
    code = site.text.of(node)
    found = {form.format(TODAY): weight for form, weight in _CONVERSIONS.items()}
    found |= {member.replace(code, TODAY, 1): 0.3 for member in _members(site, code)}
    if isinstance(node, ast.Attribute) and (owner := dotted(node.value)):
        found |= dict.fromkeys(_members(site, owner), 0.3)
    found |= dict.fromkeys(site.context.variables(node)[:_MAX_SUBJECTS], 0.5)
    found.pop(code, None)
    return found
