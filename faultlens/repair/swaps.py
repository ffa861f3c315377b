"""The function whose code a proposal replaces."""

import ast

from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.execution.requests import Swap
from faultlens.repair.mutations.context import outermost_function
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.proposals import Proposal


def swap_for(proposal: Proposal, text: ParsedSource) -> Swap | None:
    """None unless all of its edits lie in the body of one function."""
    statement = text.outline.at_line.get(proposal.line)
    function = statement and outermost_function(statement)
    if function is None or not isinstance(node := function.node, FunctionNode):
        return None
    start, end = text.line_start(node.lineno), text.line_start((node.end_lineno or node.lineno) + 1)
    body = min(text.start(node.body[0]), text.line_start(function.end_line + 1))
    if min(proposal.edits).start < body or max(edit.end for edit in proposal.edits) > end:
        return None
    classes: list[ast.ClassDef] = []
    above = text.parents.get(node)
    while above:
        if isinstance(above, ast.ClassDef):
            classes.insert(0, above)
        above = text.parents.get(above)
    # The classes are kept for `super()` and private names, and the blank lines for the line numbers.
    headers = ["if 1:\n"] if text.indent([*classes, node][0]) else []
    headers += [f"{text.indent(owner)}class {owner.name}:\n" for owner in classes]
    code = "".join(headers) + "\n" * (node.lineno - 1 - len(headers)) + proposal.between(start, end)
    names = (*(owner.name for owner in classes), node.name)
    return Swap(text.source.path, proposal.patched().data, function.first_line, names, code)
