"""Statements that are one too many, missing, of the wrong kind or in the wrong place."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.repair.mutations.context import WORD
from faultlens.repair.mutations.site import EditSite, Mutation, change, removal
from faultlens.repair.parsed_source import ParsedSource

_KEYWORDS = {"break": {"continue": 0.6}, "continue": {"break": 0.6}, "while": {"if": 0.1}, "elif": {"if": 0.15}}
_ACTIONS = (ast.Expr, ast.Assign, ast.AugAssign, ast.Break, ast.Continue, ast.Delete)
_LINE = re.compile(r"^(?=.*\S)", re.MULTILINE)


def mutations(site: EditSite) -> Iterator[Mutation]:
    node = site.node
    if isinstance(node, ast.ExceptHandler):
        return
    yield from _other_keywords(site)
    block = block_of(site.text, node)
    if site.statement.function and node in block and all(map(site.text.has_own_lines, block)) and not _is_elif(site):
        yield from _dropped(site, block)
        yield from _moved(site, block)
        yield from _added(site, block)


def can_be_indented(node: ast.AST) -> bool:
    """Indenting a string of several lines would change its text."""
    strings = (one for one in ast.walk(node) if isinstance(one, ast.Constant | ast.JoinedStr))
    return all(one.lineno == one.end_lineno for one in strings)


def in_a_block(site: EditSite, node: Any, header: str, after: Sequence[str] = ()) -> Edit:
    """Puts the statement under a new header, such as an `if`."""
    text, indent = site.text, site.text.indent(node)
    start, end = text.line_start(node.lineno), _end_of_its_lines(site, node)
    body = _LINE.sub(text.indent_step, text.source.text[start:end])
    return Edit(start, end, "\n".join([indent + header, body, *(indent + line for line in after)]))


def insert_before(site: EditSite, node: Any, lines: list[str]) -> Edit:
    start = site.text.line_start(min(one.lineno for one in (node, *getattr(node, "decorator_list", ()))))
    return Edit(start, start, "".join(f"{site.text.indent(node)}{line}\n" for line in lines))


def insert_after(site: EditSite, node: Any, lines: list[str]) -> Edit:
    end = _end_of_its_lines(site, node)
    return Edit(end, end, "".join(f"\n{site.text.indent(node)}{line}" for line in lines))


def _end_of_its_lines(site: EditSite, node: Any) -> int:
    return site.text.line_start(node.end_lineno) + len(site.text.source.lines[node.end_lineno - 1])


def block_of(text: ParsedSource, node: ast.AST) -> list[Any]:
    blocks = (getattr(text.parents[node], field, []) for field in ("body", "orelse", "finalbody"))
    return next((block for block in blocks if node in block), [])


def _is_elif(site: EditSite) -> bool:
    return site.text.source.text.startswith("elif", site.text.start(site.node))


def _lines(site: EditSite, first: Any, last: Any) -> tuple[int, int]:
    return site.text.line_start(first.lineno), site.text.line_start(last.end_lineno + 1)


def _other_keywords(site: EditSite) -> Iterator[Mutation]:
    node, text = site.node, site.text
    if not isinstance(node, ast.stmt):
        return
    start = text.start(node)
    word = re.split(r"\W", text.source.text[start : start + 9])[0]
    options = dict(_KEYWORDS.get(word, {}))
    if word == "if" and isinstance(node, ast.If):
        block = block_of(site.text, node)
        earlier = block[: block.index(node)]
        if earlier and isinstance(earlier[-1], ast.If):
            options["elif"] = 0.15
        if not node.orelse:
            options["while"] = 0.08
    for other, weight in options.items():
        yield change("Change a keyword", weight, Edit(start, start + len(word), other))
    if isinstance(node, ast.Expr) and site.statement.function and not isinstance(node.value, ast.Yield | ast.Constant):
        is_last = node is block_of(site.text, node)[-1]
        yield change("Return a result", 0.25 if is_last else 0.02, Edit(start, start, "return "))
        match node.value:
            case ast.Call(func=ast.Attribute(value=ast.Name(id=name))) | ast.Call(args=[ast.Name(id=name), *_]):
                yield change("Keep a result", 0.1, Edit(start, start, f"{name} = "))
            case ast.Compare(ops=[ast.Eq()]):
                yield change("Assign, not compare", 2.0, text.between(node.value.left, node.value.comparators[0], "="))
    if isinstance(node, ast.If) and node.orelse and not text.of(node.orelse[0]).startswith("elif"):
        one, two = ((text.start(block[0]), text.end(block[-1])) for block in (node.body, node.orelse))
        code = text.source.text
        yield change("Swap two branches", 0.3, Edit(*one, code[slice(*two)]), Edit(*two, code[slice(*one)]))


def _dropped(site: EditSite, block: list[Any]) -> Iterator[Mutation]:
    node, text = site.node, site.text
    start, end = _lines(site, node, node)
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if isinstance(node, (*_ACTIONS, ast.If, ast.For, ast.While, ast.Return)) and not is_docstring:
        weight = 0.3 if isinstance(node, _ACTIONS) else 0.15
        edit = Edit(start, end, "") if len(block) > 1 else text.overwrite(node, "pass")
        yield removal("Remove a statement", weight if len(block) > 1 else weight / 3, edit)
    if isinstance(node, ast.If) and all(map(text.has_own_lines, node.body)):
        body = text.source.text[slice(*_lines(site, node.body[0], node.body[-1]))]
        yield removal(
            "Drop a condition", 0.12, Edit(start, end, _shifted(body, text.indent(node.body[0]), text.indent(node)))
        )


def _shifted(lines: str, old: str, new: str) -> str:
    return re.sub(rf"(?m)^{old}(?=.*\S)", new, lines)


def _moved(site: EditSite, block: list[Any]) -> Iterator[Mutation]:
    node, text, parent = site.node, site.text, site.parent(site.node)
    code, position = text.source.text, block.index(node)
    start, end = _lines(site, node, node)
    previous = block[position - 1] if position else None
    if previous and all(isinstance(one, (*_ACTIONS, ast.If)) and one in site.context.nodes for one in (previous, node)):
        edits = text.overwrite(previous, text.of(node)), text.overwrite(node, text.of(previous))
        words = [set(WORD.findall(text.of(one))) & site.context.locals for one in (previous, node)]
        if words[0] & words[1]:  # or their order could hardly matter
            yield change("Swap two statements", 0.12, *edits)
    if isinstance(previous, ast.For | ast.While | ast.If) and text.has_own_lines(last := previous.body[-1]):
        deeper = _shifted(code[start:end], text.indent(node), text.indent(last))
        yield change("Move a statement into a block", 0.1, Edit(start, end, deeper))
    if node is block[-1] and previous is not None and not isinstance(parent, FunctionNode):
        shallower = _shifted(code[start:end], text.indent(node), text.indent(parent))
        yield change("Move a statement out of a block", 0.2, Edit(start, end, shallower))


def _added(site: EditSite, block: list[Any]) -> Iterator[Mutation]:
    node, context = site.node, site.context
    if node is not block[-1] or isinstance(node, ast.Return | ast.Raise | ast.Break | ast.Continue):
        return
    variables = context.variables(node)
    if loops := context.loops_around(node):
        yield change("Add a statement", 0.08, insert_after(site, node, ["break"]))
        yield change("Add a statement", 0.03, insert_after(site, node, ["continue"]))
        tested = {
            n.id for loop in loops for n in ast.walk(getattr(loop, "test", ast.Pass())) if isinstance(n, ast.Name)
        }
        hangs = "Timeout" in site.clues.errors
        for name in variables:
            if context.kind_of_name(name) in ("number", None):
                weight = (0.6 if hangs else 0.1) if name in tested else 0.02
                for step in ("+= 1", "-= 1", "= 0"):
                    yield change("Add a statement", weight, insert_after(site, node, [f"{name} {step}"]))
    if isinstance(site.parent(node), FunctionNode):
        assigned = [target.id for target in getattr(node, "targets", ()) if isinstance(target, ast.Name)]
        for name in dict.fromkeys([*assigned, *variables[:4]]):
            yield change("Return a result", 0.2, insert_after(site, node, [f"return {name}"]))
    # What one branch does is often what another has forgotten.
    others = [other for other in context.nodes if isinstance(other, _ACTIONS) and other not in block]
    for other in sorted(others, key=lambda other: abs(other.lineno - node.lineno))[:6]:
        if other.lineno == other.end_lineno:
            yield change("Add a statement", 0.03, insert_after(site, node, [site.text.of(other)]))
