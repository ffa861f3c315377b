"""Code that the project has in a like place, and that this one lacks."""

import ast
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import dotted, is_docstring, last_name
from faultlens.repair.mutations.calls import function_named, left_out, with_one_more
from faultlens.repair.mutations.context import WORD
from faultlens.repair.mutations.site import EditSite, Mutation, change
from faultlens.repair.mutations.statements import block_of, can_be_indented, insert_after, insert_before
from faultlens.repair.parsed_source import ParsedSource

_MAX_LIKE_PLACES, _MAX_LINES, _MAX_OF_A_KIND = 4, 3, 5
_ALIKE = 0.75
_TYPES = ("str", "bytes", "int", "float", "list", "tuple", "set", "dict", "bytearray", "frozenset")
_MORE_GENERAL = {"dict": ("Mapping",), "list": ("Sequence", "Iterable"), "int": ("Integral",), "float": ("Real",)}


def mutations(site: EditSite) -> Iterator[Mutation]:
    if _is_a_whole_statement(site):
        yield from _like_statements(site, site.text)
    for node in site.expressions:
        if isinstance(node, ast.Call):
            yield from _keywords(site, node)
            yield from _more_types(site, node)
        elif isinstance(node, ast.Compare):
            yield from _more_cases(site, node)
    for node in site.values:
        if dotted(node):
            yield from _same_treatment(site, node)


def from_other_files(site: EditSite, files_that_define: Callable[[str], list[ParsedSource]]) -> Iterator[Mutation]:
    """Statements of the functions that have this one's name, and parameters of those that it calls."""
    if _is_a_whole_statement(site):
        for home in files_that_define(site.context.node.name):
            yield from _like_statements(site, home)
    for call in site.expressions:
        if isinstance(call, ast.Call) and (name := last_name(call)) and not function_named(site.text, name):
            for callee in filter(None, (function_named(home, name) for home in files_that_define(name))):
                yield from with_one_more(site, call, left_out(site, call, callee))


def _is_a_whole_statement(site: EditSite) -> bool:
    return bool(site.statement.function) and isinstance(site.node, ast.stmt) and site.text.has_own_lines(site.node)


def _is_usable(site: EditSite, node: ast.AST, home: ParsedSource | None = None) -> bool:
    """Whether each name that it reads in its `home` file has a value here too."""
    scope_of = (home or site.text).scopes.scope_of
    names = [one for one in ast.walk(node) if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Load)]
    owners = ((name.id, scope_of[name].owner_of(name.id)) for name in names)
    return all(name in (site.at_hand if owner.parent else site.text.definitions) for name, owner in owners if owner)


def _first_line(text: ParsedSource, node: Any) -> str:
    return str(text.source.lines[node.lineno - 1].strip())


def _most_alike(site: EditSite, home: ParsedSource) -> list[tuple[Any, float]]:
    matcher, ratios = SequenceMatcher(None, "", _first_line(site.text, site.node)), []
    for other in home.scopes.by_type[type(site.node)]:
        matcher.set_seq1(_first_line(home, other))
        if other is not site.node and matcher.real_quick_ratio() > _ALIKE and matcher.quick_ratio() > _ALIKE:
            ratios.append((other, matcher.ratio()))
    return sorted((one for one in ratios if one[1] > _ALIKE), key=lambda one: -one[1])[:_MAX_LIKE_PLACES]


def _like_statements(site: EditSite, home: ParsedSource) -> Iterator[Mutation]:
    """A like statement of that file in place of this one, and what stands before and after it."""
    text, node = site.text, site.node
    own = {_first_line(text, one) for one in block_of(text, node)}
    for other, ratio in _most_alike(site, home):
        if node.lineno == node.end_lineno and other.lineno == other.end_lineno and _is_usable(site, other, home):
            yield change("Write it as a like place does", 0.15 * ratio, text.overwrite(node, home.of(other)))
        block = block_of(home, other)
        position = block.index(other) if other in block else 0
        for neighbour in (*block[max(position - 1, 0) : position], *block[position + 1 : position + 2]):
            is_short = neighbour.end_lineno - neighbour.lineno < _MAX_LINES and home.has_own_lines(neighbour)
            is_new = _first_line(home, neighbour) not in own and not is_docstring(neighbour)
            if is_short and is_new and _is_usable(site, neighbour, home) and can_be_indented(neighbour):
                rows = home.source.lines[neighbour.lineno - 1 : neighbour.end_lineno]
                lines = [row.removeprefix(home.indent(neighbour)) for row in rows]
                insert = insert_before if neighbour.lineno < other.lineno else insert_after
                if insert is insert_after or not text.of(node).startswith("elif"):
                    yield change("Add what a like place has", 0.15 * ratio, insert(site, node, lines))


