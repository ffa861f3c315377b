"""Putting statements inside a new `with` statement."""

import ast
import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.scopes import Scope
from faultlens.rules.source.module import SourceModule


def has_own_lines(module: SourceModule, statements: Sequence[Any]) -> bool:
    """Whether the first and the last of these statements share no line with other code."""
    for statement in (statements[0], statements[-1]):
        before = module.text[module.line_start(statement.lineno) : module.start(statement)]
        after = module.text[module.end(statement) : module.line_start(statement.end_lineno + 1)].strip()
        is_continued = statement.lineno > 1 and module.source.lines[statement.lineno - 2].endswith("\\")
        if before.strip() or is_continued or (after and not after.startswith("#")):
            return False
    return True


def unused_name(module: SourceModule, scope: Scope) -> str:
    """One that does not hide, and is not hidden by, anything that the scope or its inner scopes mention."""
    taken = set(re.findall(r"\w+", module.segment(scope.node) if scope.parent else module.text))
    names = itertools.chain(["file"], map("file_{}".format, itertools.count(2)))
    return next(name for name in names if name not in taken)


def enclose_statement(module: SourceModule, call: ast.Call, name_in: Callable[[Scope], str]) -> list[Edit]:
    """`use(call)` becomes `with call as file: use(file)`. Fixes of one pass never nest, so they can share the name."""
    from faultlens.rules.source.fragments import expression, rewrite_lines

    statement = module.statement(call)
    name = name_in(module.scope(statement))
    start, end = _lines_of(module, statement, statement)
    code = module.text[start : module.start(call)] + name + module.text[module.end(call) : end]
    opened, step = expression(module.segment(call)), module.indentation_step(statement)
    return [Edit(start, end, rewrite_lines(code, lambda body: [_with(opened, name, body, step)]))]


def enclose_up_to(module: SourceModule, statements: Sequence[Any], ends_in_close: bool) -> list[Edit]:
    """`name = call` and the statements after it become `with call as name:` around those statements."""
    import libcst as cst

    from faultlens.rules.source.fragments import rewrite_lines

    def enclosed(lines: Sequence[Any]) -> list[Any]:
        first, *body = lines
        comments = []
        if ends_in_close:
            close = body.pop()
            comments = [line for line in close.leading_lines if line.comment]
            comments += [cst.EmptyLine(comment=c) for c in [close.trailing_whitespace.comment] if c]
        name, step = statements[0].targets[0].id, module.indentation_step(statements[0])
        new = _with(first.body[0].value, name, body, step)
        return [new.with_changes(body=new.body.with_changes(header=first.trailing_whitespace, footer=comments))]

    start, end = _lines_of(module, statements[0], statements[-1])
    return [Edit(start, end, rewrite_lines(module.text[start:end], enclosed))]


def _lines_of(module: SourceModule, first: Any, last: Any) -> tuple[int, int]:
    return module.line_start(first.lineno), module.line_start(last.end_lineno + 1)


def _with(manager: Any, name: str, body: Sequence[Any], step: str) -> Any:
    import libcst as cst

    return cst.With([cst.WithItem(manager, cst.AsName(cst.Name(name)))], cst.IndentedBlock(body, indent=step))
