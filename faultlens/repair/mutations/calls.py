"""The wrong function, a call too many or too few, and wrong arguments."""

import ast
from collections.abc import Iterator
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import FunctionNode, dotted, last_name
from faultlens.repair.mutations.context import Kind
from faultlens.repair.mutations.operators import without_each
from faultlens.repair.mutations.site import EditSite, Mutation, change, removal
from faultlens.repair.parsed_source import ATOM, SIGN, ParsedSource

_FUNCTIONS = (
    "min max",
    "any all",
    "sum len max min",
    "int float round abs",
    "sorted reversed list set tuple",
    "ord chr",
    "str repr",
    "str int",
    "bin hex oct",
    "floor ceil",
    "map filter",
    "copy deepcopy",
)
_METHODS = (
    "lower upper swapcase title capitalize casefold",
    "islower isupper isalpha isdigit isalnum isspace",
    "strip lstrip rstrip",
    "lstrip removeprefix",
    "rstrip removesuffix",
    "startswith endswith",
    "find rfind index rindex count",
    "split rsplit splitlines",
    "partition rpartition",
    "ljust rjust",
    "encode decode",
    "append extend add remove",
    "append appendleft",
    "pop popleft",
    "remove discard pop",
    "sort reverse",
    "keys values items",
    "get pop setdefault",
    "union intersection difference symmetric_difference",
    "issubset issuperset",
    "match search fullmatch",
    "floor ceil trunc",
    "copy deepcopy",
)
# What is often forgotten around a value of each kind. `{}` takes any expression, and `{atom}` only a tight one.
_FORGOTTEN: dict[Kind, dict[str, float]] = {
    "number": {"abs({})": 0.12, "int({})": 0.06, "-{sign}": 0.06, "str({})": 0.04, "round({})": 0.04}
    | {"float({})": 0.03, "max(0, {})": 0.04},
    "text": {"{atom}.lower()": 0.12, "{atom}.strip()": 0.1, "{atom}.upper()": 0.05, "{atom}[::-1]": 0.06}
    | {"{atom}[1:]": 0.05, "{atom}[:-1]": 0.05, "int({})": 0.05, "len({})": 0.05, "set({})": 0.04}
    | {"sorted({})": 0.03, "{atom}.split()": 0.03, "{atom}.encode()": 0.03, "{atom}.rstrip()": 0.03},
    "collection": {"sorted({})": 0.12, "set({})": 0.1, "list({})": 0.08, "{atom}[::-1]": 0.07, "{atom}[1:]": 0.07}
    | {"{atom}[:-1]": 0.07, "len({})": 0.06, "tuple({})": 0.04, "sum({})": 0.04, "{atom}.copy()": 0.04}
    | {"max({})": 0.02, "min({})": 0.02, "{atom}.lower()": 0.04, "{atom}.items()": 0.02, "{atom}.values()": 0.02}
    | {"reversed({})": 0.06},
    "truth": {},
}
_OF_ANY_KIND = {form: weight / 2 for forms in reversed(_FORGOTTEN.values()) for form, weight in forms.items()}
_LAZY = ("filter", "map", "zip", "reversed", "keys", "values", "items")
_OPTIONS = {
    "sorted": ("reverse=True", "key=len", "key=abs"),
    "sort": ("reverse=True", "key=len", "key=abs"),
    "max": ("key=len", "key=abs", "default=None", "default=0"),
    "min": ("key=len", "key=abs", "default=None", "default=0"),
    "enumerate": ("1",),
    "split": ("1", '" "', '","'),
    "rsplit": ("1",),
    "replace": ("1",),
    "round": ("1", "2"),
    "pop": ("0", "None"),
    "get": ("0", '""', "[]"),
    "next": ("None",),
    "getattr": ("None",),
    "range": ("2", "-1"),
    "open": ('encoding="utf-8"',),
}


def mutations(site: EditSite) -> Iterator[Mutation]:
    for node in site.expressions:
        if isinstance(node, ast.Call):
            yield from _other_callees(site, node)
            yield from _without_call(site, node)
            yield from _other_arguments(site, node)
    for node in site.values:
        yield from _wrapped(site, node)


def _other_callees(site: EditSite, node: ast.Call) -> Iterator[Mutation]:
    name, end = last_name(node), site.text.end(node.func)
    for family in map(str.split, _METHODS if isinstance(node.func, ast.Attribute) else _FUNCTIONS):
        if name in family:
            weight = (0.2 if name == "len" else 1.0) / (len(family) - 1) ** 0.7
            edits = (Edit(end - len(name), end, other) for other in family if other != name)
            yield from (change("Call another function", weight, edit) for edit in edits)


def _without_call(site: EditSite, node: ast.Call) -> Iterator[Mutation]:
    text = site.text
    if isinstance(site.parent(node), ast.Expr | ast.Raise):
        return
    for argument in node.args:
        if not isinstance(argument, ast.Starred | ast.Constant):
            weight = 0.35 * site.context.fit(site.context.kind(node), site.context.kind(argument)) / len(node.args)
            yield removal("Drop a call", weight, text.put(node, text.of(argument)))
    if isinstance(node.func, ast.Attribute):
        yield removal("Drop a call", 0.25, text.put(node, text.of(node.func.value)))
    if len(node.args) == 1 and not node.keywords and last_name(node) in text.definitions:
        yield change("Add a call", 0.03, text.put(node.args[0], text.of(node)))


