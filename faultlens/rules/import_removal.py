"""Taking one name out of an import statement, or the statement out of its block, without losing a comment."""

import ast
import re
from functools import partial
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.nodes import is_docstring
from faultlens.rules.model.module import SourceModule

_SAME_LINE = re.compile(r"(?:[ \t;]|\\\n)*")
# These speak about their own line, and some would come to speak about the whole file.
_DIRECTIVE = re.compile(r"#\s*(?:type:|noqa|nosec|pragma|pylint:|pyright:|isort:|fmt:|faultlens:|ruff:|flake8:)", re.I)


def remove_import(module: SourceModule, alias: ast.alias) -> list[Edit]:
    statement = module.parent(alias)
    if len(statement.names) > 1:
        return [module.rewrite(statement, partial(_without_name, statement.names.index(alias)))]
    block = module.block(statement)
    position = block.index(statement)
    first_other = next((other for other in block if not isinstance(other, ast.Import | ast.ImportFrom)), None)
    # With all its leading imports gone, the block would be empty, or a stray string would become its docstring.
    is_delicate = is_docstring(first_other) if first_other else module.parent(statement) is not module.tree
    if not is_delicate or (first_other is block[0]):
        return [_removal(module, block, position)]
    one_at_a_time = Edit(len(module.text), len(module.text), "")  # overlaps the same edit in any other fix
    if position == 0 and (len(block) == 1 or block[1] is first_other):
        import libcst as cst

        return [module.rewrite(statement, lambda _: cst.Pass()), one_at_a_time]
    return [_removal(module, block, position), one_at_a_time]


def _removal(module: SourceModule, block: list[ast.stmt], position: int) -> Edit:
    statement = block[position]
    start, end = module.start(statement), module.end(statement)
    if position + 1 < len(block) and _SAME_LINE.fullmatch(module.text, end, after := module.start(block[position + 1])):
        return Edit(start, after, "")
    if position and _SAME_LINE.fullmatch(module.text, before := module.end(block[position - 1]), start):
        return Edit(before, end, "")
    start, end = module.line_start(statement.lineno), module.line_start((statement.end_lineno or 0) + 1)
    comments = [text for text in re.findall("#.*", module.text[start:end]) if not _DIRECTIVE.match(text)]
    return Edit(start, end, "".join(f"{module.indentation(statement)}{text}\n" for text in comments))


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
    trailing = after.first_line.comment
    is_kept = trailing is not None and not _DIRECTIVE.match(trailing.value)
    own_line = [cst.EmptyLine(indent=False, whitespace=before.last_line, comment=trailing)] * is_kept
    return after.with_changes(
        first_line=before.first_line, empty_lines=[*before.empty_lines, *own_line, *after.empty_lines]
    )
