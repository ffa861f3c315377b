"""The order in which windows are reviewed, so that a budget goes to the code that most likely holds a bug."""

import ast
from collections import Counter
from collections.abc import Sequence

from faultlens.engine.syntax.outline import header_nodes
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.project.changes import find_changes
from faultlens.results.findings import Finding

# Places where logic can go wrong count 1 each. These weights are chosen, not fitted.
_LOGIC = (ast.If, ast.IfExp, ast.For, ast.While, ast.ExceptHandler, ast.comprehension, ast.Compare, ast.BoolOp)
_ARITHMETIC = (ast.BinOp, ast.AugAssign, ast.Slice)
_OF_A_FINDING, _OF_UNCOMMITTED_LINES = 5, 40


def riskiest_first(code: MaskedCode, windows: Sequence[LineRange], findings: Sequence[Finding]) -> list[LineRange]:
    changes = find_changes(code.project.root, None, every_language=True)
    found_at = Counter((finding.path, finding.line) for finding in findings)

    def risk(window: LineRange) -> int:
        path, lines = window.path, window.numbers
        statements = {code.statement(path, line) for line in lines}
        nodes = (node for one in statements if one and one.line in lines for node in header_nodes(one.node))
        is_uncommitted = path in changes.new_files or not set(changes.lines.get(path, ())).isdisjoint(lines)
        return (
            sum(isinstance(node, _LOGIC + _ARITHMETIC) for node in nodes)
            + _OF_A_FINDING * sum(found_at[path, line] for line in lines)
            + _OF_UNCOMMITTED_LINES * is_uncommitted
        )

    return sorted(windows, key=risk, reverse=True)