def _other_arguments(site: EditSite, node: ast.Call) -> Iterator[Mutation]:
    text, name = site.text, last_name(node)
    arguments: list[Any] = sorted([*node.args, *node.keywords], key=text.start)
    if arguments and text.end(arguments[-1]) == text.end(node):  # a generator that shares the call's brackets
        return
    if len(arguments) > 1 or isinstance(node.func, ast.Attribute):
        for argument, edit in zip(arguments, without_each(site, arguments), strict=False):
            is_optional = isinstance(argument, ast.keyword) or name in _OPTIONS
            yield removal("Drop an argument", 0.4 if is_optional else 0.08, edit)
    options = dict.fromkeys(_OPTIONS.get(name, ()), 0.12)
    if "reverse=True" in options:
        options["reverse=True"] = 0.5
    if callee := function_named(text, name):
        options |= left_out(site, node, callee)
    else:
        options |= {f"{one}={one}": 0.6 for one in site.context.variables(node) if one in site.context.unread}
    yield from with_one_more(site, node, options)
    if name == "range" and len(arguments) == 1:
        start = text.start(arguments[0])
        for position, first in enumerate(["1", *site.context.variables(node)[:3]]):
            yield change("Add an argument", 0.05 if position else 0.4, Edit(start, start, f"{first}, "))


def with_one_more(site: EditSite, call: ast.Call, arguments: dict[str, float]) -> Iterator[Mutation]:
    text, given = site.text, {keyword.arg for keyword in call.keywords}
    last = max((*call.args, *call.keywords), key=text.end, default=None)
    if last and text.end(last) == text.end(call):  # a generator that shares the call's brackets
        return
    end = text.end_with_brackets(last, call) if last else text.end(call) - 1
    for code, weight in arguments.items():
        if code.partition("=")[0] not in given:
            yield change("Add an argument", weight, Edit(end, end, f", {code}" if last else code))


def function_named(text: ParsedSource, name: str) -> FunctionNode | None:
    """The file's first one of that name or, for a class, its `__init__`."""
    found = next((one.node for one in text.outline.statements if getattr(one.node, "name", None) == name), None)
    if isinstance(found, ast.ClassDef):
        found = next((one for one in found.body if getattr(one, "name", None) == "__init__"), None)
    return found if isinstance(found, FunctionNode) else None


def left_out(site: EditSite, call: ast.Call, callee: FunctionNode) -> dict[str, float]:
    """Arguments for the parameters that the call does not pass on, with values that are at hand."""
    variables = site.context.variables(call)
    own = {one.attr for one in site.text.attributes if dotted(one.value) == "self"} if "self" in site.at_hand else ()
    positional = [one for one in (*callee.args.posonlyargs, *callee.args.args) if one.arg not in ("self", "cls")]
    defaults = dict(zip(reversed(positional), reversed(callee.args.defaults), strict=False))
    defaults |= {
        one: value for one, value in zip(callee.args.kwonlyargs, callee.args.kw_defaults, strict=True) if value
    }
    found = {}
    for parameter in (*positional[len(call.args) :], *callee.args.kwonlyargs):
        name = parameter.arg
        if name in variables:
            found[f"{name}={name}"] = 0.6
        found |= {f"{name}=self.{attribute}": 0.6 for attribute in (name, f"_{name}") if attribute in own}
        if isinstance(default := getattr(defaults.get(parameter), "value", None), bool):
            found[f"{name}={not default}"] = 0.15
    return found


def _wrapped(site: EditSite, node: Any) -> Iterator[Mutation]:
    text, kind, parent = site.text, site.context.kind(node), site.parent(node)
    if isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and node.id not in site.context.locals):
        return
    if isinstance(parent, ast.Attribute) and isinstance(site.node, ast.Expr) and site.parent(parent) is site.node.value:
        return  # the call would act on a copy, which only hides that it has been removed
    is_whole = isinstance(parent, ast.stmt | ast.comprehension)
    forms = {"atom": text.operand(node, ATOM), "sign": text.operand(node, SIGN)}
    inside = text.of(node)[1:-1] if isinstance(node, ast.GeneratorExp) else text.operand(node, 1)
    for form, weight in (_FORGOTTEN[kind] if kind else _OF_ANY_KIND).items():
        weight *= 1.5 if is_whole else 0.7
        yield change("Convert a value", weight, text.put(node, form.format(inside, **forms)))
        if isinstance(parent, ast.Compare) and node is parent.left and len(parent.ops) == 1:
            right = parent.comparators[0]
            if not isinstance(right, ast.Constant):
                both = form.format(text.of(right), atom=text.operand(right, ATOM), sign=text.operand(right, SIGN))
                edits = text.put(node, form.format(inside, **forms)), text.put(right, both)
                yield change("Convert both sides", weight, *edits)
    if isinstance(node, ast.GeneratorExp) or (isinstance(node, ast.Call) and last_name(node) in _LAZY):
        yield change("Convert a value", 0.5 if is_whole else 0.2, text.put(node, f"list({inside})"))
    if isinstance(getattr(parent, "target", None), ast.Tuple) and dotted(node):
        yield change("Convert a value", 0.6, text.put(node, f"{text.of(node)}.items()"))
    if kind in ("collection", None) and isinstance(parent, ast.Return):
        yield change("Convert a value", 0.04, text.put(node, f"sorted(set({inside}))"))
    if isinstance(node, ast.Attribute):
        yield change("Add a call", 0.05, text.put(node, f"{text.of(node)}()"))
