"""Prepares a function's new text so that a fork can take it without importing its file again."""

import ast
from collections.abc import Sequence

from faultlens.engine.syntax.outline import Statement
from faultlens.execution.requests import Swap


def swap_of(function: Statement, old_lines: Sequence[str], text: str, line: int, content: bytes) -> Swap:
    """`text` runs from the `def` of an outermost function to its end, and begins at `line` of the new `content`."""
    classes: list[ast.ClassDef] = []
    above = function.parent
    while above:
        if isinstance(above.node, ast.ClassDef):
            classes.insert(0, above.node)
        above = above.parent

    def indent(number: int) -> str:
        return old_lines[number - 1].removesuffix(old_lines[number - 1].lstrip())

    # The classes are kept for `super()` and private names, and the blank lines for the line numbers.
    headers = ["if 1:\n"] if indent(classes[0].lineno if classes else function.line) else []
    headers += [f"{indent(owner.lineno)}class {owner.name}:\n" for owner in classes]
    code = "".join(headers) + "\n" * (line - 1 - len(headers)) + text
    names = (*(owner.name for owner in classes), function.unit.name.rpartition(".")[2])
    return Swap(function.path, content, function.first_line, names, code)