def _keywords(site: EditSite, call: ast.Call) -> Iterator[Mutation]:
    """Those that other calls of the same function give, and the function's own `**options`."""
    text, given = site.text, {keyword.arg for keyword in call.keywords}
    if None in given:
        return
    others = [one for one in text.scopes.by_type[ast.Call] if last_name(one) == last_name(call)]
    keywords = [keyword for other in others for keyword in other.keywords if keyword.arg not in given]
    codes = [
        text.of(keyword) for keyword in keywords if _is_usable(site, keyword) and keyword.lineno == keyword.end_lineno
    ]
    if rest := getattr(getattr(site.context.node, "args", None), "kwarg", None):
        codes.insert(0, f"**{rest.arg}")
    yield from with_one_more(site, call, dict.fromkeys(list(dict.fromkeys(codes))[:_MAX_OF_A_KIND], 0.25))


def _more_types(site: EditSite, call: ast.Call) -> Iterator[Mutation]:
    """For `isinstance`, a type that an error names, or a built-in one."""
    if last_name(call) != "isinstance" or len(call.args) != 2:
        return
    text, tested = site.text, call.args[1]
    codes = [text.of(one) for one in getattr(tested, "elts", [tested])]
    known = [*filter(None, map(dotted, text.attributes)), *text.definitions]
    named = [name for name in known if name.rpartition(".")[2] in site.clues.type_names]
    options = dict.fromkeys(_TYPES, 0.05) | dict.fromkeys([*named, *site.clues.type_names.intersection(_TYPES)], 0.5)
    for general in _MORE_GENERAL.get(text.of(tested), ()):
        if general in text.definitions:
            yield change("Test for a more general type", 0.5, text.overwrite(tested, general))
    for name, weight in sorted(options.items()):
        if name not in codes:
            yield change("Add an element", weight, text.overwrite(tested, f"({', '.join([*codes, name])})"))


def _more_cases(site: EditSite, test: ast.Compare) -> Iterator[Mutation]:
    """For `x in (a, b)`, what the file compares a value of that name with elsewhere."""
    text, listed = site.text, test.comparators[0]
    if not isinstance(test.ops[0], ast.In | ast.NotIn) or not getattr(listed, "elts", None):
        return
    others = [
        one.comparators[0] for one in text.scopes.by_type[ast.Compare] if last_name(one.left) == last_name(test.left)
    ]
    cases = [case for other in others for case in getattr(other, "elts", [other]) if _is_usable(site, case)]
    present, end = {text.of(one) for one in listed.elts}, text.end(listed.elts[-1])  # type: ignore[attr-defined]
    for code in [code for code in dict.fromkeys([*map(text.of, cases), "None", '""']) if code not in present][
        :_MAX_OF_A_KIND
    ]:
        yield change("Add an element", 0.1, Edit(end, end, f", {code}"))


def _same_treatment(site: EditSite, node: ast.expr) -> Iterator[Mutation]:
    """The calls that the file makes with just a value of the same name, as in `normalize(name)` and `name.lower()`."""
    text, code = site.text, site.text.of(node)
    found: dict[str, int] = {}
    for call in text.scopes.by_type[ast.Call]:
        is_argument = len(call.args) == 1 and not call.keywords and dotted(call.args[0]) == code
        is_receiver = dotted(getattr(call.func, "value", None)) == code and code not in ("self", "cls")
        if not (is_argument or is_receiver) or isinstance(site.parent(call), ast.Expr | ast.Raise | ast.If):
            continue
        is_short = call.lineno == call.end_lineno and len(WORD.findall(text.of(call))) < _MAX_OF_A_KIND
        if is_short and call not in site.expressions and _is_usable(site, call):
            found.setdefault(text.of(call), abs(call.lineno - node.lineno))
    for other in sorted(found, key=found.__getitem__)[:_MAX_OF_A_KIND]:
        yield change("Treat a value as the file does elsewhere", 0.1, text.put(node, other))
