"""Taking names out of import statements, or the statements out of their block, without losing a comment."""

import ast
import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import is_docstring
from faultlens.rules.source.module import SourceModule

_SAME_LINE = re.compile(r"(?:[ \t;]|\\\n)*")
# These speak about their own line, and some would come to speak about the whole file.
_DIRECTIVE = re.compile(r"#\s*(?:type:|noqa|nosec|pragma|pylint:|pyright:|isort:|fmt:|faultlens:|ruff:|flake8:)", re.I)


def remove_imports(module: SourceModule, aliases: list[ast.alias]) -> list[Edit]:
    """The aliases are of one block."""
    import libcst as cst

    unwanted, edits, gone = set(aliases), [], set()
    for statement in dict.fromkeys(map(module.parent, aliases)):
        positions = [position for position, alias in enumerate(statement.names) if alias in unwanted]
        if len(positions) == len(statement.names):
            gone.add(statement)
        else:
            edits.append(module.rewrite(statement, partial(_without_names, positions)))
    block = module.block(statement)
    leading = next((position for position, other in enumerate(block) if other not in gone), len(block))
    is_emptied = leading == len(block) and module.parent(statement) is not module.tree
    if is_emptied or (0 < leading < len(block) and is_docstring(block[leading])):  # a string must not move up
        gone.remove(block[leading - 1])
        edits.append(module.rewrite(block[leading - 1], lambda _: cst.Pass()))
    for line in _logical_lines(module, block):
        edits += _removals(module, line, gone)
    return edits


def _logical_lines(module: SourceModule, block: list[ast.stmt]) -> list[list[ast.stmt]]:
    lines: list[list[ast.stmt]] = []
    for statement in block:
        is_joined = lines and _SAME_LINE.fullmatch(module.text, module.end(lines[-1][-1]), module.start(statement))
        if is_joined:
            lines[-1].append(statement)
        else:
            lines.append([statement])
    return lines


def _removals(module: SourceModule, line: list[ast.stmt], gone: set[ast.stmt]) -> Iterator[Edit]:
    if gone.issuperset(line):
        start, end = module.line_start(line[0].lineno), module.line_start((line[-1].end_lineno or 0) + 1)
        comments = [text for text in re.findall("#.*", module.text[start:end]) if not _DIRECTIVE.match(text)]
        yield Edit(start, end, "".join(f"{module.indentation(line[0])}{text}\n" for text in comments))
        return
    last_kept = next(statement for statement in reversed(line) if statement not in gone)
    for statement, following in pairwise(line[: line.index(last_kept) + 1]):
        if statement in gone:
            yield Edit(module.start(statement), module.start(following), "")
    if last_kept is not line[-1]:
        yield Edit(module.end(last_kept), module.end(line[-1]), "")


def _without_names(positions: list[int], statement: Any) -> Any:
    for removed, position in enumerate(positions):
        statement = _without_name(position - removed, statement)
    return statement


def _without_name(position: int, statement: Any) -> Any:
    """The whitespace on both sides of the name becomes one gap, which holds the comments of both."""
    import libcst as cst

    names = list(statement.names)
    gone = names.pop(position)
    brackets = getattr(statement, "lpar", None)
    previous = names[position - 1] if position else None
    if not (brackets or previous):
        return statement.with_changes(names=names)
    gap = previous.comma.whitespace_after if previous else statement.lpar.whitespace_after
    if isinstance(gone.comma, cst.Comma):
        if _has_comments(gone.comma.whitespace_before):
            gap = _joined(gap, gone.comma.whitespace_before)
        gap = _joined(gap, gone.comma.whitespace_after, is_last=position == len(names))
        if previous is None:
            return statement.with_changes(names=names, lpar=statement.lpar.with_changes(whitespace_after=gap))
        names[position - 1] = previous.with_changes(comma=previous.comma.with_changes(whitespace_after=gap))
        return statement.with_changes(names=names)
    comma = names[-1].comma
    names[-1] = names[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT)
    if not brackets:
        return statement.with_changes(names=names)
    if _has_comments(comma.whitespace_before):
        gap = _joined(comma.whitespace_before, gap)
    gap = _joined(gap, statement.rpar.whitespace_before, is_last=True)
    return statement.with_changes(names=names, rpar=statement.rpar.with_changes(whitespace_before=gap))


def _has_comments(gap: Any) -> bool:
    return hasattr(gap, "first_line") and any(line.comment for line in (gap.first_line, *gap.empty_lines))


def _joined(before: Any, after: Any, *, is_last: bool = False) -> Any:
    import libcst as cst

    if not isinstance(before, cst.ParenthesizedWhitespace):
        return after if is_last or isinstance(after, cst.ParenthesizedWhitespace) else before
    if not isinstance(after, cst.ParenthesizedWhitespace):
        return after if is_last and not _has_comments(before) else before
    lines, trailing = list(before.empty_lines), after.first_line.comment
    if trailing is not None and not _DIRECTIVE.match(trailing.value):
        lines.append(cst.EmptyLine(indent=False, whitespace=before.last_line, comment=trailing))
    return after.with_changes(first_line=before.first_line, empty_lines=[*lines, *after.empty_lines])
